package index

import (
	"math"
	"slices"
	"sort"

	"github.com/malkin-project/malkin/internal/tokens"
)

// minKept is how many tokens a sample keeps, whatever the budget.
const minKept = 64

func size(e Entry) (n int) {
	for _, sketch := range e.Tokens {
		n += len(sketch.Hashes)
	}
	return n
}

// thin returns the entries, which are in the order of their classes, with no more tokens than a budget.
// A class's share grows with the square root of its size, so that small families stay whole longest.
func thin(entries []Entry, budget int) []Entry {
	var classes [][]Entry
	kept := slices.Clone(entries)
	for start, end := 0, 0; start < len(kept); start = end {
		for end < len(kept) && kept[end].Class == kept[start].Class {
			end++
		}
		classes = append(classes, kept[start:end])
	}
	allowance := func(scale int, class []Entry) int {
		return max(minKept, int(float64(scale)/math.Sqrt(float64(len(class)))))
	}
	overBudget := func(scale int) bool {
		total := 0
		for _, class := range classes {
			each := allowance(scale, class)
			for _, entry := range class {
				total += min(size(entry), each)
			}
		}
		return total > budget
	}
	const unlimited = 1 << 28
	if !overBudget(unlimited) {
		return kept
	}
	scale := sort.Search(unlimited, overBudget) - 1
	for _, class := range classes {
		thinClass(class, allowance(scale, class))
	}
	return kept
}

// thinClass cuts each sample down to an allowance. Half goes to its smallest
// hashes, and the rest to the smallest that another sample of the class holds too.
func thinClass(class []Entry, allowance int) {
	whole := slices.Clone(class)
	for i, entry := range whole {
		if size(entry) > allowance {
			class[i].Tokens = new(tokens.Tokens)
		}
	}
	for kind := range tokens.Kind(tokens.Kinds) {
		room := make([]int, len(class))
		for i, entry := range whole {
			if class[i].Tokens != entry.Tokens {
				room[i] = (allowance*len(entry.Tokens[kind].Hashes) + size(entry) - 1) / size(entry)
				class[i].Tokens[kind].Limit = entry.Tokens[kind].Limit
			}
		}
		t := invert(whole, kind)
		for token, hash := range t.hashes {
			holders := t.holdersOf(token)
			for _, holder := range holders {
				sketch := &class[holder].Tokens[kind]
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
	}
}
