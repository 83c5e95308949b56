// Package index finds the known samples that a file shares tokens with.
//
// It answers two questions about each class. Similarity, over all tokens, says
// which class is the best guess. Evidence counts only the tokens that belong to
// the class: no other class holds them, and they are not common in harmless programs.
package index

import (
	"slices"
	"sync"

	"github.com/malkin-project/malkin/internal/tokens"
)

// Sample is a known sample. An index holds its hashes, and nothing else of it.
type Sample struct {
	// SHA256 is zero for a sample that was given as views.
	SHA256 [32]byte
	// Digest identifies its views.
	Digest uint64
	Class  int
}

// HasSHA256 reports whether the sample was given as a file.
func (s Sample) HasSHA256() bool { return s.SHA256 != [32]byte{} }

// Entry is a sample with its tokens.
type Entry struct {
	Sample
	Tokens *tokens.Tokens
}

// Index is a set of known samples. It never changes, and is safe for concurrent use.
type Index struct {
	// Samples are in the order of their classes.
	Samples []Sample
	classes int
	tables  [tokens.Kinds]*table
	known   identities
	scratch scratchPool
}

// DefaultBudget is the most tokens that an index keeps, which holds it to about 300 MB of memory.
const DefaultBudget = 20_000_000

// New returns an empty index.
func New(classes int) *Index {
	ix := &Index{classes: classes}
	for kind := range tokens.Kind(tokens.Kinds) {
		ix.tables[kind] = invert(nil, kind)
		ix.tables[kind].directory = newDirectory(nil)
	}
	ix.prepare()
	return ix
}

// eachKind does some work for all kinds of token at once.
func eachKind(work func(tokens.Kind)) {
	var workers sync.WaitGroup
	for kind := range tokens.Kind(tokens.Kinds) {
		workers.Go(func() { work(kind) })
	}
	workers.Wait()
}

// prepare works out all that follows from the samples and their tokens.
func (ix *Index) prepare() {
	ix.known = identify(ix.Samples)
	eachKind(func(kind tokens.Kind) { ix.tables[kind].weigh(ix.Samples, ix.classes) })
}

// TokensOf returns the tokens that were kept of some distinct samples. It takes one pass over the whole index.
func (ix *Index) TokensOf(samples []int) []*tokens.Tokens {
	if len(samples) == 0 {
		return nil
	}
	all := make([]*tokens.Tokens, len(samples))
	for i := range all {
		all[i] = new(tokens.Tokens)
	}
	eachKind(func(kind tokens.Kind) {
		t := ix.tables[kind]
		places := slices.Repeat([]int32{-1}, len(ix.Samples))
		hashes := make([][]uint32, len(samples))
		for i, sample := range samples {
			places[sample] = int32(i)
			hashes[i] = make([]uint32, 0, t.samples[sample].count)
		}
		for token, hash := range t.hashes {
			for _, holder := range t.holdersOf(token) {
				if i := places[holder]; i >= 0 {
					hashes[i] = append(hashes[i], hash)
				}
			}
		}
		for i, sample := range samples {
			all[i][kind] = tokens.Sketch{Hashes: hashes[i], Limit: t.limits[sample]}
		}
	})
	return all
}

// Counts returns the number of samples in each class.
func (ix *Index) Counts() []int {
	counts := make([]int, ix.classes)
	for _, sample := range ix.Samples {
		counts[sample.Class]++
	}
	return counts
}

// Find returns the known sample that has the same content as s, or -1.
func (ix *Index) Find(s Sample) int { return ix.known.find(s) }
