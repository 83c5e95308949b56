// Package attack measures and hardens a model against evasion. It works on
// tensors and on bytes in memory, and never writes a changed file.
package attack

import (
	"math/rand/v2"

	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/network"
)

// Gradient is an attack that moves each pixel of the plot and of the pairs by
// at most Epsilon, against the true class. The head is read as discrete values and is left alone.
type Gradient struct {
	// Epsilon is a share of the pixel range.
	Epsilon float64
	// Steps is 1 for FGSM, and more for PGD.
	Steps int
	// RandomStart begins at a random point within Epsilon.
	RandomStart bool
}

// Perturb changes the samples in place. It sees the whole vote of the panel.
func (a Gradient) Perturb(p *model.Panel, samples []*network.Sample, truth []int, rng *rand.Rand) error {
	epsilon, stride := float32(a.Epsilon), float32(a.Epsilon)
	if a.Steps > 1 {
		stride *= 2.5 / float32(a.Steps) // enough to cross the whole range, as Madry et al. choose
	} else if a.RandomStart {
		stride *= 1.25 // Wong et al.'s step for training with FGSM
	}
	originals := make([]*network.Sample, len(samples))
	move := func(i int, by func(image, pixel int) float32) {
		for image, pixels := range [][2][]float32{{samples[i].Plot, originals[i].Plot}, {samples[i].Pairs, originals[i].Pairs}} {
			for j, was := range pixels[1] {
				pixels[0][j] = clamp(clamp(pixels[0][j]+by(image, j), was-epsilon, was+epsilon), 0, 1)
			}
		}
	}
	for i, s := range samples {
		if originals[i] = s.Clone(); a.RandomStart {
			move(i, func(int, int) float32 { return epsilon * (2*rng.Float32() - 1) })
		}
	}
	for range a.Steps {
		members, err := p.Sensitivities(samples, truth)
		if err != nil {
			return err
		}
		for i := range samples {
			sums := [2][]float32{make([]float32, len(samples[i].Plot)), make([]float32, len(samples[i].Pairs))}
			for _, member := range members {
				for image, gradient := range [][]float32{member[i].Plot, member[i].Pairs} {
					for j, g := range gradient {
						sums[image][j] += g
					}
				}
			}
			move(i, func(image, pixel int) float32 { return -stride * sign(sums[image][pixel]) })
		}
	}
	return nil
}

func sign(v float32) float32 {
	switch {
	case v > 0:
		return 1
	case v < 0:
		return -1
	}
	return 0
}

// clamp avoids the built-in min and max, which pay for their care over NaN.
func clamp(v, low, high float32) float32 {
	switch {
	case v < low:
		return low
	case v > high:
		return high
	}
	return v
}
