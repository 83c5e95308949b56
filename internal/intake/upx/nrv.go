package upx

import (
	"math"
	"math/bits"
	"sync"

	"github.com/malkin-project/malkin/internal/intake/lzma"
)

// The NRV methods are LZ77 with no entropy coding. No processor can predict their bits, so whole codes are looked up in tables.

const (
	// A distance's code is looked up in two halves of halfBits. Flags come every two or three bits, so both halves have them in the same places.
	halfBits = 12
	// lengthBits is how many bits of a length's code are looked up.
	lengthBits = 8
)

// nrvTables describe a method.
type nrvTables struct {
	method byte
	// far is the distance beyond which a match is one byte longer than it says.
	far uint64

	// flags marks the flags in the first bits of a distance's code.
	flags uint64
	// least is the number that a distance's code stands for, by the place of its last flag, if its other bits are 0.
	least [2 * halfBits]uint32
	// digits holds the bits of half a code without its flags, and halfDigits is how many those are.
	digits     [1 << halfBits]uint8
	halfDigits uint

	// lengths go by the first bit, and by the code's other bits. A code that is too long has the largest size.
	lengths [unread + 1][1 << lengthBits]struct{ length, size uint8 }
}

var nrvMethods = sync.OnceValue(func() map[byte]*nrvTables {
	return map[byte]*nrvTables{nrv2b: newNRVTables(nrv2b, 2, 0xd00), nrv2d: newNRVTables(nrv2d, 3, 0x500), nrv2e: newNRVTables(nrv2e, 3, 0x500)}
})

// newNRVTables describes a method that has a flag in every period bits of a distance.
func newNRVTables(method byte, period int, far uint64) *nrvTables {
	t := &nrvTables{method: method, far: far, halfDigits: uint(halfBits - halfBits/period)}
	const given = 32
	reader := func(code uint64) nrvReader {
		return nrvReader{&nrvInput{wordBits: given}, nrvCursor{bits: code | 1<<(64-given), count: given}}
	}
	for place := 1; place < 2*halfBits; place += period {
		flag := uint64(1) << (63 - place)
		t.flags |= flag
		r := reader(flag)
		t.least[place] = uint32(r.gamma(method != nrv2b))
	}
	for code := range t.digits {
		for i := halfBits - 1; i > 0; i-- {
			if i%period != 0 {
				t.digits[code] = 2*t.digits[code] + uint8(code>>i&1)
			}
		}
	}
	for first := range t.lengths {
		for code := range t.lengths[first] {
			entry := &t.lengths[first][code]
			r := reader(uint64(code) << (64 - lengthBits))
			entry.length = uint8(r.length(method, uint64(first)))
			entry.size = uint8(given - r.count)
			if r.at > 0 || entry.size > lengthBits {
				entry.size = math.MaxUint8
			}
		}
	}
	return t
}

// decodeNRV writes to out until the stream's end mark.
func decodeNRV(t *nrvTables, out []byte, in *nrvInput) (int, error) {
	const sameDistance, endOfStream = 2, math.MaxUint32
	var c nrvCursor
	at := 0
	distance := uint64(1)
	for {
		// Each flag of 1 stands for a literal.
		n := uint(bits.LeadingZeros64(^c.bits))
		const longestRun = 32
		switch {
		case len(out)-at >= longestRun && c.at+longestRun <= uint(len(in.data)):
			*(*[longestRun]byte)(out[at:]) = [longestRun]byte(in.data[c.at:]) // what it writes past the run is written again
		case c.at+n > uint(len(in.data)) || copy(out[at:], in.data[c.at:c.at+n]) < int(n):
			return at, errDamaged
		}
		at += int(n)
		c = nrvCursor{c.at + n, c.bits << (n & 63), c.count - n}
		if c.count == 0 {
			c = nrvCursor{c.at + in.wordBits/8, in.peek(c) &^ (math.MaxUint64 >> (in.wordBits & 63)), in.wordBits}
			continue
		}
		c.bits <<= 1
		c.count--

		// The top of the distance.
		var high uint64
		peeked := in.peek(c)
		if last := uint(bits.LeadingZeros64(peeked & t.flags)); last < 2*halfBits {
			code := peeked >> (63 - last)
			high = uint64(t.least[last]) + uint64(t.digits[code%(1<<halfBits)]) + uint64(t.digits[code>>halfBits%(1<<halfBits)])<<(t.halfDigits&63)
			c = in.skip(c, peeked, last+1)
		} else {
			r := nrvReader{in, c}
			high = r.gamma(t.method != nrv2b)
			c = r.nrvCursor
		}

		// The low byte of the distance, and the first bit of the length.
		first := uint64(unread)
		if high != sameDistance {
			if c.at >= uint(len(in.data)) {
				return at, errDamaged
			}
			code := (high-3)<<8 | uint64(in.data[c.at])
			c.at++
			if code == endOfStream {
				return at, nil
			}
			distance = code + 1
			if t.method != nrv2b { // that bit travels with the distance
				distance = code>>1 + 1
				first = ^code & 1
			}
		}

		entry := t.lengths[first][c.bits>>(64-lengthBits)]
		length := uint64(entry.length)
		if size := uint(entry.size); size <= c.count {
			c = nrvCursor{c.at, c.bits << (size & 63), c.count - size}
		} else {
			r := nrvReader{in, c}
			length = r.length(t.method, first)
			c = r.nrvCursor
		}
		if distance > t.far {
			length++
		}
		if distance > uint64(at) || length > uint64(len(out)-at) {
			return at, errDamaged
		}
		lzma.Repeat(out, at, int(distance), int(length))
		at += int(length)
	}
}
