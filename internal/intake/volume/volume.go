// Package volume holds what the readers of file systems share.
package volume

import (
	"errors"
	"io"
	"sort"
)

// MaxPath bounds the length of a folder's path, and so how deep a walk goes.
const MaxPath = 4096

// A Visitor is told what a file system holds. Offsets count from the start of the volume.
// An error that a method returns ends the walk.
type Visitor interface {
	// Structure marks bytes as the file system's own.
	Structure(start, end int64)
	// Field marks bytes in which the file system allows any content.
	Field(name string, start, end int64) error
	File(name string, content Extents) error
	// Damaged reports a file or folder that cannot be read.
	Damaged(name string, cause error) error
	// Step pays for one folder entry or one extent.
	Step() error
}

// Hole is the Start of an extent that is not stored, and reads as zeros.
const Hole = -1

// An Extent is a run of a file's bytes.
type Extent struct {
	// Start is its place in the volume, and Offset its place in the file.
	Start, Offset, Size int64
}

// Extents are the content of a file, in order.
type Extents []Extent

// Size returns the size of the file.
func (e Extents) Size() int64 {
	if len(e) == 0 {
		return 0
	}
	last := e[len(e)-1]
	return last.Offset + last.Size
}

// Add appends bytes to the file, as part of the last extent if they follow it.
func (e *Extents) Add(start, size int64) {
	if size <= 0 {
		return
	}
	if len(*e) > 0 {
		last := &(*e)[len(*e)-1]
		if last.Start == Hole && start == Hole || last.Start != Hole && last.Start+last.Size == start {
			last.Size += size
			return
		}
	}
	*e = append(*e, Extent{start, e.Size(), size})
}

// Slice returns the extents of size bytes at an offset of the file, as far as it has them.
func (e Extents) Slice(offset, size int64) (part Extents) {
	first := sort.Search(len(e), func(i int) bool { return e[i].Offset+e[i].Size > offset })
	for _, extent := range e[first:] {
		left := size - part.Size()
		if left <= 0 {
			break
		}
		skipped := max(offset-extent.Offset, 0)
		if extent.Start != Hole {
			extent.Start += skipped
		}
		part.Add(extent.Start, min(extent.Size-skipped, left))
	}
	return part
}

// Reader returns the file's bytes, given those of the volume.
func (e Extents) Reader(volume io.ReaderAt) *io.SectionReader {
	return io.NewSectionReader(reader{e, volume}, 0, e.Size())
}

type reader struct {
	extents Extents
	volume  io.ReaderAt
}

func (r reader) ReadAt(p []byte, offset int64) (n int, err error) {
	for _, extent := range r.extents.Slice(offset, int64(len(p))) {
		part := p[n:][:extent.Size]
		if extent.Start == Hole {
			clear(part)
		} else if err := ReadFull(r.volume, part, extent.Start); err != nil {
			return n, err
		}
		n += len(part)
	}
	return n, nil
}

// ReadFull fills p from an offset.
func ReadFull(data io.ReaderAt, p []byte, offset int64) error {
	n, err := data.ReadAt(p, offset)
	switch {
	case n == len(p):
		return nil
	case errors.Is(err, io.EOF):
		return io.ErrUnexpectedEOF
	}
	return err
}
