package explain

import (
	"cmp"
	"io"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/view"
	"github.com/malkin-project/malkin/result"
)

// blanking reads a file with zeros in place of some spans. The file itself is never changed.
type blanking struct {
	io.ReaderAt
	spans []span
}

func (b blanking) ReadAt(p []byte, offset int64) (int, error) {
	n, err := b.ReaderAt.ReadAt(p, offset)
	for _, s := range b.spans {
		if from, to := max(s.from-offset, 0), min(s.to-offset, int64(n)); from < to {
			clear(p[from:to])
		}
	}
	return n, err
}

// spansOf returns the bytes that some regions cover, as ordered spans that do not touch.
func spansOf(regions ...result.Region) (merged []span) {
	byOffset := func(a, b result.Region) int { return cmp.Compare(a.Offset, b.Offset) }
	for _, r := range slices.SortedFunc(slices.Values(regions), byOffset) {
		s := span{r.Offset, r.Offset + r.Length}
		if last := len(merged) - 1; last >= 0 && s.from <= merged[last].to {
			merged[last] = merged[last].join(s)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

// except returns the spans less a region.
func except(spans []span, r result.Region) (rest []span) {
	for _, s := range spans {
		rest = append(rest, span{s.from, min(s.to, r.Offset)}, span{max(s.from, r.Offset+r.Length), s.to})
	}
	return slices.DeleteFunc(rest, func(s span) bool { return s.length() <= 0 })
}

// largeFile is the size from which drawing a file again is what an explanation costs.
const largeFile = 32 << 20

// costly reports whether the file is large and its tokens count, so that drawing it is rationed.
func (x *explainer) costly() bool { return x.judge.fused != nil && x.data.Size() >= largeFile }

// visible returns the spans for which the plot and the pairs are drawn again.
// Where that is costly, one under a quarter of a row of the plot is passed over.
func (x *explainer) visible(spans []span) []span {
	if !x.costly() {
		return spans
	}
	least := x.data.Size() / view.PlotSide / 4
	return slices.DeleteFunc(slices.Clone(spans), func(s span) bool { return s.length() < least })
}

// blanked returns the file's views with each set of spans blanked in turn.
func (x *explainer) blanked(sets [][]span) ([]*view.Views, error) {
	drawn := [][]span{nil}
	drawing := make([]int, len(sets))
	for i, set := range sets {
		visible := x.visible(set)
		drawing[i] = slices.IndexFunc(drawn, func(d []span) bool { return slices.Equal(d, visible) })
		if drawing[i] < 0 {
			drawing[i] = len(drawn)
			drawn = append(drawn, visible)
		}
	}
	images := make([]*view.Views, len(drawn))
	images[0] = x.Images
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := 1; i < len(drawn); i++ {
		group.Go(func() (err error) {
			images[i], err = view.Render(blanking{x.data, drawn[i]}, x.data.Size(), x.Images.Width, nil)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	views := make([]*view.Views, len(sets))
	for i, set := range sets {
		v := new(*images[drawing[i]])
		v.Head = slices.Clone(v.Head)
		for _, s := range set {
			clear(v.Head[min(s.from, view.HeadSize):min(s.to, view.HeadSize)])
		}
		if x.places != nil {
			v.Tokens = x.places.without(set)
		}
		views[i] = v
	}
	return views, nil
}

// A fall is what blanking costs the class.
type fall struct{ probability, odds float64 }

// without blanks each set of spans in turn.
func (x *explainer) without(sets ...[]span) ([]fall, error) {
	if len(sets) == 0 {
		return nil, nil
	}
	views, err := x.blanked(sets)
	if err != nil {
		return nil, err
	}
	scores, err := x.judge.scores(views...)
	if err != nil {
		return nil, err
	}
	before := x.score.Calibrated
	falls := make([]fall, len(sets))
	for i, after := range scores {
		falls[i].probability = before[x.class] - after.Calibrated[x.class]
		falls[i].odds = model.LogOdds(before, x.class) - model.LogOdds(after.Calibrated, x.class)
	}
	return falls, nil
}
