package index

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"sort"
	"sync"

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

const (
	// evidencePrior is added to a sample's total evidence, so that a few tokens cannot make a large share.
	evidencePrior = 3
	// maxGramWeight is how many words a sample's grams can outweigh. Programs that
	// link one library share many grams, so words decide wherever there are enough.
	maxGramWeight = 10
	// gramsAlone discounts the share of grams, where that is all the evidence there is.
	gramsAlone = 0.35
	// enoughTokens is how many of one kind a sample needs for that kind to count in full in its similarity.
	enoughTokens = 16
)

// scratch is the memory of one query, which is as large as the index has samples.
type scratch struct {
	// shared is what the file has in common with each sample, and gained what a sample's totals grow by when a class is left out.
	shared, gained [tokens.Kinds][]weights
	// touched marks each group of samples in which one shares a token.
	touched []byte
	found   []int
	hits    []hit
}

// groupSize is how many samples share a mark in scratch.touched.
const groupSize = 8

// A hit is a token that a file shares with the index.
type hit struct {
	token   int
	holders []uint32
	// classes is how many hold it, and firstClass is that of its first holder.
	classes, firstClass int
}

type scratchPool struct{ sync.Pool }

func (ix *Index) borrowScratch() *scratch {
	if s, ok := ix.scratch.Get().(*scratch); ok {
		return s
	}
	s := &scratch{touched: make([]byte, len(ix.Samples)/groupSize+1)}
	for kind := range tokens.Kinds {
		s.shared[kind] = make([]weights, len(ix.Samples))
		s.gained[kind] = make([]weights, len(ix.Samples))
	}
	return s
}

// overlap is one sample's part of the scratch.
type overlap struct{ shared, gained [tokens.Kinds]weights }

// take returns a sample's overlap, and clears it for the next query.
func (s *scratch) take(sample int) (o overlap) {
	for kind := range tokens.Kinds {
		o.shared[kind] = s.shared[kind][sample]
		o.gained[kind] = s.gained[kind][sample]
		s.shared[kind][sample] = weights{}
		s.gained[kind][sample] = weights{}
	}
	return o
}

// sharers yields the samples that share any token, in ascending order, and clears their marks.
func (s *scratch) sharers(yield func(int) bool) {
	grams, words := s.shared[tokens.Grams], s.shared[tokens.Words]
	for group := bytes.IndexByte(s.touched, 1); group >= 0; {
		s.touched[group] = 0
		for sample := group * groupSize; sample < min((group+1)*groupSize, len(grams)); sample++ {
			if grams[sample].similarity+words[sample].similarity > 0 && !yield(sample) {
				return
			}
		}
		next := bytes.IndexByte(s.touched[group:], 1)
		if next < 0 {
			return
		}
		group += next
	}
}

// queryKind is a file's side of the comparison, for one kind of token.
type queryKind struct {
	sketch tokens.Sketch
	// known is the weight of its tokens that the index holds, and unknown the number of the others.
	known, unknown float64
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
		known, similarity, evidence := ix.compare(&file, sample, &o)
		class := &m.Classes[ix.Samples[sample].Class]
		class.Similarity = max(class.Similarity, known)
		if evidence > class.Evidence {
			class.Evidence = evidence
			class.Witness = sample
		}
		m.offer(Neighbour{Sample: sample, Similarity: similarity}, q.Neighbours)
	}
	ix.scratch.Put(s)
	return m
}

// offer adds a neighbour, if it is among the nearest.
func (m *Match) offer(n Neighbour, limit int) {
	if len(m.Nearest) == limit && (limit == 0 || n.Similarity < m.Nearest[limit-1].Similarity) {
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
	file := queryKind{sketch: q.Tokens[kind], unknown: float64(len(q.Tokens[kind].Hashes))}
	shared, gained := s.shared[kind], s.gained[kind]
	for _, h := range ix.lookUp(s, t, file.sketch.Hashes) {
		token, classes, holders := h.token, h.classes, h.holders
		if classes > maxClasses {
			file.unknown--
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
		file.unknown--
		file.known += float64(w.similarity)
		addTo(shared, s.touched, holders, w)
	}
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

// compare returns a file's cosine to a sample over the known tokens and over all, and the share of the sample's evidence that it holds.
func (ix *Index) compare(file *[tokens.Kinds]queryKind, sample int, o *overlap) (known, all, evidence float64) {
	totalVoice := 0.0
	var held, possible [tokens.Kinds]float64
	for kind, t := range ix.tables {
		totals := t.samples[sample]
		voice := min(1, float64(totals.count)/enoughTokens)
		totalVoice += voice
		// Two sketches can be compared only as far as both reach. Hashes are uniform, so totals shrink in proportion.
		ratio := (float64(file[kind].sketch.Limit) + 1) / (float64(t.limits[sample]) + 1)
		sampleShare := min(1, ratio)
		fileShare := min(1, 1/ratio)
		held[kind] = float64(o.shared[kind].evidence)
		possible[kind] = max(held[kind], sampleShare*float64(totals.evidence)+float64(o.gained[kind].evidence))
		shared := float64(o.shared[kind].similarity)
		if shared == 0 {
			continue
		}
		sampleNorm := max(shared, sampleShare*float64(totals.similarity)+float64(o.gained[kind].similarity))
		knownNorm := max(shared, fileShare*file[kind].known)
		wholeNorm := knownNorm + fileShare*file[kind].unknown
		known += voice * shared / math.Sqrt(sampleNorm*knownNorm)
		all += voice * shared / math.Sqrt(sampleNorm*wholeNorm)
	}
	return known / totalVoice, all / totalVoice, evidenceShare(held, possible)
}

// evidenceShare pools the weights of the distinctive tokens that a file holds, of those that it could hold.
func evidenceShare(held, possible [tokens.Kinds]float64) float64 {
	gramScale := maxGramWeight / max(possible[tokens.Grams], maxGramWeight)
	pooledHeld := held[tokens.Words] + gramScale*held[tokens.Grams]
	pooledPossible := possible[tokens.Words] + gramScale*possible[tokens.Grams]
	gramShare := held[tokens.Grams] / (possible[tokens.Grams] + evidencePrior)
	return max(pooledHeld/(pooledPossible+evidencePrior), gramsAlone*gramShare)
}

// SharedToken is a token that a file and a known sample both hold.
type SharedToken struct {
	Kind tokens.Kind
	Hash uint32
	// Similarity is its weight in the cosine. Evidence, up to 1, is above 0 if it belongs to the sample's class alone.
	Similarity, Evidence float64
}

// Shared lists the tokens that a file shares with a known sample.
func (ix *Index) Shared(file *tokens.Tokens, sample int) (shared []SharedToken) {
	for kind, t := range ix.tables {
		for _, token := range t.findAll(nil, file[kind].Hashes) {
			holders := t.holdersOf(token)
			if _, ok := slices.BinarySearch(holders, uint32(sample)); ok {
				w := t.weightsOf(token, int(t.classes[token]), len(holders), ix.Samples[sample].Class)
				shared = append(shared, SharedToken{tokens.Kind(kind), t.hashes[token], float64(w.similarity), float64(w.evidence)})
			}
		}
	}
	return shared
}
