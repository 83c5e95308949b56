package index

import (
	"math"
	"slices"
	"sort"

	"github.com/malkin-project/malkin/internal/tokens"
)

// minKept is how many tokens a sample keeps, whatever the budget.
const minKept = 64

// allowance is how many tokens each sample of a class may keep.
// A class's share grows with the square root of its size, so that small families stay whole longest.
func allowance(scale int, class []member) int {
	return max(minKept, int(float64(scale)/math.Sqrt(float64(len(class)))))
}

// unlimited is a scale at which no sample is thinned.
const unlimited = 1 << 28

// sizeAt returns how many tokens some classes would keep at a scale.
func sizeAt(scale int, classes [][]member) (total int) {
	for _, class := range classes {
		each := allowance(scale, class)
		for i := range class {
			total += min(class[i].size, each)
		}
	}
	return total
}

func byClass(members []member) (classes [][]member) {
	for start, end := 0, 0; start < len(members); start = end {
		for end < len(members) && members[end].Class == members[start].Class {
			end++
		}
		classes = append(classes, members[start:end])
	}
	return classes
}

// thin cuts the members, which are in the order of their classes, down to a budget. With slack,
// it may go a twentieth past that to spare the classes that gain nothing, so that few lessons rebuild the whole index.
func (ix *Index) thin(members []member, budget int, slack bool) {
	classes := byClass(members)
	if sizeAt(unlimited, classes) <= budget {
		return
	}
	scale := sort.Search(unlimited, func(scale int) bool { return sizeAt(scale, classes) > budget }) - 1
	if slack {
		gaining := slices.DeleteFunc(slices.Clone(classes), func(class []member) bool {
			return !slices.ContainsFunc(class, func(m member) bool { return m.old < 0 })
		})
		saved := sizeAt(unlimited, gaining) - sizeAt(scale, gaining)
		if sizeAt(unlimited, classes)-saved <= budget+budget/20 {
			classes = gaining
		}
	}
	ix.takeTokens(classes)
	for _, class := range classes {
		thinClass(class, allowance(scale, class))
	}
}

// takeTokens gives the old members of some classes their tokens.
func (ix *Index) takeTokens(classes [][]member) {
	var takers []*member
	var samples []int
	for _, class := range classes {
		for i := range class {
			if m := &class[i]; m.old >= 0 {
				takers = append(takers, m)
				samples = append(samples, m.old)
			}
		}
	}
	for i, t := range ix.TokensOf(samples) {
		takers[i].Tokens = t
	}
}

// thinClass cuts each sample down to an allowance. Half goes to its smallest
// hashes, and the rest to the smallest that another sample of the class holds too.
func thinClass(class []member, allowance int) {
	if !slices.ContainsFunc(class, func(m member) bool { return m.size > allowance }) {
		return
	}
	thinned := make([]tokens.Tokens, len(class))
	eachKind(func(kind tokens.Kind) {
		room := make([]int, len(class))
		sketches := make([]tokens.Sketch, len(class))
		for i, m := range class {
			if m.size > allowance {
				room[i] = (allowance*len(m.Tokens[kind].Hashes) + m.size - 1) / m.size
				sketches[i] = tokens.Sketch{Hashes: make([]uint32, 0, room[i]), Limit: m.Tokens[kind].Limit}
			}
		}
		t := invert(class, kind)
		for token, hash := range t.hashes {
			holders := t.holdersOf(token)
			for _, holder := range holders {
				sketch := &sketches[holder]
				wanted := room[holder]
				if len(holders) == 1 {
					wanted /= 2
				}
				if len(sketch.Hashes) >= wanted {
					continue
				}
				sketch.Hashes = append(sketch.Hashes, hash)
				if len(sketch.Hashes) == room[holder] {
					sketch.Limit = hash
				}
			}
		}
		for i, sketch := range sketches {
			thinned[i][kind] = sketch
		}
	})
	for i := range class {
		if m := &class[i]; m.size > allowance {
			m.whole, m.Tokens = m.Tokens, &thinned[i]
		}
	}
}
