package rule

import (
	"slices"
)

const (
	// heldOutEvery is the share of a family's groups of copies that is held out: one in so many, rounded down.
	heldOutEvery = 5
	// maxProposers is how many samples of a family propose patterns.
	maxProposers = 16
)

// A family holds indexes of samples, and what came of them.
type family struct {
	name string
	// choosers pick the rule's patterns. Those of one group of copies have a weight of 1 together.
	choosers []int
	weights  []float64
	// proposers are some of the choosers.
	proposers []int
	heldOut   []int
	// heldOutNames are the names of heldOut.
	heldOutNames []string

	rule   *Rule
	reason string
	// runtimeOnly is set if the samples share a runtime and no text of their own.
	runtimeOnly bool
}

func splitFamilies(samples []Sample, names []string) []*family {
	members := map[string][]int{}
	for i, sample := range samples {
		members[sample.Family] = append(members[sample.Family], i)
	}
	families := make([]*family, len(names))
	for i, name := range names {
		families[i] = splitFamily(name, samples, members[name])
	}
	return families
}

// splitFamily holds out the newest groups of copies or, without dates, the last.
func splitFamily(name string, samples []Sample, members []int) *family {
	f := &family{name: name, heldOutNames: []string{}}
	groups := groupCopies(samples, members)
	kept := len(groups) - len(groups)/heldOutEvery
	for _, index := range slices.Concat(groups[kept:]...) {
		f.heldOut = append(f.heldOut, index)
		f.heldOutNames = append(f.heldOutNames, samples[index].Name)
	}

	// Every group's first sample proposes before any group's second does.
	var byRank [maxProposers][]int
	for _, group := range groups[:kept] {
		for rank, index := range group {
			f.choosers = append(f.choosers, index)
			f.weights = append(f.weights, 1/float64(len(group)))
			if rank < maxProposers {
				byRank[rank] = append(byRank[rank], index)
			}
		}
	}
	for _, indexes := range byRank {
		n := min(len(indexes), maxProposers-len(f.proposers))
		for i := range n {
			f.proposers = append(f.proposers, indexes[i*len(indexes)/n])
		}
	}
	return f
}

// groupCopies returns the members by group, in the order in which the groups were first seen.
func groupCopies(samples []Sample, members []int) [][]int {
	members = slices.Clone(members)
	slices.SortStableFunc(members, func(a, b int) int {
		return samples[a].Date.Compare(samples[b].Date)
	})
	var groups [][]int
	position := map[int]int{}
	for _, index := range members {
		at, ok := position[samples[index].Group]
		if !ok {
			at = len(groups)
			position[samples[index].Group] = at
			groups = append(groups, nil)
		}
		groups[at] = append(groups[at], index)
	}
	return groups
}
