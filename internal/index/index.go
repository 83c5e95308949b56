// Package index finds the known samples that a file shares tokens with.
//
// It answers two questions about each class. Similarity, over all tokens, says
// which class is the best guess. Evidence counts only the tokens that belong to
// the class: no other class holds them, and they are not common in harmless programs.
package index

import (
	"cmp"
	"slices"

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
func New(classes int) *Index { return build(nil, classes, [tokens.Kinds][]uint32{}, DefaultBudget) }

// Change says how to make one index from another.
type Change struct {
	// Classes is the new number of classes.
	Classes int
	// Keep returns an old sample's new class, or -1 to drop it. If nil, all stay as they are.
	Keep func(Sample) int
	// Add replaces any old samples with the same content.
	Add []Entry
	// Budget is the most tokens to keep. If 0, it is [DefaultBudget].
	Budget int
}

// Changed returns a new index.
func (ix *Index) Changed(c Change) *Index {
	added := distinct(c.Add)
	replaced := identify(samplesOf(added))
	var entries []Entry
	for _, entry := range ix.Entries() {
		if c.Keep != nil {
			entry.Class = c.Keep(entry.Sample)
		}
		if entry.Class >= 0 && replaced.find(entry.Sample) < 0 {
			entries = append(entries, entry)
		}
	}
	var shared [tokens.Kinds][]uint32
	for kind, t := range ix.tables {
		shared[kind] = t.flagged(sharedFlag)
	}
	return build(append(entries, added...), c.Classes, shared, cmp.Or(c.Budget, DefaultBudget))
}

// build makes an index. Shared lists tokens that samples of a second class held before they were thinned.
func build(entries []Entry, classes int, shared [tokens.Kinds][]uint32, budget int) *Index {
	slices.SortStableFunc(entries, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Class, b.Class), cmp.Compare(a.Digest, b.Digest), slices.Compare(a.SHA256[:], b.SHA256[:]))
	})
	kept := thin(entries, budget)
	ix := &Index{Samples: samplesOf(entries), classes: classes}
	for kind := range tokens.Kind(tokens.Kinds) {
		t := invert(kept, kind)
		t.flagCommonplace(kind)
		t.directory = newDirectory(t.hashes)
		for _, token := range t.findAll(nil, shared[kind]) {
			t.flags[token] |= sharedFlag
		}
		for i, entry := range entries {
			if entry.Tokens != kept[i].Tokens {
				t.flagShared(entry, kind, ix.Samples)
			}
		}
		ix.tables[kind] = t
	}
	ix.prepare()
	return ix
}

// prepare works out all that follows from the samples and their tokens.
func (ix *Index) prepare() {
	ix.known = identify(ix.Samples)
	for _, t := range ix.tables {
		t.weigh(ix.Samples, ix.classes)
	}
}

// Entries returns the samples with the tokens that were kept of them.
func (ix *Index) Entries() []Entry {
	entries := make([]Entry, len(ix.Samples))
	for i, sample := range ix.Samples {
		entries[i] = Entry{Sample: sample, Tokens: new(tokens.Tokens)}
		for kind, t := range ix.tables {
			entries[i].Tokens[kind] = tokens.Sketch{Hashes: make([]uint32, 0, t.samples[i].count), Limit: t.limits[i]}
		}
	}
	for kind, t := range ix.tables {
		for token, hash := range t.hashes {
			for _, holder := range t.holdersOf(token) {
				sketch := &entries[holder].Tokens[kind]
				sketch.Hashes = append(sketch.Hashes, hash)
			}
		}
	}
	return entries
}

func samplesOf(entries []Entry) []Sample {
	samples := make([]Sample, len(entries))
	for i, entry := range entries {
		samples[i] = entry.Sample
	}
	return samples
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
