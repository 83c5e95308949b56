// Package cab reads Microsoft cabinets. The format is MS-CAB.
package cab

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// Magic is what a cabinet starts with.
const Magic = "MSCF\x00\x00\x00\x00"

// A Range is some of a cabinet's bytes.
type Range struct{ Start, End int64 }

// A Cabinet holds folders, each of which is its files joined and then compressed.
type Cabinet struct {
	Folders []*Folder
	// Elsewhere names the files whose start is in no folder of this cabinet.
	Elsewhere []string
	// Structure is the header and the lists of folders and files.
	Structure []Range
	// Reserved is the area of the header in which the format allows any content.
	Reserved Range
	// Signature is where the header says that an Authenticode signature lies.
	Signature Range

	data         *io.SectionReader
	blockReserve int64
	// unread is how many bytes of blocks may still be read, so that folders cannot multiply the work by sharing them.
	unread int64
}

// A File is a part of a folder's content.
type File struct {
	Name         string
	Offset, Size int64
}

type header struct {
	Magic                  [8]byte
	Size, _, FilesAt, _    uint32
	Version                uint16
	Folders, Files         uint16
	Flags, Set, PlaceInSet uint16
}

const (
	hasPrevious = 1 << iota
	hasNext
	hasReserve
)

var le = binary.LittleEndian

// Open reads a cabinet's lists of folders and files.
func Open(data *io.SectionReader) (*Cabinet, error) {
	c := &Cabinet{data: data, unread: data.Size()}
	r := c.cursorAt(0)
	var h header
	r.read(&h)
	var reserve struct {
		Header        uint16
		Folder, Block uint8
	}
	if h.Flags&hasReserve != 0 {
		r.read(&reserve)
		c.blockReserve = int64(reserve.Block)
		c.readReserved(r, int(reserve.Header))
	}
	for _, neighbour := range []uint16{hasPrevious, hasNext} {
		if h.Flags&neighbour != 0 {
			r.name() // of the cabinet
			r.name() // of its disk
		}
	}
	for i := 0; i < int(h.Folders) && r.err == nil; i++ {
		var entry struct {
			Start          uint32
			Blocks, Method uint16
		}
		r.read(&entry)
		c.Structure = append(c.Structure, Range{r.start, r.offset})
		r.read(make([]byte, reserve.Folder))
		r.start = r.offset
		start := int64(entry.Start)
		c.Folders = append(c.Folders, &Folder{cabinet: c, Blocks: Range{start, start}, blocksLeft: int(entry.Blocks), method: entry.Method})
	}
	if r.err != nil {
		return nil, r.err
	}
	c.Structure = append(c.Structure, Range{r.start, r.offset})
	err := c.readFiles(h)
	for _, part := range c.Structure {
		c.unread -= part.End - part.Start
	}
	return c, err
}

func (c *Cabinet) readReserved(r *cursor, size int) {
	c.Reserved = Range{r.offset, r.offset + int64(size)}
	area := make([]byte, size)
	r.read(area)
	const signedSize, signedMark = 20, 0x100000
	if size == signedSize && le.Uint32(area) == signedMark {
		start := int64(le.Uint32(area[4:]))
		c.Signature = Range{start, start + int64(le.Uint32(area[8:]))}
	}
}

func (c *Cabinet) readFiles(h header) error {
	const continuedInNext = 0xfffe
	r := c.cursorAt(int64(h.FilesAt))
	for range h.Files {
		var entry struct {
			Size, Offset                   uint32
			Folder, Date, Time, Attributes uint16
		}
		r.read(&entry)
		name := r.name()
		if r.err != nil {
			return r.err
		}
		index := int(entry.Folder)
		if index == continuedInNext {
			index = len(c.Folders) - 1
		}
		if index < 0 || index >= len(c.Folders) {
			c.Elsewhere = append(c.Elsewhere, name)
			continue
		}
		folder := c.Folders[index]
		folder.Files = append(folder.Files, File{name, int64(entry.Offset), int64(entry.Size)})
	}
	c.Structure = append(c.Structure, Range{r.start, r.offset})
	return nil
}

// A cursor reads one field after another, and keeps the first error.
type cursor struct {
	*bufio.Reader
	start, offset int64
	err           error
}

func (c *Cabinet) cursorAt(offset int64) *cursor {
	rest := io.NewSectionReader(c.data, offset, max(c.data.Size()-offset, 0))
	return &cursor{Reader: bufio.NewReader(rest), start: offset, offset: offset}
}

func (r *cursor) read(value any) {
	if r.err == nil {
		r.err = binary.Read(r, le, value)
		r.offset += int64(binary.Size(value))
	}
}

func (r *cursor) name() string {
	const maxName = 1024 // the format allows 256 characters
	raw, err := r.ReadSlice(0)
	if r.err != nil {
		return ""
	}
	if err != nil || len(raw) > maxName {
		r.err = errors.New("a name has no end")
		return ""
	}
	r.offset += int64(len(raw))
	raw = raw[:len(raw)-1]
	if !utf8.Valid(raw) {
		raw, _ = charmap.Windows1252.NewDecoder().Bytes(raw) // it replaces what it cannot decode
	}
	return strings.ReplaceAll(string(raw), `\`, "/")
}
