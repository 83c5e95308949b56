// Package upx recovers the PE and ELF programs that UPX has packed, for reading and not for running.
//
// It goes by a file's structure, as the packed program's own loader does. Marks, section names
// and checksums are often changed to make "upx -d" refuse a file, so none of them has to be right.
package upx

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/malkin-project/malkin/internal/intake/lzma"
)

const mark = "UPX!"

var le = binary.LittleEndian

var (
	errDamaged   = errors.New("its compressed data is damaged or altered")
	errCutShort  = errors.New("it is cut short")
	errNotPacked = errors.New("it is not packed with UPX")
)

// A Program is the content of a packed file, followed by whatever was appended to that file.
type Program struct {
	io.Reader
	Size int64
	// Incomplete says why a part of the program could not be restored.
	Incomplete error
}

// A Reserve function is told how much memory unpacking takes in all, before that is allocated. Its error ends the unpacking.
type Reserve func(size int64) error

// IsPacked reports whether a file is packed with UPX. For an ordinary program, it reads no more than start, the file's first bytes.
func IsPacked(start []byte, data *io.SectionReader) bool {
	return findPE(start, data) != nil || findELF(start, data) != nil
}

// Unpack returns the content of a file for which [IsPacked] holds.
func Unpack(start []byte, data *io.SectionReader, reserve Reserve) (*Program, error) {
	if packed := findPE(start, data); packed != nil {
		return packed.unpack(reserve)
	}
	if packed := findELF(start, data); packed != nil {
		return packed.unpack(reserve)
	}
	return nil, errNotPacked
}

// The compression methods that UPX uses for PE and ELF files.
const (
	nrv2b      = 2
	nrv2d      = 5
	nrv2e      = 8
	lzmaMethod = 14
	// bytewise is added to an NRV method whose flags come in bytes, as on ARM.
	bytewise = 1
)

var methods = []byte{nrv2b, nrv2d, nrv2e, lzmaMethod, nrv2b + bytewise, nrv2d + bytewise, nrv2e + bytewise}

// decompress writes a stream's content to out, and returns how much it wrote, even if it fails.
func decompress(method byte, out, in []byte) (int, error) {
	switch method {
	case nrv2b, nrv2d, nrv2e:
		return decodeNRV(nrvMethods()[method], out, newNRVInput(in, 32))
	case nrv2b + bytewise, nrv2d + bytewise, nrv2e + bytewise:
		return decodeNRV(nrvMethods()[method-bytewise], out, newNRVInput(in, 8))
	case lzmaMethod:
		return decodeLZMA(out, in)
	}
	return 0, fmt.Errorf("its compression method, number %d, is not supported", method)
}

// decodeLZMA fills out. UPX's LZMA has two bytes of properties, and no size or end mark.
func decodeLZMA(out, in []byte) (int, error) {
	if len(in) < 2 {
		return 0, errDamaged
	}
	n, err := lzma.Decode(out, in[2:], lzma.Properties{LC: in[1] & 15, LP: in[1] >> 4, PB: in[0] & 7})
	if err != nil {
		return n, errDamaged
	}
	return n, nil
}

// A buffer is a part of a file. Reading past its ends gives zeros, and writing there does nothing.
type buffer []byte

// slice returns as many as there are of n bytes at an offset.
func (b buffer) slice(at, n int64) buffer {
	if at < 0 || at > int64(len(b)) || n < 0 {
		return nil
	}
	return b[at : at+min(n, int64(len(b))-at)]
}

func (b buffer) from(at int64) buffer { return b.slice(at, int64(len(b))) }

// number returns the little-endian number of size bytes at an offset.
func (b buffer) number(at, size int64) int64 {
	if at >= 0 && at <= int64(len(b))-8 {
		return int64(le.Uint64(b[at:]) & (1<<uint(8*size) - 1))
	}
	var field [8]byte
	copy(field[:], b.slice(at, size))
	return int64(le.Uint64(field[:]))
}

func (b buffer) u8(at int64) int64  { return b.number(at, 1) }
func (b buffer) u16(at int64) int64 { return b.number(at, 2) }
func (b buffer) u32(at int64) int64 { return b.number(at, 4) }

func (b buffer) setNumber(at, size, value int64) {
	var field [8]byte
	le.PutUint64(field[:], uint64(value))
	copy(b.slice(at, size), field[:])
}

// text returns the string at an offset, with the zero that ends it. It is nil if there is none.
func (b buffer) text(at int64) buffer {
	const maxLength = 4096
	window := b.slice(at, maxLength)
	end := bytes.IndexByte(window, 0)
	if end < 0 {
		return nil
	}
	return window[:end+1]
}

// read returns as many as can be read of n bytes at an offset.
func read(data *io.SectionReader, at, n int64) buffer {
	if at < 0 || at >= data.Size() {
		return nil
	}
	p := make([]byte, min(n, data.Size()-at))
	got, _ := data.ReadAt(p, at) // the callers notice what is missing
	return p[:got]
}

// add appends bytes to the program.
func (p *Program) add(parts ...*io.SectionReader) {
	var readers []io.Reader
	if p.Reader != nil {
		readers = append(readers, p.Reader)
	}
	for _, part := range parts {
		readers = append(readers, part)
		p.Size += part.Size()
	}
	p.Reader = io.MultiReader(readers...)
}

func (b buffer) reader() *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(b), 0, int64(len(b)))
}

// rest returns a file's bytes from an offset on.
func rest(data *io.SectionReader, at int64) *io.SectionReader {
	return io.NewSectionReader(data, at, max(data.Size()-at, 0))
}

type zeroFile struct{}

func (zeroFile) ReadAt(p []byte, _ int64) (int, error) {
	clear(p)
	return len(p), nil
}

func zeros(n int64) *io.SectionReader { return io.NewSectionReader(zeroFile{}, 0, max(n, 0)) }
