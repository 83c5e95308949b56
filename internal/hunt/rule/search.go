package rule

import (
	"encoding/binary"
	"io"
)

const (
	// keySize is the length of the part of a pattern that is looked up, and so of the shortest pattern.
	keySize    = 8
	filterBits = 23
)

// A searcher finds which of up to a million patterns a file holds, in one pass.
// An Aho-Corasick automaton of so many would take gigabytes; this takes one key for each.
type searcher struct {
	patterns []string
	// filter has a bit set for each key, and spares most positions the map.
	filter  []uint64
	anchors map[uint64][]anchor
}

// An anchor is where in a pattern its key lies.
type anchor struct{ pattern, offset int32 }

func filterBit(key uint64) uint64 { return key * 0x9E3779B97F4A7C15 >> (64 - filterBits) }

func newSearcher(patterns []string) *searcher {
	s := &searcher{patterns: patterns, filter: make([]uint64, 1<<filterBits/64), anchors: map[uint64][]anchor{}}
	for i, pattern := range patterns {
		key, offset := s.leastUsedKey([]byte(pattern))
		s.anchors[key] = append(s.anchors[key], anchor{int32(i), int32(offset)})
		bit := filterBit(key)
		s.filter[bit/64] |= 1 << (bit % 64)
	}
	return s
}

// leastUsedKey keeps the patterns that share a prefix from all being compared wherever it occurs.
func (s *searcher) leastUsedKey(pattern []byte) (best uint64, offset int) {
	fewest := len(s.patterns)
	for at := len(pattern) - keySize; at >= 0 && fewest > 0; at-- {
		key := binary.LittleEndian.Uint64(pattern[at:])
		if uses := len(s.anchors[key]); uses < fewest {
			best, offset, fewest = key, at, uses
		}
	}
	return best, offset
}

// search returns the indexes of the patterns that a file holds.
func (s *searcher) search(content *io.SectionReader) (map[int32]bool, error) {
	found := map[int32]bool{}
	err := readPieces(content, func(piece []byte) {
		filter := (*[1 << filterBits / 64]uint64)(s.filter)
		for at := 0; at+keySize <= len(piece); at++ {
			key := binary.LittleEndian.Uint64(piece[at:])
			if bit := filterBit(key); filter[bit/64]&(1<<(bit%64)) != 0 {
				s.compare(piece, at, key, found)
			}
		}
	})
	return found, err
}

func (s *searcher) compare(piece []byte, at int, key uint64, found map[int32]bool) {
	for _, a := range s.anchors[key] {
		pattern := s.patterns[a.pattern]
		start := at - int(a.offset)
		end := start + len(pattern)
		if start >= 0 && end <= len(piece) && string(piece[start:end]) == pattern {
			found[a.pattern] = true
		}
	}
}
