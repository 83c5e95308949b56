package upx

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// An nrvInput is an NRV stream. Literals and the low bytes of distances lie in it as they are.
// Between them lie words of flags and numbers, which are read from the top bit down. A word comes where its first bit is needed.
type nrvInput struct {
	data []byte
	// wordBits is 32 or 8.
	wordBits uint
	// tail is the last four bytes.
	tail uint32
}

func newNRVInput(data []byte, wordBits uint) *nrvInput {
	var tail [4]byte
	n := min(len(data), len(tail))
	copy(tail[len(tail)-n:], data[len(data)-n:])
	return &nrvInput{data, wordBits, binary.LittleEndian.Uint32(tail[:])}
}

// An nrvCursor is a place in an nrvInput. It is passed by value, which keeps it in registers.
type nrvCursor struct {
	at uint
	// bits has the count unread bits of the current word at its top, and then zeros.
	bits  uint64
	count uint
}

// peek returns at least the next 32 bits, as they are if no byte is read between them.
// Past the end of the input, all bits are 1, which ends every number.
func (in *nrvInput) peek(c nrvCursor) uint64 {
	var next uint32
	if c.at+4 <= uint(len(in.data)) {
		next = binary.LittleEndian.Uint32(in.data[c.at : c.at+4])
	} else {
		next = ^(^in.tail >> (8 * (c.at + 4 - uint(len(in.data)))))
	}
	if in.wordBits == 8 {
		next = bits.ReverseBytes32(next)
	}
	return c.bits | uint64(next)<<32>>(c.count&63)
}

// skip passes over up to 32 of the bits that peek has returned.
func (in *nrvInput) skip(c nrvCursor, peeked uint64, n uint) nrvCursor {
	loaded := (n - c.count + in.wordBits - 1) & -in.wordBits
	count := c.count + loaded - n
	return nrvCursor{c.at + loaded/8, peeked << (n & 63) &^ (math.MaxUint64 >> (count & 63)), count}
}

// An nrvReader reads one bit at a time. It defines the codes, and reads those that are too long for the tables.
type nrvReader struct {
	*nrvInput
	nrvCursor
}

func (r *nrvReader) bit() uint64 {
	peeked := r.peek(r.nrvCursor)
	r.nrvCursor = r.skip(r.nrvCursor, peeked, 1)
	return peeked >> 63
}

// gamma reads a number of at least 2. Each bit is followed by a flag that marks the last. In the wide form, two bits lie between flags.
func (r *nrvReader) gamma(wide bool) uint64 {
	n := uint64(1)
	for {
		n = 2*n + r.bit()
		if r.bit() == 1 || n > math.MaxUint32 {
			return n
		}
		if wide {
			n = 2*(n-1) + r.bit()
		}
	}
}

// unread stands for a length's first bit where that has not come with the distance.
const unread = 2

// length reads a match's length.
func (r *nrvReader) length(method byte, first uint64) uint64 {
	if first == unread {
		first = r.bit()
	}
	switch {
	case method != nrv2e:
		if short := 2*first + r.bit(); short > 0 {
			return 1 + short
		}
		return 3 + r.gamma(false)
	case first == 1:
		return 2 + r.bit()
	case r.bit() == 1:
		return 4 + r.bit()
	}
	return 4 + r.gamma(false)
}
