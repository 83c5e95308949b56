package index

import "slices"

// identities finds samples by their content. Two files are the same if their
// SHA-256 is. Where either was given as views, the views must be the same.
type identities struct {
	bySHA256 map[[32]byte]int
	// byDigest has every sample, and viewsByDigest those that were given as views.
	byDigest, viewsByDigest map[uint64]int
}

func identify(samples []Sample) identities {
	ids := identities{
		bySHA256:      make(map[[32]byte]int, len(samples)),
		byDigest:      make(map[uint64]int, len(samples)),
		viewsByDigest: map[uint64]int{},
	}
	for i, sample := range samples {
		ids.add(sample, i)
	}
	return ids
}

func (ids identities) add(s Sample, position int) {
	ids.byDigest[s.Digest] = position
	if s.HasSHA256() {
		ids.bySHA256[s.SHA256] = position
	} else {
		ids.viewsByDigest[s.Digest] = position
	}
}

func (ids identities) find(s Sample) int {
	if position, ok := ids.bySHA256[s.SHA256]; ok {
		return position
	}
	candidates := ids.byDigest
	if s.HasSHA256() {
		candidates = ids.viewsByDigest
	}
	if position, ok := candidates[s.Digest]; ok {
		return position
	}
	return -1
}

// HasViews reports whether any sample was given as views, so that a file's digest is needed to find it.
func (ix *Index) HasViews() bool { return len(ix.known.viewsByDigest) > 0 }

// distinct returns one entry for each content, with the label that most of its
// copies have. Content whose labels tie is left out: nothing says what it is.
func distinct(entries []Entry) []Entry {
	ids := identify(nil)
	var firsts []Entry
	var labels [][]int
	for _, entry := range entries {
		position := ids.find(entry.Sample)
		if position < 0 {
			position = len(firsts)
			ids.add(entry.Sample, position)
			firsts = append(firsts, entry)
			labels = append(labels, nil)
		}
		labels[position] = append(labels[position], entry.Class)
	}
	for i := range firsts {
		firsts[i].Class = majority(labels[i])
	}
	return slices.DeleteFunc(firsts, func(e Entry) bool { return e.Class < 0 })
}

// majority returns the commonest class, or -1 for a tie.
func majority(classes []int) int {
	votes := map[int]int{}
	winner, most := -1, 0
	for _, class := range classes {
		votes[class]++
		if votes[class] > most {
			winner, most = class, votes[class]
		} else if votes[class] == most {
			winner = -1
		}
	}
	return winner
}
