package tokens

import (
	"hash/crc32"
	"io"
)

// Occurrence is one place in a file where a token lies.
type Occurrence struct {
	Kind           Kind
	Hash           uint32
	Offset, Length int64 // in bytes
	Wide           bool  // a word in UTF-16LE
}

// Locate reads a file to its end, and calls found for every place where a wanted token occurs.
// Grams come in the order of their offsets, and so do ASCII words and wide words; the three are interleaved in no stated order.
func Locate(r io.Reader, wanted func(Kind, uint32) bool, found func(Occurrence)) error {
	s := splitter{found: func(o Occurrence) {
		if wanted(o.Kind, o.Hash) {
			found(o)
		}
	}}
	if _, err := io.Copy(&s, r); err != nil {
		return err
	}
	s.end()
	return nil
}

type word struct {
	letters int64
	crc     uint32
}

func (w *word) add(b byte) {
	w.letters++
	w.crc = ^(crc32.IEEETable[byte(^w.crc)^b] ^ ^w.crc>>8)
}

type splitter struct {
	found  func(Occurrence)
	offset int64
	gram   uint32
	ascii  word
	wide   [2]word // by the parity of the offset
}

func isLetter(b byte) bool { return (b|0x20)-'a' < 26 || b-'0' < 10 || b == '_' }

func (s *splitter) Write(p []byte) (int, error) {
	for _, b := range p {
		s.gram = s.gram>>8 | uint32(b)<<24
		if s.offset >= 3 {
			s.found(Occurrence{Kind: Grams, Hash: s.gram * 0x9E3779B1, Offset: s.offset - 3, Length: 4})
		}
		s.step(b)
	}
	return len(p), nil
}

func (s *splitter) step(b byte) {
	if isLetter(b) {
		s.ascii.add(b)
	} else {
		if s.ascii.letters >= 5 {
			s.found(Occurrence{Words, s.ascii.crc, s.offset - s.ascii.letters, s.ascii.letters, false})
		}
		s.ascii = word{}
	}
	wide := &s.wide[s.offset&1]
	if previous := byte(s.gram >> 16); b == 0 && isLetter(previous) {
		wide.add(previous)
	} else {
		if wide.letters >= 5 {
			s.found(Occurrence{Words, wide.crc, s.offset - 1 - 2*wide.letters, 2 * wide.letters, true})
		}
		*wide = word{}
	}
	s.offset++
}

func (s *splitter) end() {
	s.step(' ')
	s.step(' ')
}
