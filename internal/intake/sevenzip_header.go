package intake

import (
	"errors"
	"math/bits"
)

// The 7z library allocates whatever a header claims, and running out of memory
// cannot be recovered from. This file walks a header first, and holds each
// count and dictionary size to a limit. A dictionary that is larger than its data is
// made smaller, in the header itself. The format is in 7-Zip's 7zFormat.txt.

const (
	idEnd               = 0x00
	idHeader            = 0x01
	idArchiveProperties = 0x02
	idMainStreams       = 0x04
	idFiles             = 0x05
	idPackInfo          = 0x06
	idUnpackInfo        = 0x07
	idSubStreams        = 0x08
	idSize              = 0x09
	idCRC               = 0x0a
	idFolder            = 0x0b
	idUnpackSize        = 0x0c
	idStreamCounts      = 0x0d
	idEmptyStream       = 0x0e
	idAnti              = 0x10
	idAttributes        = 0x15
	idEncodedHeader     = 0x17
	idPadding           = 0x19

	methodLZMA      = "\x03\x01\x01"
	methodLZMA2     = "\x21"
	methodPPMd      = "\x03\x04\x01"
	methodDeflate64 = "\x04\x01\x09"
	methodZstd      = "\x04\xf7\x11\x01"
	methodBrotli    = "\x04\xf7\x11\x02"
	methodLZ4       = "\x04\xf7\x11\x04"
	methodAES       = "\x06\xf1\x07\x01"

	// maxSevenZipSize keeps sums of sizes from overflowing.
	maxSevenZipSize = 1 << 44
	maxCoders       = 8
	maxKeyRounds    = 24 // as a power of two; 7-Zip writes 19
)

var errHeader = errors.New("its header is malformed")

type headerWalk struct {
	rest   []byte
	expect func(members uint64) error
	err    error // once set, every number reads as zero

	plain   []byte // the header, less what the library cannot pass over
	files   uint64
	packed  []span // in the file
	folders []sevenZipFolder
	padding [][]byte
}

// A sevenZipFolder is a chain of coders, which unpacks to the data of one or more members.
type sevenZipFolder struct {
	coders    []sevenZipCoder
	last      int // the coder whose output no other takes
	size      int64
	memory    int64
	encrypted bool
}

type sevenZipCoder struct {
	method     string
	properties []byte
}

func checkHeader(header []byte, expect func(members uint64) error) (*headerWalk, error) {
	h := &headerWalk{rest: header, expect: expect}
	h.require(h.next(idHeader))
	h.plain = header
	if h.next(idArchiveProperties) {
		h.properties()
		h.plain = header[max(len(header)-len(h.rest)-1, 0):]
		h.plain[0] = idHeader
	}
	if h.next(idMainStreams) {
		h.streams()
	}
	if h.next(idFiles) {
		h.files = h.count()
		h.properties()
	} else {
		h.require(h.next(idEnd))
	}
	return h, h.err
}

// properties walks a list of properties. One that the library does not know, such as a comment, is turned into padding.
func (h *headerWalk) properties() {
	for h.err == nil && !h.next(idEnd) {
		id := h.take(1)
		data := h.take(h.number())
		if h.err != nil || id[0] >= idEmptyStream && id[0] <= idAttributes && id[0] != idAnti {
			continue
		}
		id[0] = idPadding
		if len(data) >= minContainer {
			h.padding = append(h.padding, data)
			h.fail(h.expect(uint64(len(h.padding))))
		}
	}
}

func (h *headerWalk) size() int64 { return int64(min(h.number(), maxSevenZipSize)) }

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
	return le.Uint64(low[:]) | uint64(first&(0xff>>extra))<<(8*extra)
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
		offset := sevenZipStart + h.size()
		n := h.number()
		h.fail(h.expect(n / maxCoders))
		h.require(h.next(idSize))
		for i := uint64(0); i < n && h.err == nil; i++ {
			end := offset + h.size()
			h.packed = append(h.packed, span{offset, end})
			offset = end
		}
		h.digests(n)
		h.require(h.next(idEnd))
	}
	var folders, files, withSizes uint64
	if h.next(idUnpackInfo) {
		h.require(h.next(idFolder))
		folders = h.count()
		h.require(h.byte() == 0)
		for i := uint64(0); i < folders && h.err == nil; i++ {
			h.folders = append(h.folders, h.folder())
		}
		h.require(h.next(idUnpackSize))
		for i := range h.folders {
			h.folderSizes(&h.folders[i])
		}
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

// folder walks one chain of coders.
func (h *headerWalk) folder() (f sevenZipFolder) {
	count := h.number()
	h.require(count >= 1 && count <= maxCoders)
	var inputs uint64
	for i := uint64(0); i < count && h.err == nil; i++ {
		flags := h.byte()
		coder := sevenZipCoder{method: string(h.take(uint64(flags & 0x0f)))}
		in, out := uint64(1), uint64(1)
		if flags&0x10 != 0 {
			in, out = h.number(), h.number()
		}
		h.require(in >= 1 && in <= maxCoders && out == 1)
		inputs += in
		if flags&0x20 != 0 {
			coder.properties = h.take(h.number())
		}
		h.require(len(coder.properties) < longField)
		f.coders = append(f.coders, coder)
	}
	if h.err != nil {
		return f
	}
	var taken uint // a bit for each coder whose output is another's input
	for range count - 1 {
		h.number()
		taken |= 1 << h.number()
	}
	f.last = bits.TrailingZeros(^taken)
	if packed := inputs - (count - 1); packed > 1 {
		h.numbers(packed)
	}
	return f
}

// folderSizes reads the size of each coder's output, and works out the folder's memory.
func (h *headerWalk) folderSizes(f *sevenZipFolder) {
	for i, coder := range f.coders {
		size := h.size()
		if i == f.last {
			f.size = size
		}
		dictionary := h.dictionary(coder, size)
		h.fail(checkDictionary(dictionary))
		f.memory += dictionary
		f.encrypted = f.encrypted || coder.method == methodAES
	}
	f.coders = nil
}

// dictionary returns the memory that a coder needs for an output of this size.
func (h *headerWalk) dictionary(c sevenZipCoder, size int64) int64 {
	switch {
	case c.method == methodLZMA && len(c.properties) == 5:
		needed := min(int64(le.Uint32(c.properties[1:])), max(size, blockSize))
		le.PutUint32(c.properties[1:], uint32(needed))
		return needed
	case c.method == methodLZMA2 && len(c.properties) == 1:
		return shrinkLZMA2(&c.properties[0], size)
	case c.method == methodPPMd && len(c.properties) >= 5:
		return int64(le.Uint32(c.properties[1:]))
	case c.method == methodLZMA, c.method == methodLZMA2, c.method == methodPPMd:
		h.fail(errHeader)
	case c.method == methodZstd:
		return maxDictionary // the header does not say
	case c.method == methodBrotli, c.method == methodLZ4:
		return 16 << 20 // the most that either allows
	case c.method == methodAES:
		h.require(len(c.properties) > 0 && c.properties[0]&0x3f <= maxKeyRounds)
	}
	return 0
}
