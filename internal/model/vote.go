package model

import (
	"math"
	"slices"

	"github.com/malkin-project/malkin/internal/metrics"
)

// Softmax turns logits into probabilities.
func Softmax[T float32 | float64](logits []T) []float64 {
	top, sum := slices.Max(logits), 0.0
	p := make([]float64, len(logits))
	for i, z := range logits {
		p[i] = math.Exp(float64(z - top))
		sum += p[i]
	}
	for i := range p {
		p[i] /= sum
	}
	return p
}

// Temper flattens or sharpens probabilities, as dividing their logits by a temperature does.
func Temper(p []float64, temperature float64) []float64 {
	logits := make([]float64, len(p))
	for i, v := range p {
		logits[i] = math.Log(max(v, 1e-300)) / temperature
	}
	return Softmax(logits)
}

// Weights returns the members' weights.
func (e *Ensemble) Weights() []float64 {
	weights := make([]float64, len(e.Members))
	for i, m := range e.Members {
		weights[i] = m.Weight
	}
	return weights
}

// Vote is the weighted mean of the members' probabilities. It also returns each member's share of it.
func (e *Ensemble) Vote(weights []float64, members [][]float64) (p, shares []float64) {
	p, shares = make([]float64, len(members[0])), slices.Clone(weights)
	total := 0.0
	for i := range shares {
		if e.Adaptive {
			shares[i] *= slices.Max(members[i])
		}
		total += shares[i]
	}
	for i, member := range members {
		shares[i] /= total
		for class, v := range member {
			p[class] += shares[i] * v
		}
	}
	return p, shares
}

// LogOdds is the log of a class's probability over that of all others. Unlike the probability, it does not saturate.
func LogOdds(p []float64, class int) float64 {
	others := 0.0
	for i, v := range p {
		if i != class {
			others += v
		}
	}
	return math.Log(max(p[class], 1e-300)) - math.Log(max(others, 1e-300))
}

// Slopes returns the gradient of the vote's log odds for a class, with respect to each member's logits.
// Central differences on so small a function are exact enough, and spare writing the vote a second time.
func (e *Ensemble) Slopes(logits [][]float32, class int) [][]float32 {
	const step = 1e-4
	weights, members := e.Weights(), make([][]float64, len(logits))
	for i := range members {
		members[i] = Softmax(logits[i])
	}
	slopes := make([][]float32, len(logits))
	for i, own := range slices.Clone(members) {
		for k := range own {
			var odds [2]float64
			for side, factor := range []float64{math.Exp(step), math.Exp(-step)} {
				members[i] = slices.Clone(own)
				members[i][k] *= factor
				for j := range own {
					members[i][j] /= 1 + own[k]*(factor-1)
				}
				p, _ := e.Vote(weights, members)
				odds[side] = LogOdds(p, class)
			}
			slopes[i] = append(slopes[i], float32((odds[0]-odds[1])/(2*step)))
		}
		members[i] = own
	}
	return slopes
}

// SearchWeights tries every set of weights in steps of 0.05, and keeps the one with the best
// weighted F1 on the given samples. The lower log loss breaks a tie.
func (e *Ensemble) SearchWeights(samples []Evidence, truth []int) {
	steps := 20
	if len(e.Members) > 4 { // the grid grows as a power of the members
		steps = 10
	}
	weights, predicted := make([]float64, len(e.Members)), make([]int, len(samples))
	bestF1, bestLoss := -1.0, 0.0
	var try func(member, left int)
	try = func(member, left int) {
		if member < len(weights)-1 {
			for n := range left + 1 {
				weights[member] = float64(n) / float64(steps)
				try(member+1, left-n)
			}
			return
		}
		weights[member] = float64(left) / float64(steps)
		loss := 0.0
		for i, sample := range samples {
			p, _ := e.Vote(weights, sample.Probabilities)
			predicted[i], loss = metrics.ArgMax(p), loss-math.Log(max(p[truth[i]], 1e-12))
		}
		f1 := metrics.NewConfusion(e.Members[0].Spec.Classes, truth, predicted).Scores().WeightedF1
		if f1 > bestF1+1e-12 || f1 > bestF1-1e-12 && loss < bestLoss {
			bestF1, bestLoss = f1, loss
			for i, m := range e.Members {
				m.Weight = weights[i]
			}
		}
	}
	try(0, steps)
}
