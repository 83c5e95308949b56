package cab

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/flate"
)

// A Folder reads as its content. Reading it to its end fails if any block was damaged.
type Folder struct {
	Files []File
	// Blocks is the blocks that have been read so far.
	Blocks Range
	// Unused counts the bytes in them that are not part of the content.
	Unused int64

	cabinet    *Cabinet
	method     uint16
	blocksLeft int
	decode     decoder
	pending    []byte
	damage     error
	err        error
}

// A decoder fills out from a block, and returns how many of the block's bytes it had no use for.
type decoder func(out, block []byte) (unused int, err error)

// blockSize is the most content that a block has.
const blockSize = 32 << 10

func (f *Folder) Read(p []byte) (int, error) {
	for len(f.pending) == 0 && f.err == nil {
		f.pending, f.err = f.nextBlock()
	}
	if f.err != nil {
		f.decode = nil // frees its window
		return 0, f.err
	}
	n := copy(p, f.pending)
	f.pending = f.pending[n:]
	return n, nil
}

func (f *Folder) nextBlock() (content []byte, err error) {
	if f.blocksLeft == 0 {
		if f.damage != nil {
			return nil, f.damage
		}
		return nil, io.EOF
	}
	f.blocksLeft--
	if f.decode == nil {
		f.decode, err = newDecoder(f.method)
		if err != nil {
			return nil, err
		}
	}
	const headerSize = 8
	header, err := f.take(headerSize + f.cabinet.blockReserve)
	if err != nil {
		return nil, err
	}
	block, err := f.take(int64(le.Uint16(header[4:])))
	if err != nil {
		return nil, err
	}
	size := int(le.Uint16(header[6:]))
	if size == 0 {
		return nil, errors.New("it goes on in another cabinet")
	}
	if sum := le.Uint32(header); sum != 0 && sum != checksum(block)^checksum(header[4:headerSize]) && sum != checksum(block)^checksum(header[4:]) {
		f.damage = errors.New("a block's checksum is wrong")
	}
	content = make([]byte, size)
	unused, err := f.decode(content, block)
	f.Unused += int64(unused + len(bytes.Trim(header[headerSize:], "\x00")))
	return content, err
}

// take reads the next bytes of the folder's blocks.
func (f *Folder) take(size int64) ([]byte, error) {
	p := make([]byte, size)
	if n, _ := f.cabinet.data.ReadAt(p, f.Blocks.End); n < len(p) {
		return nil, io.ErrUnexpectedEOF
	}
	f.cabinet.unread -= size
	if f.cabinet.unread < 0 {
		return nil, errors.New("its folders overlap")
	}
	f.Blocks.End += size
	return p, nil
}

func checksum(p []byte) (sum uint32) {
	for ; len(p) >= 4; p = p[4:] {
		sum ^= le.Uint32(p)
	}
	var tail uint32
	for _, b := range p {
		tail = tail<<8 | uint32(b)
	}
	return sum ^ tail
}

func newDecoder(method uint16) (decoder, error) {
	const stored, mszip, quantum, lzx = 0, 1, 2, 3
	switch method & 0xf {
	case stored:
		return copyBlock, nil
	case mszip:
		return newMSZIP(), nil
	case quantum:
		return nil, UnsupportedError("Quantum")
	case lzx:
		return newLZX(int(method >> 8 & 0x1f))
	}
	return nil, UnsupportedError(fmt.Sprint("method ", method&0xf))
}

// An UnsupportedError names a method of compression that this package cannot undo.
type UnsupportedError string

func (e UnsupportedError) Error() string {
	return "it is a cab container compressed with " + string(e)
}

func copyBlock(out, block []byte) (int, error) {
	if len(block) < len(out) {
		return 0, io.ErrUnexpectedEOF
	}
	return len(block) - copy(out, block), nil
}

// newMSZIP decodes blocks that are each a deflate stream, which may refer to the blocks before it.
func newMSZIP() decoder {
	var history []byte
	inflater := flate.NewReader(nil)
	return func(out, block []byte) (int, error) {
		stream, ok := bytes.CutPrefix(block, []byte("CK"))
		if !ok {
			return 0, errors.New("a block lacks the mark of MSZIP")
		}
		in := bytes.NewReader(stream)
		if err := inflater.(flate.Resetter).Reset(in, history); err != nil {
			return 0, err
		}
		if _, err := io.ReadFull(inflater, out); err != nil {
			return 0, errors.New("a block cannot be decompressed")
		}
		if n, _ := inflater.Read(make([]byte, 1)); n > 0 {
			return 0, errors.New("a block holds more than it states")
		}
		history = append(history, out...)
		history = history[:copy(history, history[max(len(history)-blockSize, 0):])]
		return len(bytes.TrimRight(stream[len(stream)-in.Len():], "\x00")), nil
	}
}
