package index

import (
	"bytes"
	"sync"

	"github.com/malkin-project/malkin/internal/tokens"
)

// scratch is the memory of one query, which is as large as the index has samples.
type scratch struct {
	// shared is what the file has in common with each sample, and gained what a sample's totals grow by when a class is left out.
	shared, gained [tokens.Kinds][]weights
	// touched marks each group of samples in which one shares a token.
	touched []byte
	found   []int
	hits    []hit
	steps   [tokens.Kinds][]step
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
