package intake

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
)

var le = binary.LittleEndian

// A span is a range of a file's bytes.
type span struct{ start, end int64 }

func hasAt(p []byte, offset int, magic string) bool {
	return len(p) >= offset && bytes.HasPrefix(p[offset:], []byte(magic))
}

// section returns the bytes from start to end, as far as data has them.
func section(data *io.SectionReader, start, end int64) *io.SectionReader {
	start = min(max(start, 0), data.Size())
	end = min(max(end, start), data.Size())
	return io.NewSectionReader(data, start, end-start)
}

// from returns the bytes from start on.
func from(data *io.SectionReader, start int64) *io.SectionReader {
	return section(data, start, data.Size())
}

// peek returns up to n bytes at an offset: fewer where they end, or cannot be read.
func peek(data io.ReaderAt, offset int64, n int) []byte {
	p := make([]byte, n)
	n, _ = data.ReadAt(p, offset)
	return p[:n]
}

// readAt returns exactly n bytes at an offset.
func readAt(data io.ReaderAt, offset int64, n int) ([]byte, error) {
	p := make([]byte, n)
	got, err := data.ReadAt(p, offset)
	switch {
	case got == n:
		return p, nil
	case errors.Is(err, io.EOF):
		return nil, io.ErrUnexpectedEOF
	}
	return nil, err
}

// search returns the offset of the first match from start on, or the size of data if there is none.
// index finds a match within a chunk, and each chunk repeats the last overlap bytes of the one before.
func search(data *io.SectionReader, start int64, overlap int, index func([]byte) int) (int64, error) {
	buffer := blockBuffers.Get().(*[blockSize]byte)
	defer blockBuffers.Put(buffer)
	for size := 256 + overlap; start < data.Size(); size = min(4*size, blockSize) {
		chunk := buffer[:min(int64(size), data.Size()-start)]
		if _, err := io.ReadFull(from(data, start), chunk); err != nil {
			return 0, err
		}
		if i := index(chunk); i >= 0 {
			return start + int64(i), nil
		}
		if len(chunk) < size {
			break
		}
		start += int64(size - overlap)
	}
	return data.Size(), nil
}

// find returns the offset of text from start on, or the size of data if it is not there.
func find(data *io.SectionReader, start int64, text string) (int64, error) {
	return search(data, start, len(text)-1, func(p []byte) int { return bytes.Index(p, []byte(text)) })
}

// skipAny returns the offset of the first byte from start on that is not in the set, or the size of data.
func skipAny(data *io.SectionReader, start int64, set string) (int64, error) {
	return search(data, start, 0, func(p []byte) int {
		rest := bytes.TrimLeft(p, set)
		if len(rest) == 0 {
			return -1
		}
		return len(p) - len(rest)
	})
}

// binaryBytes has a bit for each control character that text in no common 8-bit encoding uses.
// Tab to carriage return, the shifts and escape of ISO 2022, and the DOS end of file are text.
const binaryBytes uint32 = 0xffffffff &^ (0x7f<<9 | 1<<0x1a | 1<<0x1b)

func indexBinary(p []byte) int {
	for i, b := range p {
		if b < ' ' && binaryBytes>>b&1 != 0 {
			return i
		}
	}
	return -1
}

// isText reports whether all of data can be read, and is text.
func isText(data *io.SectionReader) bool {
	offset, err := search(data, 0, 0, indexBinary)
	return err == nil && offset == data.Size()
}

// counter counts the bytes that are read through it.
type counter struct {
	io.Reader
	count int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.count += int64(n)
	return n, err
}
