// Package tokens says what a file holds, wherever in the file it lies.
//
// A gram is four consecutive bytes. A word is a longest run of five or more of A-Z, a-z, 0-9 and _,
// in ASCII or UTF-16LE. A file is described by the smallest hashes of each kind, which are a fair
// sample of its tokens, and the same sample in every file that holds them.
package tokens

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
)

// Kind is a kind of token.
type Kind int

// The kinds of token, and their number.
const (
	Grams Kind = iota
	Words
	Kinds = 2
)

func (k Kind) String() string {
	if k == Grams {
		return "grams"
	}
	return "words"
}

// How many hashes of each kind a tokens file holds at most.
const (
	storedGrams = 1024
	storedWords = 2048
)

var stored = [Kinds]int{Grams: storedGrams, Words: storedWords}

const headerSize = 4 * Kinds

// MaxEncodedSize is the length in bytes of the longest tokens file.
const MaxEncodedSize = headerSize + 4*(storedGrams+storedWords)

// Sketch holds the smallest hashes of a file's tokens of one kind.
type Sketch struct {
	// Hashes are ascending and distinct.
	Hashes []uint32
	// Limit says that every hash of the file up to Limit is there. It is MaxUint32 if all are.
	Limit uint32
}

// cut returns a copy of the n smallest hashes. A full sketch may have lost some, so it ends at its last hash.
func (s Sketch) cut(n int) Sketch {
	switch {
	case len(s.Hashes) == 0:
		return Sketch{Limit: s.Limit}
	case len(s.Hashes) < n:
		return Sketch{Hashes: slices.Clone(s.Hashes), Limit: s.Limit}
	}
	return Sketch{Hashes: slices.Clone(s.Hashes[:n]), Limit: s.Hashes[n-1]}
}

// Tokens holds a file's sketches by Kind.
type Tokens [Kinds]Sketch

// Smallest returns a copy with what a tokens file holds: 1,024 grams and 2,048 words.
// It is the same for a file and for that file's tokens file.
func (t *Tokens) Smallest() *Tokens {
	var smallest Tokens
	for kind, sketch := range t {
		smallest[kind] = sketch.cut(stored[kind])
	}
	return &smallest
}

// Encode returns the content of ID.tokens: the two counts and then each kind's
// smallest hashes, all as little-endian 32-bit numbers.
func (t *Tokens) Encode() []byte {
	data := make([]byte, headerSize)
	for kind, sketch := range t.Smallest() {
		binary.LittleEndian.PutUint32(data[4*kind:], uint32(len(sketch.Hashes)))
		for _, hash := range sketch.Hashes {
			data = binary.LittleEndian.AppendUint32(data, hash)
		}
	}
	return data
}

// Decode reads what [Tokens.Encode] wrote, and nothing else.
func Decode(data []byte) (*Tokens, error) {
	if len(data) < headerSize {
		return nil, fmt.Errorf("not a tokens file: it has %d bytes, and the counts alone take %d", len(data), headerSize)
	}
	var counts [Kinds]int
	size := headerSize
	for kind := range Kind(Kinds) {
		count := binary.LittleEndian.Uint32(data[4*kind:])
		if count > uint32(stored[kind]) {
			return nil, fmt.Errorf("not a tokens file: it claims %d %s, and the limit is %d", count, kind, stored[kind])
		}
		counts[kind] = int(count)
		size += 4 * counts[kind]
	}
	if len(data) != size {
		return nil, fmt.Errorf("damaged tokens file: %d grams and %d words take %d bytes, not %d", counts[Grams], counts[Words], size, len(data))
	}
	var t Tokens
	data = data[headerSize:]
	for kind := range Kind(Kinds) {
		hashes := make([]uint32, counts[kind])
		for i := range hashes {
			hashes[i] = binary.LittleEndian.Uint32(data[4*i:])
			if i > 0 && hashes[i] <= hashes[i-1] {
				return nil, fmt.Errorf("damaged tokens file: its %s are not distinct and in ascending order", kind)
			}
		}
		t[kind] = Sketch{Hashes: hashes, Limit: math.MaxUint32}
		data = data[4*len(hashes):]
	}
	return t.Smallest(), nil
}
