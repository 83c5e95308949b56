package upx

import (
	"math"

	"github.com/malkin-project/malkin/internal/intake/lzma"
)

// The NRV methods are LZ77 with no entropy coding. Literals and the low bytes of distances lie in the stream as they are.
// Between them lie words of flags and variable-length numbers, which are read from the top bit down.

type nrvReader struct {
	in       []byte
	at       int
	wordSize int
	// bits holds the unread bits of the current word at its top, and then a single 1.
	bits uint64
}

const noBits = 1 << 63

func (r *nrvReader) bit() uint64 {
	if r.bits == noBits {
		r.refill()
	}
	bit := r.bits >> 63
	r.bits <<= 1
	return bit
}

// refill reads the next word. Past the end of the input, all bits are 1, which ends every number.
func (r *nrvReader) refill() {
	switch {
	case r.at+r.wordSize > len(r.in):
		r.bits = math.MaxUint64
	case r.wordSize == 1:
		r.bits = uint64(r.in[r.at])<<56 | 1<<55
	default:
		r.bits = uint64(le.Uint32(r.in[r.at:]))<<32 | 1<<31
	}
	r.at += r.wordSize
}

// gamma reads a number of at least 2, in which each bit is followed by a flag that marks the last.
func (r *nrvReader) gamma() uint64 {
	n := uint64(1)
	for {
		n = 2*n + r.bit()
		if r.bit() == 1 || n > math.MaxUint32 {
			return n
		}
	}
}

// wideGamma is gamma with two bits between flags.
func (r *nrvReader) wideGamma() uint64 {
	n := uint64(1)
	for {
		n = 2*n + r.bit()
		if r.bit() == 1 || n > math.MaxUint32 {
			return n
		}
		n = 2*(n-1) + r.bit()
	}
}

func decodeNRV(method byte, wordSize int, out, in []byte) (int, error) {
	const sameDistance, endOfStream = 2, math.MaxUint32
	r := &nrvReader{in: in, wordSize: wordSize, bits: noBits}
	at := 0
	distance := uint64(1)
	// A match from further back than this is one byte longer than it says.
	far := uint64(0x500)
	if method == nrv2b {
		far = 0xd00
	}
	for {
		for r.bit() == 1 {
			if at >= len(out) || r.at >= len(in) {
				return at, errDamaged
			}
			out[at] = in[r.at]
			at++
			r.at++
		}

		var high, length uint64
		if method == nrv2b {
			high = r.gamma()
		} else {
			high = r.wideGamma()
		}
		if high == sameDistance {
			length = r.bit()
		} else {
			if r.at >= len(in) {
				return at, errDamaged
			}
			code := (high-3)<<8 | uint64(in[r.at])
			r.at++
			switch {
			case code == endOfStream:
				return at, nil
			case method == nrv2b:
				distance = code + 1
				length = r.bit()
			default: // the length's first bit travels with the distance
				distance = code>>1 + 1
				length = ^code & 1
			}
		}

		switch {
		case method != nrv2e:
			length = 2*length + r.bit()
			if length == 0 {
				length = r.gamma() + 2
			}
		case length == 1:
			length = 1 + r.bit()
		case r.bit() == 1:
			length = 3 + r.bit()
		default:
			length = r.gamma() + 3
		}
		length++
		if distance > far {
			length++
		}
		if distance > uint64(at) || length > uint64(len(out)-at) {
			return at, errDamaged
		}
		lzma.Repeat(out, at, int(distance), int(length))
		at += int(length)
	}
}
