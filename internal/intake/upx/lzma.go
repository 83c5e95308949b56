package upx

import "encoding/binary"

// UPX's LZMA has two bytes of properties, and no size or end mark. The output is the dictionary,
// which makes this decoder faster than a streaming one, and lets it return what it had when the stream's size is not known.

// A probability is the chance, out of 2048, that a bit is 0. It is stored less a half, so that the zero value is even.
type probability int16

type rangeDecoder struct {
	in          []byte
	at          int
	width, code uint32
}

func (d *rangeDecoder) normalise() {
	if d.width < 1<<24 {
		d.width <<= 8
		d.code <<= 8
		if d.at < len(d.in) {
			d.code |= uint32(d.in[d.at])
		}
		d.at++
	}
}

func (d *rangeDecoder) bit(p *probability) uint32 {
	d.normalise()
	chance := uint32(*p + 1024)
	bound := d.width >> 11 * chance
	if d.code < bound {
		d.width = bound
		*p += probability((2048 - chance) >> 5)
		return 0
	}
	d.width -= bound
	d.code -= bound
	*p -= probability(chance >> 5)
	return 1
}

// tree reads a number below len(nodes), from its top bit down. node is 1, or holds the bits that have been read.
// Most of the time goes here, on bits that no processor can predict, so it uses masks where bit branches.
func (d *rangeDecoder) tree(nodes []probability, node uint32) uint32 {
	for node < uint32(len(nodes)) {
		d.normalise()
		chance := uint32(nodes[node] + 1024)
		bound := d.width >> 11 * chance
		zero := uint32((int64(d.code) - int64(bound)) >> 63) // all ones if the bit is 0
		d.width = bound&zero | (d.width-bound)&^zero
		d.code -= bound &^ zero
		nodes[node] += probability((2048-chance)>>5&zero - chance>>5&^zero)
		node = 2*node + 1 + zero
	}
	return node - uint32(len(nodes))
}

// reverseTree reads a number from its lowest bit up.
func (d *rangeDecoder) reverseTree(nodes []probability, bits uint32) (n uint32) {
	node := uint32(1)
	for i := range bits {
		bit := d.bit(&nodes[node])
		node = 2*node + bit
		n |= bit << i
	}
	return n
}

// plain reads bits whose chances are even.
func (d *rangeDecoder) plain(bits uint32) (n uint32) {
	for range bits {
		d.normalise()
		d.width >>= 1
		zero := uint32((int64(d.code) - int64(d.width)) >> 63)
		d.code -= d.width &^ zero
		n = 2*n + 1 + zero
	}
	return n
}

type literalModel [0x300]probability

// literalAfterMatch reads a byte, for as long as its bits agree, by the byte that would have continued the match.
func (d *rangeDecoder) literalAfterMatch(m *literalModel, expected uint32) byte {
	node := uint32(1)
	for node < 0x100 {
		expectedBit := expected >> 7 & 1
		expected <<= 1
		bit := d.bit(&m[(1+expectedBit)<<8+node])
		node = 2*node + bit
		if bit != expectedBit {
			break
		}
	}
	return byte(d.tree(m[:0x100], node))
}

type lengthModel struct {
	notShort, isLong probability
	short, medium    [16][8]probability
	long             [256]probability
}

func (d *rangeDecoder) length(m *lengthModel, phase int) int {
	switch {
	case d.bit(&m.notShort) == 0:
		return 2 + int(d.tree(m.short[phase][:], 1))
	case d.bit(&m.isLong) == 0:
		return 10 + int(d.tree(m.medium[phase][:], 1))
	}
	return 18 + int(d.tree(m.long[:], 1))
}

type distanceModel struct {
	slots   [4][64]probability
	near    [128]probability
	aligned [16]probability
}

// distance returns a match's distance, less one.
func (d *rangeDecoder) distance(m *distanceModel, length int) uint32 {
	slot := d.tree(m.slots[min(length-2, 3)][:], 1)
	if slot < 4 {
		return slot
	}
	bits := slot>>1 - 1
	base := (2 | slot&1) << bits
	if slot < 14 {
		return base + d.reverseTree(m.near[base-slot:], bits)
	}
	base += d.plain(bits-4) << 4
	return base + d.reverseTree(m.aligned[:], 4)
}

// The state sums up the last few symbols. From firstMatchState on, the last was no literal.
const states, firstMatchState = 12, 7

var (
	afterLiteral    = [states]int{0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 4, 5}
	afterMatch      = [states]int{7, 7, 7, 7, 7, 7, 7, 10, 10, 10, 10, 10}
	afterRepeat     = [states]int{8, 8, 8, 8, 8, 8, 8, 11, 11, 11, 11, 11}
	afterByteRepeat = [states]int{9, 9, 9, 9, 9, 9, 9, 11, 11, 11, 11, 11}
)

type lzmaModel struct {
	isMatch, isLongRepeat                  [states][16]probability
	isRepeat, notLast, notSecond, isFourth [states]probability
	matchLength, repeatLength              lengthModel
	distances                              distanceModel
}

// decodeLZMA fills out.
func decodeLZMA(out, in []byte) (int, error) {
	const headerSize = 7
	if len(in) < headerSize {
		return 0, errDamaged
	}
	pb, lp, lc := in[0]&7, in[1]>>4, in[1]&15
	if pb > 4 || lp > 4 || lc > 8 || in[2] != 0 {
		return 0, errDamaged
	}
	d := &rangeDecoder{in: in, at: headerSize, width: 1<<32 - 1, code: binary.BigEndian.Uint32(in[3:])}
	literals := make([]literalModel, 1<<(lc+lp))
	var m lzmaModel
	var recent [4]uint32 // distances, less one
	var state, at int
	for at < len(out) {
		if d.at > len(in) {
			return at, errDamaged
		}
		phase := at & (1<<pb - 1)
		if d.bit(&m.isMatch[state][phase]) == 0 {
			context := at & (1<<lp - 1) << lc
			if at > 0 {
				context += int(out[at-1]) >> (8 - lc)
			}
			if state < firstMatchState {
				out[at] = byte(d.tree(literals[context][:0x100], 1))
			} else {
				out[at] = d.literalAfterMatch(&literals[context], uint32(out[at-int(recent[0])-1]))
			}
			at++
			state = afterLiteral[state]
			continue
		}

		var length int
		switch {
		case d.bit(&m.isRepeat[state]) == 0:
			length = d.length(&m.matchLength, phase)
			recent = [4]uint32{d.distance(&m.distances, length), recent[0], recent[1], recent[2]}
			state = afterMatch[state]
		case d.bit(&m.notLast[state]) == 1:
			switch {
			case d.bit(&m.notSecond[state]) == 0:
				recent = [4]uint32{recent[1], recent[0], recent[2], recent[3]}
			case d.bit(&m.isFourth[state]) == 0:
				recent = [4]uint32{recent[2], recent[0], recent[1], recent[3]}
			default:
				recent = [4]uint32{recent[3], recent[0], recent[1], recent[2]}
			}
			length = d.length(&m.repeatLength, phase)
			state = afterRepeat[state]
		case d.bit(&m.isLongRepeat[state][phase]) == 1:
			length = d.length(&m.repeatLength, phase)
			state = afterRepeat[state]
		default:
			length = 1
			state = afterByteRepeat[state]
		}
		if uint64(recent[0]) >= uint64(at) || length > len(out)-at {
			return at, errDamaged
		}
		repeat(out, at, int(recent[0])+1, length)
		at += length
	}
	return at, nil
}
