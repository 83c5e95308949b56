package model

import (
	"math"
	"slices"

	"github.com/malkin-project/malkin/internal/metrics"
	"github.com/malkin-project/malkin/internal/network"
	"github.com/malkin-project/malkin/internal/view"
)

// A network's softmax must name some class, and its features can fold a
// stranger onto a family. So a sample is also placed in two spaces, and must
// lie near what its class was trained on in both:
//
//   - the members' features, each scaled to unit length, and
//   - its texture, which no training can distort.
//
// An embedding is the features as the networks gave them, followed by the texture.

// A class has up to maxPrototypes embeddings that stand for it, and fewer where that would exceed the budget of all classes.
const minPrototypes, maxPrototypes, prototypeBudget = 16, 192, 20_000

// texture is a sketch of the pairs view or, for a model without it, of the plot's grey levels and grain.
func texture(v *view.Views, pairs bool) []float32 {
	if pairs {
		return view.Sketch(v.Pairs)
	}
	const bins = view.SketchSize / 2
	histogram := make([]float32, view.SketchSize)
	for i, p := range v.Plot[1:] {
		histogram[int(p)*bins/256]++
		histogram[bins+min(max(int(p)-int(v.Plot[i]), int(v.Plot[i])-int(p)), bins-1)]++
	}
	for i, n := range histogram {
		histogram[i] = float32(math.Sqrt(float64(n) / (2 * view.PlotSize)))
	}
	return histogram
}

// place returns an embedding's position in the two spaces.
func (e *Ensemble) place(embedding []float32) (spaces [2][]float32) {
	features := slices.Clone(embedding[:len(embedding)-view.SketchSize])
	for i, own := range e.SplitFeatures(features) {
		var squares float64
		for _, v := range own {
			squares += float64(v) * float64(v)
		}
		scale := float32(math.Sqrt(e.Members[i].Weight / max(squares, 1e-12)))
		for j := range own {
			own[j] *= scale
		}
	}
	return [2][]float32{features, embedding[len(features):]}
}

// SplitFeatures returns each member's part of an embedding.
func (e *Ensemble) SplitFeatures(embedding []float32) (features [][]float32) {
	for _, m := range e.Members {
		n := m.Weights[network.Archs[m.Spec.Arch].Classifier+".weight"].Dims[1]
		features, embedding = append(features, embedding[:n]), embedding[n:]
	}
	return features
}

// Position returns a vector whose distance to another's says how alike the model finds two samples.
func (e *Ensemble) Position(embedding []float32) []float32 {
	spaces := e.place(embedding)
	return slices.Concat(spaces[:]...)
}

// PrototypesByClass returns the embeddings that stand for each class.
func (c *Calibration) PrototypesByClass() [][][]float32 {
	byClass := make([][][]float32, len(c.Classes))
	row := 0
	for class, calibration := range c.Classes {
		for range calibration.Prototypes {
			byClass[class] = append(byClass[class], c.Prototypes.Row(row))
			row++
		}
	}
	return byClass
}

// An atlas holds each class's prototypes, placed in the two spaces.
type atlas [][][2][]float32

func (e *Ensemble) atlas() atlas {
	a := make(atlas, len(e.Calibration.Classes))
	for class, rows := range e.Calibration.PrototypesByClass() {
		for _, row := range rows {
			a[class] = append(a[class], e.place(row))
		}
	}
	return a
}

// distances returns, in each space, the distance to a class's nearest prototype.
func (a atlas) distances(class int, at [2][]float32) (distances [2]float64) {
	for space := range at {
		nearest := float32(16) // further than any two points of either space
		for _, prototype := range a[class] {
			nearest = min(nearest, view.SquaredDistance(at[space], prototype[space], nearest))
		}
		distances[space] = math.Sqrt(float64(nearest))
	}
	return distances
}

// spread picks up to limit embeddings, each as far as can be from those before it, so that they cover the class.
func (e *Ensemble) spread(embeddings [][]float32, limit int) (picked [][]float32) {
	positions, gaps := make([][]float32, len(embeddings)), make([]float32, len(embeddings))
	for i, embedding := range embeddings {
		positions[i], gaps[i] = e.Position(embedding), math.MaxFloat32
	}
	for len(picked) < min(len(embeddings), limit) {
		next := metrics.ArgMax(gaps)
		if gaps[next] == 0 {
			break
		}
		picked = append(picked, embeddings[next])
		for i := range gaps {
			gaps[i] = min(gaps[i], view.SquaredDistance(positions[i], positions[next], gaps[i]))
		}
	}
	return picked
}
