package lzma

// A probability is the chance, out of 2048, that a bit is 0. It is stored less a half, so that the zero value is even.
type probability int16

const (
	half = 1024
	// inputSize is how much compressed data the range decoder is shown at a time.
	inputSize = 4096
)

// A rangeDecoder turns compressed bytes into bits. Its methods take and return it by value, which keeps it in registers.
// They do not check for the end of the input: the caller looks at how far at has come.
type rangeDecoder struct {
	input       *[inputSize]byte
	at          uint
	width, code uint32
}

// normalise must follow each bit.
func (r rangeDecoder) normalise() rangeDecoder {
	if r.width < 1<<24 {
		r.width <<= 8
		r.code = r.code<<8 | uint32(r.input[r.at%inputSize])
		r.at++
	}
	return r
}

// isSet reads a bit on which the caller branches.
func (r rangeDecoder) isSet(p *probability) (rangeDecoder, bool) {
	bound := r.width >> 11 * uint32(*p+half)
	if r.code < bound {
		r.width = bound
		*p += (half - *p) >> 5
		return r, false
	}
	r.width -= bound
	r.code -= bound
	*p -= (half + *p) >> 5
	return r, true
}

// split reads a bit of a number, and returns all ones if it is 0. No processor can predict such bits,
// so this is written for the compiler to use conditional moves.
func (r rangeDecoder) split(p probability) (_ rangeDecoder, isZero uint32) {
	bound := r.width >> 11 * uint32(p+half)
	code := uint64(r.code) - uint64(bound)
	r.width -= bound
	if r.code < bound {
		r.width = bound
	} else {
		r.code = uint32(code)
	}
	return r, uint32(code >> 32)
}

// after returns the probability as it is after a bit from split: a 32nd of the way towards that bit.
func (p probability) after(isZero uint32) probability {
	const lowest = 31 - half // so that the shift rounds towards the old value
	return p + (lowest+probability(isZero)&(half-lowest)-p)>>5
}

// tree reads a number of some bits, from its top bit down.
func (r rangeDecoder) tree(nodes []probability) (rangeDecoder, uint32) {
	node := uint32(1)
	p := nodes[1]
	for int(2*node+1) < len(nodes) {
		// Both children are loaded before the bit is known, so that the next bit does not wait for memory.
		left, right := nodes[2*node], nodes[2*node+1]
		var isZero uint32
		r, isZero = r.split(p)
		r = r.normalise()
		nodes[node] = p.after(isZero)
		node = 2*node + 1 + isZero
		p = right ^ (left^right)&probability(isZero)
	}
	r, isZero := r.split(p)
	nodes[node] = p.after(isZero)
	return r.normalise(), 2*node + 1 + isZero - uint32(len(nodes))
}

// reverseTree reads a number from its lowest bit up.
func (r rangeDecoder) reverseTree(nodes []probability, bits uint32) (_ rangeDecoder, n uint32) {
	node := uint32(1)
	for weight := uint32(1); weight < 1<<bits; weight *= 2 {
		p := nodes[node]
		var isZero uint32
		r, isZero = r.split(p)
		r = r.normalise()
		nodes[node] = p.after(isZero)
		node = 2*node + 1 + isZero
		n |= weight &^ isZero
	}
	return r, n
}

// plain reads bits whose chances are even.
func (r rangeDecoder) plain(bits uint32) (_ rangeDecoder, n uint32) {
	for range bits {
		r.width >>= 1
		isZero := uint32((uint64(r.code) - uint64(r.width)) >> 32)
		r.code -= r.width &^ isZero
		r = r.normalise()
		n = 2*n + 1 + isZero
	}
	return r, n
}

// A literalModel has three trees: the plain one, and one each for where a 0 or a 1 is expected.
type literalModel [0x300]probability

// literalAfterMatch reads a byte, for as long as its bits agree, by the byte that would have continued the match.
func (r rangeDecoder) literalAfterMatch(m *literalModel, expected uint32) (rangeDecoder, uint32) {
	node := uint32(1)
	agrees := uint32(0x100) // and 0 from the first bit that differs
	for node < 0x100 {
		expected <<= 1
		expectedBit := expected & agrees
		p := &m[agrees+expectedBit+node]
		var isZero uint32
		r, isZero = r.split(*p)
		r = r.normalise()
		*p = p.after(isZero)
		node = 2*node + 1 + isZero
		agrees &= expectedBit ^ isZero
	}
	return r, node - 0x100
}
