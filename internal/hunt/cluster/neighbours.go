package cluster

import (
	"cmp"
	"math"
	"slices"
)

const (
	// indexedTokens is how many tokens of each kind a centroid is found by.
	indexedTokens = 64
	// reach is how many holders of a token are looked at on either side, which bounds the work for a token that many hold.
	reach = 8
	// maxNeighbours is how many candidates each centroid is compared with in a round.
	maxNeighbours = 10
)

// A neighbourIndex finds, in constant time for each, the centroids that share a centroid's rarer tokens.
type neighbourIndex struct {
	// postings holds hash<<32 | centroid, in ascending order.
	postings []uint64
	// spans holds, for each centroid, the postings to look at.
	spans [][]span
}

// A span is a range of the postings of one token, and the vote that each gets.
type span struct {
	start, end uint32
	vote       float32
}

// newNeighbourIndex indexes the centroids that are not nil.
func newNeighbourIndex(centroids []*centroid) *neighbourIndex {
	x := &neighbourIndex{spans: make([][]span, len(centroids))}
	for id, c := range centroids {
		if c == nil {
			continue
		}
		for _, v := range c.vectors {
			for _, hash := range v.heaviest(indexedTokens).hashes {
				x.postings = append(x.postings, uint64(hash)<<32|uint64(id))
			}
		}
	}
	slices.Sort(x.postings)
	for start, end := 0, 0; start < len(x.postings); start = end {
		for end < len(x.postings) && x.postings[end]>>32 == x.postings[start]>>32 {
			end++
		}
		if end-start > 1 {
			x.addToken(start, end)
		}
	}
	return x
}

// addToken tells each holder of a token where the others are.
func (x *neighbourIndex) addToken(start, end int) {
	// A rare token says more, but not so much more that one chance match outvotes what a large family shares.
	vote := float32(1 / math.Log2(float64(end-start)))
	for at := start; at < end; at++ {
		id := uint32(x.postings[at])
		x.spans[id] = append(x.spans[id], span{uint32(max(start, at-reach)), uint32(min(end, at+reach+1)), vote})
	}
}

// neighbours returns the likeliest neighbours of a centroid. It borrows votes, which has a zero for every centroid.
func (x *neighbourIndex) neighbours(id int, votes []float32) []int {
	var found []int
	for _, s := range x.spans[id] {
		for _, posting := range x.postings[s.start:s.end] {
			other := int(uint32(posting))
			if other == id {
				continue
			}
			if votes[other] == 0 {
				found = append(found, other)
			}
			votes[other] += s.vote
		}
	}
	moreVotes := func(a, b int) int { return cmp.Or(cmp.Compare(votes[b], votes[a]), a-b) }
	best := make([]int, 0, maxNeighbours+1)
	for _, other := range found {
		if len(best) < maxNeighbours || moreVotes(other, best[maxNeighbours-1]) < 0 {
			at, _ := slices.BinarySearchFunc(best, other, moreVotes)
			best = slices.Insert(best, at, other)
			best = best[:min(len(best), maxNeighbours)]
		}
	}
	for _, other := range found {
		votes[other] = 0
	}
	return best
}
