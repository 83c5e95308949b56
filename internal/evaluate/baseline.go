package evaluate

import (
	"context"
	"math"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/metrics"
	"github.com/malkin-project/malkin/internal/progress"
	"github.com/malkin-project/malkin/internal/tlsh"
	"github.com/malkin-project/malkin/internal/view"
)

const (
	thumbnailSide = 32
	// These limits on the references keep the search for neighbours linear in the samples scored.
	maxPlotReferences = 10_000
	maxTLSHReferences = 200_000
)

// baselines returns what simple classifiers pick for each sample: the class of the nearest plot at 32×32,
// the commonest class and, for raw files, the class of the nearest TLSH.
// They learn from the training part or, without one, from the other groups.
func baselines(ctx context.Context, set *dataset.Set, samples, labels []int, p progress.Reporter) ([][]Pick, error) {
	search := neighbourSearch{set: set, samples: samples, labels: labels, progress: p}
	references, among := set.In(dataset.Train), ""
	if len(references) == 0 {
		references, among = slices.Clone(samples), " among the other samples"
		search.skipCopies = true
	}
	references = slices.DeleteFunc(references, func(i int) bool { return labels[i] < 0 })
	counts := make([]int, slices.Max(labels)+2)
	for _, i := range references {
		counts[labels[i]]++
	}
	search.commonest = metrics.ArgMax(counts)
	picks := make([][]Pick, len(samples))
	if len(samples) == 0 || counts[search.commonest] == len(references) { // there is no choice to make
		return picks, nil
	}
	byPlot, err := search.byPlot(ctx, references)
	if err != nil {
		return nil, err
	}
	byTLSH, err := search.byTLSH(ctx, references)
	if err != nil {
		return nil, err
	}
	for i := range picks {
		picks[i] = []Pick{{"nearest neighbour" + among, byPlot[i]}, {"commonest class", search.commonest}}
		if byTLSH != nil {
			picks[i] = slices.Insert(picks[i], 1, Pick{"nearest neighbour by TLSH" + among, byTLSH[i]})
		}
	}
	return picks, nil
}

// A neighbourSearch gives each sample the class of its nearest reference.
type neighbourSearch struct {
	set             *dataset.Set
	samples, labels []int
	// skipCopies keeps a sample from finding itself or a copy.
	skipCopies bool
	// commonest is the class of a sample that has no neighbour.
	commonest int
	progress  progress.Reporter
}

// thin keeps about limit of the references.
func (s neighbourSearch) thin(references []int, limit int) []int {
	stride := uint64(1 + (len(references)-1)/limit)
	return slices.DeleteFunc(slices.Clone(references), func(i int) bool { return s.set.Samples[i].Digest%stride != 0 })
}

// allows reports whether a reference may be a sample's neighbour.
func (s neighbourSearch) allows(sample, reference int) bool {
	return !s.skipCopies || s.set.Samples[reference].Group != s.set.Samples[sample].Group
}

func (s neighbourSearch) thumbnails(samples []int) (thumbnails [][]float32, err error) {
	for _, sample := range samples {
		v, err := s.set.Images(sample)
		if err != nil {
			return nil, err
		}
		thumbnails = append(thumbnails, thumbnail(v.Plot))
	}
	return thumbnails, nil
}

func (s neighbourSearch) byPlot(ctx context.Context, references []int) ([]int, error) {
	references = s.thin(references, maxPlotReferences)
	known, err := inBatches(ctx, s.progress, "reading the baseline's plots", references, s.thumbnails)
	if err != nil {
		return nil, err
	}
	return inBatches(ctx, s.progress, "finding the nearest plots", s.samples, func(batch []int) ([]int, error) {
		own, err := s.thumbnails(batch)
		if err != nil {
			return nil, err
		}
		least := slices.Repeat([]float32{math.MaxFloat32}, len(batch))
		classes := slices.Repeat([]int{s.commonest}, len(batch))
		// The references do not fit the processor's cache, so each is fetched once for the whole batch.
		for j, reference := range references {
			for i, sample := range batch {
				if distance := view.SquaredDistance(own[i], known[j], least[i]); distance < least[i] && s.allows(sample, reference) {
					least[i], classes[i] = distance, s.labels[reference]
				}
			}
		}
		return classes, nil
	})
}

// byTLSH returns nil unless every sample and reference is a raw file: with only some, the comparison would be unfair.
func (s neighbourSearch) byTLSH(ctx context.Context, references []int) ([]int, error) {
	isView := func(i int) bool { return s.set.Samples[i].SHA256 == [32]byte{} }
	if slices.ContainsFunc(s.samples, isView) || slices.ContainsFunc(references, isView) {
		return nil, nil
	}
	references = slices.DeleteFunc(s.thin(references, maxTLSHReferences), func(i int) bool { return !s.set.Samples[i].TLSH.Valid })
	if len(references) == 0 {
		return nil, nil
	}
	known := make([]tlsh.Digest, len(references))
	for j, reference := range references {
		known[j] = s.set.Samples[reference].TLSH
	}
	search := newTLSHSearch(known)
	return inBatches(ctx, s.progress, "finding the nearest TLSH", s.samples, func(batch []int) ([]int, error) {
		classes := slices.Repeat([]int{s.commonest}, len(batch))
		for i, sample := range batch {
			own := &s.set.Samples[sample].TLSH
			if !own.Valid {
				continue
			}
			if nearest := search.nearest(own, func(j int) bool { return s.allows(sample, references[j]) }); nearest >= 0 {
				classes[i] = s.labels[references[nearest]]
			}
		}
		return classes, nil
	})
}

// inBatches returns what work makes of each sample, a few at a time on all cores, and reports its progress as a task.
func inBatches[T any](ctx context.Context, p progress.Reporter, task string, samples []int, work func(batch []int) ([]T, error)) ([]T, error) {
	const size = 32
	all := make([]T, len(samples))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for start := 0; start < len(samples); start += size {
		end := min(start+size, len(samples))
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			made, err := work(samples[start:end])
			copy(all[start:end], made)
			return err
		})
		p.Step(task, end, len(samples))
	}
	return all, group.Wait()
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
