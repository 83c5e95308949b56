package cluster

import (
	"bytes"
	"cmp"
	"context"
	"slices"
)

// Part is a group of two or more profiles.
type Part struct {
	// Members come most typical first.
	Members []Member
	// Words are those of the first member that set the group apart, most widely held first.
	Words []Word
}

// Member is a profile in a group.
type Member struct {
	// Index is the profile's place in what [Partition] was given.
	Index int
	// Similarity is to the group's first member, from 0 to 1.
	Similarity float64
}

// Partition returns the groups among some profiles, largest first. A loner is in none.
// The groups and their order do not depend on the order of the profiles.
func Partition(ctx context.Context, profiles []*Profile) ([]Part, error) {
	distinct, copies := deduplicate(profiles)
	linked, err := linkAll(ctx, distinct)
	if err != nil {
		return nil, err
	}
	groups := make([][]int, len(distinct))
	for id := range distinct {
		root := linked.root(id)
		groups[root] = append(groups[root], id)
	}
	var parts []Part
	for root, ids := range groups {
		if len(ids) == 0 || len(ids) == 1 && len(copies[root]) == 1 {
			continue
		}
		parts = append(parts, Part{Members: rank(ids, linked.centroids[root], distinct, copies)})
	}
	slices.SortStableFunc(parts, func(a, b Part) int { return len(b.Members) - len(a.Members) })
	findWords(parts, profiles)
	return parts, nil
}

// deduplicate returns each file once, in the order of their digests, and the places of its copies.
// A thousand copies then weigh no more in a group than one.
func deduplicate(profiles []*Profile) (distinct []*Profile, copies [][]int) {
	order := make([]int, len(profiles))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return bytes.Compare(profiles[a].digest[:], profiles[b].digest[:]) })
	for _, i := range order {
		if len(distinct) == 0 || distinct[len(distinct)-1].digest != profiles[i].digest {
			distinct = append(distinct, profiles[i])
			copies = append(copies, nil)
		}
		copies[len(copies)-1] = append(copies[len(copies)-1], i)
	}
	return distinct, copies
}

// rank returns a group's members: the one nearest its centroid, and then the others by their similarity to that one.
func rank(ids []int, centre *centroid, distinct []*Profile, copies [][]int) []Member {
	typical, best := 0, -1.0
	for _, id := range ids {
		similarity := centre.similarity(newCentroid(distinct[id]))
		if similarity > best {
			typical, best = id, similarity
		}
	}
	var members []Member
	add := func(id int, similarity float64) {
		for _, index := range copies[id] {
			members = append(members, Member{index, similarity})
		}
	}
	add(typical, 1)
	reference := newCentroid(distinct[typical])
	for _, id := range ids {
		if id != typical {
			add(id, reference.similarity(newCentroid(distinct[id])))
		}
	}
	slices.SortStableFunc(members, func(a, b Member) int { return cmp.Compare(b.Similarity, a.Similarity) })
	return members
}
