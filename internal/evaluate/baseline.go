package evaluate

import (
	"context"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/metrics"
	"github.com/malkin-project/malkin/internal/view"
)

const (
	thumbnailSide = 32
	// maxReferences keeps the search for neighbours linear in the samples scored.
	maxReferences = 10_000
)

// baselines returns what trivial classifiers pick for each sample: the commonest class, and the class of
// the nearest plot at 32×32. They learn from the training part or, without one, from the other groups.
func baselines(ctx context.Context, set *dataset.Set, samples, labels []int) ([][]Pick, error) {
	name, references := "nearest neighbour", set.In(dataset.Train)
	leaveOut := len(references) == 0
	if leaveOut {
		name, references = "nearest neighbour among the other samples", slices.Clone(samples)
	}
	references = slices.DeleteFunc(references, func(i int) bool { return labels[i] < 0 })
	picks := make([][]Pick, len(samples))
	counts := make([]int, slices.Max(labels)+2)
	for _, i := range references {
		counts[labels[i]]++
	}
	commonest := metrics.ArgMax(counts)
	if len(references) == 0 || counts[commonest] == len(references) {
		return picks, nil
	}
	if stride := 1 + (len(references)-1)/maxReferences; stride > 1 {
		references = slices.DeleteFunc(references, func(i int) bool { return set.Samples[i].Digest%uint64(stride) != 0 })
	}
	known := make([][]float32, len(references))
	err := set.Chunks(ctx, references, func(start int, views []*view.Views) error {
		for i, v := range views {
			known[start+i] = thumbnail(v.Plot)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return picks, set.Chunks(ctx, samples, func(start int, views []*view.Views) error {
		var group errgroup.Group
		for i, v := range views {
			group.Go(func() error {
				own, nearest, class := thumbnail(v.Plot), float32(math.MaxFloat32), commonest
				for j, reference := range references {
					if leaveOut && set.Samples[reference].Group == set.Samples[samples[start+i]].Group {
						continue
					}
					if d := view.SquaredDistance(own, known[j], nearest); d < nearest {
						nearest, class = d, labels[reference]
					}
				}
				picks[start+i] = []Pick{{name, class}, {"commonest class", commonest}}
				return nil
			})
		}
		return group.Wait()
	})
}

func thumbnail(plot []byte) []float32 {
	const block = view.PlotSide / thumbnailSide
	t := make([]float32, thumbnailSide*thumbnailSide)
	for y := range view.PlotSide {
		for x := range thumbnailSide {
			sum := 0
			for _, p := range plot[y*view.PlotSide+x*block:][:block] {
				sum += int(p)
			}
			t[y/block*thumbnailSide+x] += float32(sum)
		}
	}
	return t
}
