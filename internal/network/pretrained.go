package network

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// Adapt fits a timm checkpoint to the network whose fresh weights are given.
// The classifier stays fresh. For the ViT, each input channel past the third
// is the mean of the three, and the position embeddings are resampled.
func (spec Spec) Adapt(fresh, checkpoint Weights) (Weights, error) {
	w := maps.Clone(checkpoint)
	maps.DeleteFunc(w, func(name string, _ Tensor) bool { return strings.HasSuffix(name, ".attn_mask") })
	for _, name := range []string{".weight", ".bias"} {
		w[Archs[spec.Arch].Classifier+name] = fresh[Archs[spec.Arch].Classifier+name]
	}
	if spec.Arch == ViT {
		const patches, positions = "patch_embed.proj.weight", "pos_embed"
		if have, want := w[patches], fresh[patches]; len(have.Dims) == 4 && have.Dims[1] == 3 {
			w[patches] = addChannels(have, want.Dims[1])
		}
		if have, want := w[positions], fresh[positions]; len(have.Dims) == 3 && have.Dims[0] == 1 && have.Dims[1] > 1 && !slices.Equal(have.Dims, want.Dims) {
			w[positions] = resamplePositions(have, want.Dims[1])
		}
	}
	if err := spec.Verify(w); err != nil {
		return nil, fmt.Errorf("not a checkpoint of timm's %s: %w", Archs[spec.Arch].Timm, err)
	}
	return w, nil
}

func addChannels(kernel Tensor, channels int) Tensor {
	wider := NewTensor(kernel.Dims[0], channels, kernel.Dims[2], kernel.Dims[3])
	area := kernel.Dims[2] * kernel.Dims[3]
	for out := range kernel.Dims[0] {
		rgb, row := kernel.Row(out), wider.Row(out)
		for i := copy(row, rgb); i < len(row); i++ {
			row[i] = (rgb[i%area] + rgb[area+i%area] + rgb[2*area+i%area]) / 3
		}
	}
	return wider
}

// resamplePositions resizes the square grid that follows the class token, as timm does: bicubic, antialiased.
func resamplePositions(embedding Tensor, tokens int) Tensor {
	width := embedding.Dims[2]
	from, to := int(math.Sqrt(float64(embedding.Dims[1]-1))), int(math.Sqrt(float64(tokens-1)))
	scale := float64(from) / float64(to)
	weights := make([][]float64, to)
	for i := range weights {
		sum := 0.0
		for j := range from {
			w := cubic(math.Abs(float64(j)+0.5-(float64(i)+0.5)*scale) / max(scale, 1))
			weights[i], sum = append(weights[i], w), sum+w
		}
		for j := range weights[i] {
			weights[i][j] /= sum
		}
	}
	resized := NewTensor(1, tokens, width)
	copy(resized.Data[:width], embedding.Data)
	for out := range to * to {
		for in := range from * from {
			w := float32(weights[out/to][in/from] * weights[out%to][in%from])
			for c := range width {
				resized.Data[(1+out)*width+c] += w * embedding.Data[(1+in)*width+c]
			}
		}
	}
	return resized
}

// cubic is Keys' kernel with a = -0.5, at a distance.
func cubic(x float64) float64 {
	switch {
	case x < 1:
		return (1.5*x-2.5)*x*x + 1
	case x < 2:
		return ((-0.5*x+2.5)*x-4)*x + 2
	}
	return 0
}
