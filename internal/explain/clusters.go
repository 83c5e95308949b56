package explain

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/malkin-project/malkin/internal/tokens"
	"github.com/malkin-project/malkin/result"
)

const (
	maxSharedRanges = 8
	// minReach is the least gap, in bytes, that a fully distinctive token bridges.
	minReach = 256
	// reachInGaps is that gap in a larger file, as a multiple of the mean gap between its sampled grams.
	reachInGaps = 8
)

// A mark is one place of a shared distinctive token.
type mark struct {
	span
	token *sharedToken
}

// clusterShared returns the ranges in which shared distinctive tokens lie close together, the most distinctive first.
func (x *explainer) clusterShared() (ranges []result.SharedRange) {
	var marks []mark
	strongest := 0.0
	for i := range x.shared {
		token := &x.shared[i]
		if token.Evidence == 0 {
			continue
		}
		strongest = max(strongest, token.Evidence)
		for _, s := range token.place.spans {
			marks = append(marks, mark{s, token})
		}
	}
	slices.SortStableFunc(marks, func(a, b mark) int { return cmp.Compare(a.from, b.from) })
	meanGap := math.MaxUint32 / (float64(x.Images.Tokens[tokens.Grams].Limit) + 1)
	byteCost := strongest / max(minReach, reachInGaps*meanGap)
	for len(marks) > 0 {
		n := nextCluster(marks, byteCost, x.data.Size()/2)
		ranges = append(ranges, summarise(marks[:n]))
		marks = marks[n:]
	}
	slices.SortStableFunc(ranges, func(a, b result.SharedRange) int { return cmp.Compare(b.Distinctiveness, a.Distinctiveness) })
	ranges = ranges[:min(len(ranges), maxSharedRanges)]
	ranges = slices.DeleteFunc(slices.Clone(ranges), func(r result.SharedRange) bool {
		const negligible = 0.02
		return r.Distinctiveness < negligible*ranges[0].Distinctiveness
	})
	for i, r := range ranges {
		ranges[i].Section = x.facts.SectionAt(r.Offset + r.Length/2)
	}
	return ranges
}

// nextCluster returns how many of the marks make up the cluster that the first one starts.
//
// Each mark earns its token's evidence, and each byte between marks costs. The cluster ends where the sum
// is highest, before it falls below zero or too far below that peak. Weak tokens thus join only where they are dense.
func nextCluster(marks []mark, byteCost float64, maxLength int64) (n int) {
	const maxDip = 3 // in fully distinctive tokens
	sum, peak := 0.0, 0.0
	end := marks[0].from
	for i, m := range marks {
		sum -= byteCost * float64(max(0, m.from-end))
		if i > 0 && (sum < 0 || sum < peak-maxDip || m.to-marks[0].from > maxLength) {
			break
		}
		sum += m.token.Evidence
		end = max(end, m.to)
		if sum > peak {
			peak = sum
			n = i + 1
		}
	}
	return n
}

// summarise describes a cluster. A token that recurs in it counts once.
func summarise(marks []mark) (r result.SharedRange) {
	whole := marks[0].span
	seen := map[*sharedToken]bool{}
	holders := map[int]bool{}
	for _, m := range marks {
		whole = whole.join(m.span)
		if seen[m.token] {
			continue
		}
		seen[m.token] = true
		r.Tokens++
		r.Distinctiveness += m.token.Evidence
		for _, holder := range m.token.holders {
			holders[holder] = true
		}
	}
	r.Offset = whole.from
	r.Length = whole.length()
	r.Samples = slices.Sorted(maps.Keys(holders))
	return r
}
