package intake

import (
	"encoding/binary"
	"errors"
	"math/bits"
)

// The 7z library allocates whatever a header claims, and running out of memory
// cannot be recovered from. This file walks a header first, and holds each
// count and dictionary size to a limit. The format is in 7-Zip's 7zFormat.txt.

const (
	idEnd           = 0x00
	idHeader        = 0x01
	idMainStreams   = 0x04
	idFiles         = 0x05
	idPackInfo      = 0x06
	idUnpackInfo    = 0x07
	idSubStreams    = 0x08
	idSize          = 0x09
	idCRC           = 0x0a
	idFolder        = 0x0b
	idUnpackSize    = 0x0c
	idStreamCounts  = 0x0d
	idEncodedHeader = 0x17

	maxCoders    = 8
	maxKeyRounds = 24 // as a power of two; 7-Zip writes 19
)

var errHeader = errors.New("its header is malformed")

type headerWalk struct {
	rest      []byte
	expect    func(members uint64) error
	encrypted bool
	err       error // once set, every number reads as zero
}

func checkHeader(header []byte, expect func(members uint64) error) (*headerWalk, error) {
	h := &headerWalk{rest: header, expect: expect}
	h.require(h.next(idHeader))
	if h.next(idMainStreams) {
		h.streams()
	}
	if h.next(idFiles) {
		h.count()
	} else {
		h.require(h.next(idEnd))
	}
	return h, h.err
}

func (h *headerWalk) fail(err error) {
	if h.err == nil && err != nil {
		h.err, h.rest = err, nil
	}
}

func (h *headerWalk) require(ok bool) {
	if !ok {
		h.fail(errHeader)
	}
}

func (h *headerWalk) take(n uint64) (p []byte) {
	if h.require(n <= uint64(len(h.rest))); h.err == nil {
		p, h.rest = h.rest[:n], h.rest[n:]
	}
	return p
}

func (h *headerWalk) byte() byte {
	if p := h.take(1); p != nil {
		return p[0]
	}
	return 0
}

// next takes the byte id if it comes next.
func (h *headerWalk) next(id byte) bool {
	return len(h.rest) > 0 && h.rest[0] == id && h.byte() == id
}

func (h *headerWalk) number() uint64 {
	first := h.byte()
	extra := bits.LeadingZeros8(^first)
	var low [8]byte
	copy(low[:], h.take(uint64(extra)))
	return binary.LittleEndian.Uint64(low[:]) | uint64(first&(0xff>>extra))<<(8*extra)
}

func (h *headerWalk) count() uint64 {
	n := h.number()
	if h.fail(h.expect(n)); h.err != nil {
		return 0
	}
	return n
}

func (h *headerWalk) numbers(n uint64) {
	for ; n > 0 && h.err == nil; n-- {
		h.number()
	}
}

// digests passes over n optional checksums.
func (h *headerWalk) digests(n uint64) {
	if !h.next(idCRC) {
		return
	}
	if h.byte() == 0 {
		present := h.take((n + 7) / 8)
		n = 0
		for _, b := range present {
			n += uint64(bits.OnesCount8(b))
		}
	}
	h.take(4 * n)
}

func (h *headerWalk) streams() {
	if h.next(idPackInfo) {
		h.number()
		n := h.number()
		if h.require(h.next(idSize)); h.err == nil {
			h.numbers(n)
		}
		h.digests(n)
		h.require(h.next(idEnd))
	}
	var folders, outputs, files, withSizes uint64
	if h.next(idUnpackInfo) {
		h.require(h.next(idFolder))
		folders = h.count()
		h.require(h.byte() == 0)
		for i := uint64(0); i < folders && h.err == nil; i++ {
			outputs += h.folder()
		}
		h.require(h.next(idUnpackSize))
		h.numbers(outputs)
		h.digests(folders)
		h.require(h.next(idEnd))
	}
	if h.next(idSubStreams) {
		files = folders
		if h.next(idStreamCounts) {
			files = 0
			for i := uint64(0); i < folders && h.err == nil; i++ {
				n := h.count()
				files, withSizes = files+n, withSizes+max(n, 1)-1
			}
			h.fail(h.expect(files))
		}
		if h.next(idSize) {
			h.numbers(withSizes)
		}
		h.digests(files)
		h.require(h.next(idEnd))
	}
	h.require(h.next(idEnd))
}

// folder walks one chain of coders, and returns the number of its output streams.
func (h *headerWalk) folder() (outputs uint64) {
	coders := h.number()
	h.require(coders >= 1 && coders <= maxCoders)
	var inputs, memory uint64
	for ; coders > 0 && h.err == nil; coders-- {
		flags := h.byte()
		method, in, out := string(h.take(uint64(flags&0x0f))), uint64(1), uint64(1)
		if flags&0x10 != 0 {
			in, out = h.number(), h.number()
		}
		h.require(in >= 1 && in <= maxCoders && out == 1)
		inputs, outputs = inputs+in, outputs+out
		var properties [5]byte
		if flags&0x20 != 0 {
			copy(properties[:], h.take(h.number()))
		}
		switch method {
		case "\x03\x01\x01", "\x03\x04\x01": // LZMA, PPMd
			memory += uint64(binary.LittleEndian.Uint32(properties[1:]))
		case "\x21": // LZMA2
			memory += uint64(2|properties[0]&1) << (min(properties[0], 40)/2 + 11)
		case "\x06\xf1\x07\x01": // AES
			h.encrypted = true
			h.require(properties[0]&0x3f <= maxKeyRounds)
		}
	}
	// The margin is for the two small dictionaries that the x86 filter brings along.
	if memory > maxDictionary+4<<20 {
		h.fail(tooLarge("it asks for a dictionary of %s, and the limit is %s", bytesText(int64(memory)), bytesText(maxDictionary)))
	}
	if h.err != nil {
		return 0
	}
	h.numbers(2 * (outputs - 1))
	if packed := inputs - (outputs - 1); packed > 1 {
		h.numbers(packed)
	}
	return outputs
}
