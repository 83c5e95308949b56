package cab

// A bitReader reads little-endian 16-bit words, each from its highest bit. Past the end it reads zeros, and has failed.
type bitReader struct {
	data    []byte
	next    int    // the offset of the first byte that is not in the buffer
	buffer  uint64 // its lowest count bits are unread
	count   int
	invalid bool
}

func (r *bitReader) peek(width int) int {
	for r.count < width {
		r.buffer <<= 16
		if r.next+2 <= len(r.data) {
			r.buffer |= uint64(le.Uint16(r.data[r.next:]))
		}
		r.next += 2
		r.count += 16
	}
	return int(r.buffer >> (r.count - width) & (1<<width - 1))
}

func (r *bitReader) read(width int) int {
	value := r.peek(width)
	r.count -= width
	return value
}

// align skips 1 to 16 bits, to the start of a word.
func (r *bitReader) align() {
	r.read(1)
	r.next -= r.count / 16 * 2
	r.count = 0
}

// bytes reads whole bytes, after align.
func (r *bitReader) bytes(n int) []byte {
	r.next += n
	if r.next > len(r.data) {
		return make([]byte, n)
	}
	return r.data[r.next-n : r.next]
}

func (r *bitReader) bytesLeft() int { return len(r.data) - r.next + r.count/16*2 }

func (r *bitReader) failed() bool { return r.invalid || r.bytesLeft() < 0 }

const maxCodeLength = 16

// A huffman is a canonical code: how many codes have each length, and the symbols in the order of their codes.
type huffman struct {
	counts  [maxCodeLength + 1]int
	symbols []uint16
}

func newHuffman(lengths []byte) (h huffman) {
	for _, length := range lengths {
		h.counts[length]++
	}
	var next [maxCodeLength + 2]int
	for length := 1; length <= maxCodeLength; length++ {
		next[length+1] = next[length] + h.counts[length]
	}
	h.symbols = make([]uint16, next[maxCodeLength+1])
	for symbol, length := range lengths {
		if length > 0 {
			h.symbols[next[length]] = uint16(symbol)
			next[length]++
		}
	}
	return h
}

func (r *bitReader) symbol(h *huffman) int {
	bits := r.peek(maxCodeLength)
	var firstCode, firstIndex int
	for length := 1; length <= maxCodeLength; length++ {
		if rank := bits>>(maxCodeLength-length) - firstCode; rank < h.counts[length] {
			r.count -= length
			return int(h.symbols[firstIndex+rank])
		}
		firstIndex += h.counts[length]
		firstCode = (firstCode + h.counts[length]) << 1
	}
	r.invalid = true
	return 0
}
