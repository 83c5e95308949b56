package explain

import (
	"io"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/view"
	"github.com/malkin-project/malkin/result"
)

// blanking reads a file with zeros in place of some regions. The file itself is never changed.
type blanking struct {
	io.ReaderAt
	regions []result.Region
}

func (b blanking) ReadAt(p []byte, offset int64) (int, error) {
	n, err := b.ReaderAt.ReadAt(p, offset)
	for _, r := range b.regions {
		if from, to := max(r.Offset-offset, 0), min(r.Offset+r.Length-offset, int64(n)); from < to {
			clear(p[from:to])
		}
	}
	return n, err
}

// A fall is what blanking costs the class.
type fall struct{ probability, odds float64 }

// without blanks each set of regions in turn. Each takes a rendering of the whole file.
func (x *explainer) without(sets ...[]result.Region) ([]fall, error) {
	falls, before := make([]fall, len(sets)), x.score.Calibrated
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, regions := range sets {
		group.Go(func() error {
			v, err := view.Render(blanking{x.data, regions}, x.data.Size(), x.Images.Width, nil)
			if err != nil {
				return err
			}
			evidence, err := x.panel.Examine([]*view.Views{v})
			if err == nil {
				after := x.judge(evidence[0]).Calibrated
				falls[i] = fall{before[x.class] - after[x.class], model.LogOdds(before, x.class) - model.LogOdds(after, x.class)}
			}
			return err
		})
	}
	return falls, group.Wait()
}

// check blanks the top regions, and then as many bytes at random. If they
// were no better than chance, the top regions would win every trial one time in twenty.
func (x *explainer) check() error {
	const checked, trials = 3, 19
	top := x.Regions[:min(len(x.Regions), checked)]
	if len(top) == 0 {
		x.Notes = append(x.Notes, "no range of the file stands out as evidence for "+x.Class)
		return nil
	}
	sets, rng := [][]result.Region{top}, rand.New(rand.NewPCG(1, 1))
	for range trials {
		random := slices.Clone(top)
		for i := range random {
			random[i].Offset = x.elsewhere(top, random[i].Length, rng)
		}
		sets = append(sets, random)
	}
	falls, err := x.without(sets...)
	if err != nil {
		return err
	}
	strongest := math.Inf(-1)
	c := &result.Check{Regions: len(top), Trials: trials, Drop: falls[0].probability, LogOddsDrop: falls[0].odds}
	for _, r := range top {
		c.Bytes += r.Length
	}
	for _, random := range falls[1:] {
		c.RandomDrop += random.probability / trials
		c.RandomLogOddsDrop += random.odds / trials
		strongest = max(strongest, random.odds)
	}
	if x.Check, c.BetterThanChance = c, c.LogOddsDrop > max(strongest, 0); !c.BetterThanChance {
		x.Notes = append(x.Notes, "this explanation is no better than chance: blanking random regions of the same size can cost the model as much")
	}
	return nil
}

// elsewhere picks a random offset for a range, clear of the given regions if the file has room.
func (x *explainer) elsewhere(regions []result.Region, length int64, rng *rand.Rand) (offset int64) {
	for range 20 {
		offset = rng.Int64N(x.data.Size() - length + 1)
		if !overlaps(result.Region{Offset: offset, Length: length}, regions) {
			break
		}
	}
	return offset
}

func overlaps(r result.Region, others []result.Region) bool {
	return slices.ContainsFunc(others, func(o result.Region) bool { return r.Offset < o.Offset+o.Length && o.Offset < r.Offset+r.Length })
}
