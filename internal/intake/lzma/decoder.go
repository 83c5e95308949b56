// Package lzma decodes LZMA and LZMA2.
//
// It serves 7z, zip, lzip, .lzma files and UPX. ulikunitz/xz takes nearly twice as long, and cannot decode straight into a caller's buffer.
package lzma

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
)

var (
	errDamaged    = errors.New("its LZMA data is damaged")
	errProperties = errors.New("its LZMA properties are out of range")
	errEndMark    = errors.New("its LZMA data ends early")
)

// Properties say which bits choose the probabilities.
type Properties struct {
	// LC is the number of top bits of the previous byte that count for a literal.
	LC uint8
	// LP and PB are the numbers of low bits of the position that count for a literal, and for all else.
	LP, PB uint8
}

// ParseProperties unpacks the byte in which most formats store the properties.
func ParseProperties(b byte) Properties { return Properties{LC: b % 9, LP: b / 9 % 5, PB: b / 45} }

type lengthModel struct {
	notShort, isLong probability
	short, medium    [16][8]probability
	long             [256]probability
}

func (r rangeDecoder) length(m *lengthModel, phase int) (rangeDecoder, int) {
	least, nodes := 2, m.short[phase][:]
	r, notShort := r.isSet(&m.notShort)
	if notShort {
		least, nodes = 10, m.medium[phase][:]
		var isLong bool
		r, isLong = r.normalise().isSet(&m.isLong)
		if isLong {
			least, nodes = 18, m.long[:]
		}
	}
	r, n := r.normalise().tree(nodes)
	return r, least + int(n)
}

type distanceModel struct {
	slots   [4][64]probability
	near    [128]probability
	aligned [16]probability
}

// distance returns a match's distance, less one.
func (r rangeDecoder) distance(m *distanceModel, length int) (rangeDecoder, uint32) {
	r, slot := r.tree(m.slots[min(length-2, 3)][:])
	if slot < 4 {
		return r, slot
	}
	bits := slot>>1 - 1
	base := (2 | slot&1) << bits
	if slot < 14 {
		r, low := r.reverseTree(m.near[base-slot:], bits)
		return r, base + low
	}
	r, middle := r.plain(bits - 4)
	r, low := r.reverseTree(m.aligned[:], 4)
	return r, base + middle<<4 + low
}

// The state sums up the last few symbols. From firstMatchState on, the last was no literal.
const states, firstMatchState = 12, 7

var (
	afterLiteral    = [states]uint8{0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 4, 5}
	afterMatch      = [states]uint8{7, 7, 7, 7, 7, 7, 7, 10, 10, 10, 10, 10}
	afterRepeat     = [states]uint8{8, 8, 8, 8, 8, 8, 8, 11, 11, 11, 11, 11}
	afterByteRepeat = [states]uint8{9, 9, 9, 9, 9, 9, 9, 11, 11, 11, 11, 11}
)

// A model is what the decoder has learnt, apart from the literals. Its zero value is the start.
type model struct {
	state  uint8
	recent [4]uint32 // distances, less one

	isMatch, isLongRepeat     [states][16]probability
	isRepeat, notLast         [states]probability
	isOlder                   [2][states]probability // than the second distance, and than the third
	matchLength, repeatLength lengthModel
	distances                 distanceModel
}

// match reads a match, puts its distance first among the recent ones, and returns its length.
func (r rangeDecoder) match(m *model, phase int) (rangeDecoder, int) {
	state := m.state
	r, isRepeat := r.isSet(&m.isRepeat[state])
	if !isRepeat {
		r, length := r.normalise().length(&m.matchLength, phase)
		r, distance := r.distance(&m.distances, length)
		m.recent[0], m.recent[1], m.recent[2], m.recent[3] = distance, m.recent[0], m.recent[1], m.recent[2]
		m.state = afterMatch[state]
		return r, length
	}
	r, isOlder := r.normalise().isSet(&m.notLast[state])
	if !isOlder {
		var isLong bool
		r, isLong = r.normalise().isSet(&m.isLongRepeat[state][phase])
		if !isLong {
			m.state = afterByteRepeat[state]
			return r.normalise(), 1
		}
	}
	for i := 1; isOlder; i++ {
		m.recent[0], m.recent[i] = m.recent[i], m.recent[0]
		if i == len(m.recent)-1 {
			break
		}
		r, isOlder = r.normalise().isSet(&m.isOlder[i-1][state])
	}
	m.state = afterRepeat[state]
	return r.normalise().length(&m.repeatLength, phase)
}

// A decoder decodes a source into a window.
type decoder struct {
	source *bufio.Reader
	// packed is how many more bytes of the source belong to the stream, at most.
	packed int64
	input  [inputSize]byte
	bits   rangeDecoder

	Properties
	model
	literals []literalModel

	window
	// pending is what is left to copy of the last match.
	pending int
}

// reset makes the decoder forget what it has learnt, but not the window.
func (d *decoder) reset(p Properties) error {
	if p.LC > 8 || p.LP > 4 || p.PB > 4 {
		return errProperties
	}
	d.Properties = p
	d.model = model{}
	d.literals = append(d.literals[:0], make([]literalModel, 1<<(p.LC+p.LP))...)
	return nil
}

// begin reads the start of a range coder's output, which is of at most packed bytes.
func (d *decoder) begin(packed int64) error {
	start := d.input[:5]
	if err := readFull(d.source, start); err != nil {
		return err
	}
	d.packed = packed - int64(len(start))
	if start[0] != 0 || d.packed < 0 {
		return errDamaged
	}
	d.bits = rangeDecoder{input: &d.input, width: math.MaxUint32, code: binary.BigEndian.Uint32(start[1:])}
	return nil
}

// advance decodes some of the source, and stops at the latest where the window is filled up to end.
// It takes no more from the source than it has used.
func (d *decoder) advance(end int) error {
	const longestSymbol = 20 // bytes of input
	wanted := min(max(d.source.Buffered(), longestSymbol), inputSize)
	input, readErr := d.source.Peek(int(min(int64(wanted), d.packed)))
	copy(d.input[:], input)
	lastStart := len(input) - longestSymbol
	if lastStart < 0 { // this is all that there is
		lastStart = len(input)
	}
	before := d.at
	d.bits.at = 0
	err := d.decode(end, uint(lastStart))
	used := int(d.bits.at)
	if used > len(input) {
		d.at = before // some of it was decoded from bytes that do not exist
		if readErr == nil {
			return errDamaged
		}
		return unexpected(readErr)
	}
	_, _ = d.source.Discard(used) // they are in its buffer
	d.packed -= int64(used)
	return err
}

// decode fills the window up to end, with symbols that start no later in the input than lastStart.
func (d *decoder) decode(end int, lastStart uint) (err error) {
	d.pending = d.repeat(int(d.recent[0])+1, d.pending, end)
	r := d.bits
	phaseMask := 1<<d.PB - 1
	contextMask := 0x100<<d.LP - 0x100>>d.LC
	for d.at < end && r.at <= lastStart {
		phase := d.at & phaseMask & 15
		var isMatch bool
		r, isMatch = r.isSet(&d.isMatch[d.state][phase])
		r = r.normalise()
		if !isMatch {
			context := (d.at<<8 | int(d.back(1))) & contextMask << (d.LC & 15) >> 8
			var literal uint32
			if d.state < firstMatchState {
				r, literal = r.tree(d.literals[context][:0x100])
			} else {
				r, literal = r.literalAfterMatch(&d.literals[context], uint32(d.back(int(d.recent[0])+1)))
			}
			d.data[d.at] = byte(literal)
			d.at++
			d.state = afterLiteral[d.state]
			continue
		}
		var length int
		r, length = r.match(&d.model, phase)
		if int64(d.recent[0]) >= int64(max(d.at, d.reach)) {
			err = errDamaged
			if d.recent[0] == math.MaxUint32 && r.code == 0 {
				err = errEndMark
			}
			break
		}
		d.pending = d.repeat(int(d.recent[0])+1, length, end)
	}
	d.bits = r
	return err
}

func readFull(r io.Reader, p []byte) error {
	_, err := io.ReadFull(r, p)
	return unexpected(err)
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
