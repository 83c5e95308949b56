// Package deflate64 reads PKWARE's Deflate64, which Windows writes into large zips.
// It is the deflate of RFC 1951 with a window of 64 KiB, two more distance codes, and 16 extra bits for the last length code.
package deflate64

import (
	"errors"
	"io"
)

// ErrCorrupt is returned for data that is not Deflate64.
var ErrCorrupt = errors.New("its Deflate64 data is malformed")

const (
	windowSize     = 1 << 16
	endOfBlock     = 256
	lastLengthCode = 285
)

type reader struct {
	bitReader
	window  [windowSize]byte
	written int64

	inBlock   bool
	isLast    bool
	literals  *huffman
	distances *huffman

	stored   int // bytes left in a stored block
	toCopy   int // bytes left in a match
	distance int
}

// NewReader decompresses one stream, and takes no byte past its end.
func NewReader(source io.ByteReader) io.Reader {
	return &reader{bitReader: bitReader{source: source}}
}

func (r *reader) Read(p []byte) (int, error) {
	n := 0
	for n < len(p) && r.err == nil {
		if r.toCopy > 0 {
			n += r.copyMatch(p[n:])
			continue
		}
		b, ok := r.step()
		if ok && r.err == nil {
			r.window[r.written%windowSize] = b
			r.written++
			p[n] = b
			n++
		}
	}
	return n, r.err
}

// copyMatch fills p from the current match, as far as neither end of the copy wraps around the window.
func (r *reader) copyMatch(p []byte) int {
	from := int((r.written - int64(r.distance)) % windowSize)
	to := int(r.written % windowSize)
	p = p[:min(len(p), r.toCopy, windowSize-from, windowSize-to)]
	// A match that is longer than its distance repeats itself.
	for done := copy(p, r.window[from:min(from+r.distance, windowSize)]); done < len(p); {
		done += copy(p[done:], p[:done])
	}
	copy(r.window[to:], p)
	r.written += int64(len(p))
	r.toCopy -= len(p)
	return len(p)
}

// step returns the next literal byte, or else reads a header or a match.
func (r *reader) step() (b byte, ok bool) {
	switch {
	case r.stored > 0:
		r.stored--
		return byte(r.bits(8)), true
	case r.inBlock:
		symbol := r.symbol(r.literals)
		if symbol < endOfBlock {
			return byte(symbol), true
		}
		if symbol == endOfBlock {
			r.inBlock = false
		} else {
			r.readMatch(symbol)
		}
	case r.isLast:
		r.fail(io.EOF)
	default:
		r.readBlockHeader()
	}
	return 0, false
}

func (r *reader) readMatch(symbol int) {
	const minLength = 3
	switch {
	case symbol > lastLengthCode:
		r.fail(ErrCorrupt)
	case symbol == lastLengthCode:
		r.toCopy = minLength + r.bits(16)
	default:
		r.toCopy = minLength + r.ranged(symbol-endOfBlock-1, 4)
	}
	r.distance = 1 + r.ranged(r.symbol(r.distances), 2)
	if int64(r.distance) > r.written {
		r.fail(ErrCorrupt)
	}
}

// ranged reads the value of a length or distance code. After the first two groups of codes, each group has one more extra bit.
func (r *reader) ranged(code, groupSize int) int {
	extra := code/groupSize - 1
	if extra <= 0 {
		return code
	}
	return (groupSize+code%groupSize)<<extra + r.bits(extra)
}

func (r *reader) readBlockHeader() {
	const stored, fixed, dynamic = 0, 1, 2
	r.isLast = r.bits(1) == 1
	switch r.bits(2) {
	case stored:
		r.bits(r.count) // up to the next whole byte
		r.stored = r.bits(16)
		if r.bits(16) != r.stored^0xffff {
			r.fail(ErrCorrupt)
		}
	case fixed:
		r.literals, r.distances = fixedCodes()
		r.inBlock = true
	case dynamic:
		r.literals, r.distances = r.dynamicCodes()
		r.inBlock = true
	default:
		r.fail(ErrCorrupt)
	}
}
