package index

import (
	"cmp"
	"slices"
	"sort"

	"github.com/malkin-project/malkin/internal/tokens"
)

// Match is how a file compares with the known samples.
type Match struct {
	// Classes holds each class's best values over its samples.
	Classes []ClassMatch
	// Nearest lists the most similar samples, the nearest first.
	Nearest []Neighbour
}

// ClassMatch is how a file compares with one class.
type ClassMatch struct {
	// Similarity is a weighted cosine over the tokens that the index knows, so that padding does not lower it.
	Similarity float64
	// Evidence is the weighted share of a sample's distinctive tokens that the file holds, and Witness is that sample.
	Evidence float64
	Witness  int
}

// Neighbour is a known sample that is like a file.
type Neighbour struct {
	// Sample is its position in [Index.Samples].
	Sample int
	// Similarity is a weighted cosine over all tokens, from 0 to 1.
	Similarity float64
}

// Query says what to compare.
type Query struct {
	Tokens *tokens.Tokens
	// Neighbours is how many of the nearest samples to list.
	Neighbours int
	// LeaveOut, if set, is a class to treat as if the index had never seen it.
	LeaveOut *int
}

// Match compares a file with the known samples.
func (ix *Index) Match(q Query) *Match {
	s := ix.borrowScratch()
	var file [tokens.Kinds]queryKind
	for kind := range file {
		file[kind] = ix.accumulate(s, tokens.Kind(kind), q)
	}
	m := &Match{Classes: make([]ClassMatch, ix.classes)}
	for sample := range s.sharers {
		o := s.take(sample)
		c := ix.compare(&file, sample, &o)
		class := &m.Classes[ix.Samples[sample].Class]
		class.Similarity = max(class.Similarity, c.similarity)
		if c.evidence > class.Evidence {
			class.Evidence = c.evidence
			class.Witness = sample
		}
		var fileNorms [tokens.Kinds]float64
		if !m.wouldList(c.cosine(fileNorms), q.Neighbours) {
			continue
		}
		for kind, t := range ix.tables {
			fileNorms[kind] = file[kind].weightUpTo(t.limits[sample])
		}
		m.offer(Neighbour{Sample: sample, Similarity: c.cosine(fileNorms)}, q.Neighbours)
	}
	ix.scratch.Put(s)
	return m
}

// wouldList reports whether a similarity is enough to be among the nearest so far.
func (m *Match) wouldList(similarity float64, limit int) bool {
	return len(m.Nearest) < limit || limit > 0 && similarity > m.Nearest[limit-1].Similarity
}

// offer adds a neighbour, if it is among the nearest.
func (m *Match) offer(n Neighbour, limit int) {
	if !m.wouldList(n.Similarity, limit) {
		return
	}
	at, _ := slices.BinarySearchFunc(m.Nearest, n, func(a, b Neighbour) int {
		return cmp.Or(cmp.Compare(b.Similarity, a.Similarity), cmp.Compare(a.Sample, b.Sample))
	})
	m.Nearest = slices.Insert(m.Nearest, at, n)
	m.Nearest = m.Nearest[:min(len(m.Nearest), limit)]
}

// accumulate adds each of a file's tokens of one kind to the samples that hold it.
func (ix *Index) accumulate(s *scratch, kind tokens.Kind, q Query) queryKind {
	t := ix.tables[kind]
	file := queryKind{sketch: q.Tokens[kind], steps: s.steps[kind][:0]}
	shared, gained := s.shared[kind], s.gained[kind]
	for _, h := range ix.lookUp(s, t, file.sketch.Hashes) {
		token, classes, holders := h.token, h.classes, h.holders
		if classes > maxClasses {
			file.add(t.hashes[token], 0)
			continue
		}
		w := t.weightsOf(token, classes, len(holders), h.firstClass)
		if q.LeaveOut != nil {
			others := ix.withoutClass(holders, *q.LeaveOut)
			if len(others) == 0 {
				continue
			}
			if len(others) < len(holders) {
				stored := w
				holders = others
				w = t.weightsOf(token, classes-1, len(holders), ix.Samples[holders[0]].Class)
				for _, holder := range holders {
					gained[holder].similarity += w.similarity - stored.similarity
					gained[holder].evidence += w.evidence - stored.evidence
				}
			}
		}
		file.add(t.hashes[token], w.similarity)
		if w.similarity > 0 {
			addTo(shared, s.touched, holders, w)
		}
	}
	s.steps[kind] = file.steps
	return file
}

// lookUp finds a file's tokens in a table. It reads the start of each one's holders in a loop with no
// branch to mispredict, so that they come from memory together rather than one after another.
func (ix *Index) lookUp(s *scratch, t *table, hashes []uint32) []hit {
	s.found = t.findAll(s.found[:0], hashes)
	hits := slices.Grow(s.hits[:0], len(s.found))[:len(s.found)]
	for i, token := range s.found {
		hits[i] = hit{token: token, classes: int(t.classes[token]), holders: t.holdersOf(token)}
	}
	for i := range hits {
		hits[i].firstClass = ix.Samples[hits[i].holders[0]].Class
	}
	s.hits = hits
	return hits
}

// addTo adds a token's weights to the sums of its holders. Inlined, its loop would run out of registers.
//
//go:noinline
func addTo(sums []weights, touched []byte, holders []uint32, w weights) {
	for _, holder := range holders {
		sum := &sums[holder]
		sum.similarity += w.similarity
		sum.evidence += w.evidence
		touched[holder/groupSize] = 1
	}
}

func (ix *Index) withoutClass(holders []uint32, class int) []uint32 {
	from := sort.Search(len(holders), func(i int) bool { return ix.Samples[holders[i]].Class >= class })
	to := sort.Search(len(holders), func(i int) bool { return ix.Samples[holders[i]].Class > class })
	if from == to {
		return holders
	}
	return slices.Concat(holders[:from], holders[to:])
}
