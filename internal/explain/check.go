package explain

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/malkin-project/malkin/result"
)

// check blanks the top regions, and then as many bytes at random. If they
// were no better than chance, the top regions would win every trial one time in twenty.
func (x *explainer) check() error {
	const checked, trials = 3, 19
	top := x.Regions[:min(len(x.Regions), checked)]
	if len(top) == 0 {
		x.Notes = append(x.Notes, "no range of the file stands out as evidence for "+x.Class)
		return nil
	}
	sets, rng := [][]span{spansOf(top...)}, rand.New(rand.NewPCG(1, 1))
	for range trials {
		random := slices.Clone(top)
		for i := range random {
			random[i].Offset = x.elsewhere(x.avoided(top, random[:i]), random[i].Length, rng)
		}
		sets = append(sets, spansOf(random...))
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

// avoided returns what a random region must keep clear of. Random regions that overlap would blank fewer bytes than the top ones.
func (x *explainer) avoided(top, placed []result.Region) []result.Region {
	if x.judge.fused == nil {
		return top
	}
	return slices.Concat(top, placed)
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
