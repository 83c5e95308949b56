package upx

import "encoding/binary"

// An elfFile is an ELF file's bytes.
type elfFile struct {
	buffer
	bigEndian bool
}

func asELF(start buffer) elfFile { return elfFile{start, start.u8(5) == 2} }

func (e elfFile) pointerSize() int64 {
	if e.u8(4) == 2 {
		return 8
	}
	return 4
}

// field returns a number in the file's byte order, capped so that sums cannot overflow.
func (e elfFile) field(at, size int64) int64 {
	var field [8]byte
	if e.bigEndian {
		copy(field[8-size:], e.slice(at, size))
		return int64(min(binary.BigEndian.Uint64(field[:]), maxSize))
	}
	return int64(min(uint64(e.number(at, size)), maxSize))
}

func (e elfFile) segmentTable() int64 { return e.field(24+e.pointerSize(), e.pointerSize()) }
func (e elfFile) segmentSize() int64  { return 8 + 6*e.pointerSize() }
func (e elfFile) segmentCount() int64 { return e.field(32+3*e.pointerSize(), 2) }
func (e elfFile) sectionCount() int64 { return e.field(36+3*e.pointerSize(), 2) }
func (e elfFile) headersEnd() int64   { return e.segmentTable() + e.segmentCount()*e.segmentSize() }

// An extent is a range of the original file.
type extent struct{ start, end int64 }

type segment struct {
	extent
	address  int64
	writable bool
}

// loaded returns the segments that are loaded.
func (e elfFile) loaded() (segments []segment) {
	const load, writable, maxSegments = 1, 2, 256
	size := e.pointerSize()
	flagsAt := int64(24)
	if size == 8 {
		flagsAt = 4
	}
	for i := range min(e.segmentCount(), maxSegments) {
		at := e.segmentTable() + i*e.segmentSize()
		if e.field(at, 4) != load {
			continue
		}
		start := e.field(at+size, size)
		segments = append(segments, segment{
			extent:   extent{start, start + e.field(at+4*size, size)},
			address:  e.field(at+2*size, size),
			writable: e.field(at+flagsAt, 4)&writable != 0,
		})
	}
	return segments
}
