package upx

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// A packed ELF file has two short records after its program headers, and then blocks, each with a header of its own.
// The first block holds the original headers, and the next ones the loaded segments. Then comes the loader,
// and after it the blocks of whatever lay between and after the segments, an end mark, and UPX's header.

const (
	elfMagic        = "\x7fELF"
	recordsSize     = 24
	blockHeaderSize = 12
	// trailerSize covers the end mark, UPX's header and the offset of the records.
	trailerSize = blockHeaderSize + packHeaderSize + 4
	// maxSize lies above any size that a 32-bit field can state.
	maxSize = 1 << 32
)

var errLayout = errors.New("it is a shared library, or its layout has been altered")

// An elfFile is an ELF file's bytes from its start on.
type elfFile struct{ buffer }

func (e elfFile) pointerSize() int64 {
	if e.u8(4) == 2 {
		return 8
	}
	return 4
}

// field returns a number in the file's byte order, capped so that sums cannot overflow.
func (e elfFile) field(at, size int64) int64 {
	var field [8]byte
	if e.u8(5) == 2 {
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

// loaded returns the extents of the segments that are loaded.
func (e elfFile) loaded() (extents []extent) {
	const load = 1
	size := e.pointerSize()
	for i := range e.segmentCount() {
		at := e.segmentTable() + i*e.segmentSize()
		if e.field(at, 4) == load {
			start := e.field(at+size, size)
			extents = append(extents, extent{start, start + e.field(at+4*size, size)})
		}
	}
	return extents
}

type block struct {
	size, compressed int64
	method           byte
	filter           filter
	// end is the offset after it, in the packed file.
	end int64
}

// block returns the block whose header is at an offset, and whether that could be one.
func (e elfFile) block(at int64) (block, bool) {
	b := block{size: e.field(at, 4), compressed: e.field(at+4, 4), method: byte(e.u8(at + 8))}
	b.filter = filter{byte(e.u8(at + 9)), byte(e.u8(at + 10))}
	b.end = at + blockHeaderSize + b.compressed
	return b, b.compressed > 0 && (b.compressed == b.size || b.compressed < b.size && slices.Contains(methods, b.method))
}

type packedELF struct {
	data *io.SectionReader
	// first is the offset of the first block, or 0 if it was not found.
	first int64
}

func findELF(start buffer, data *io.SectionReader) *packedELF {
	if !bytes.HasPrefix(start, []byte(elfMagic)) {
		return nil
	}
	e := elfFile{start}
	// Some systems' notes lie between the headers and the records.
	for _, records := range []int64{e.headersEnd(), int64(bytes.Index(start, []byte(mark))) - 4} {
		first := records + recordsSize
		b, ok := e.block(first)
		segmentsSize := b.size - (40 + 3*e.pointerSize())
		if records > 0 && ok && b.compressed < b.size && segmentsSize > 0 && b.size < 1<<16 && segmentsSize%e.segmentSize() == 0 {
			return &packedELF{data, first}
		}
	}
	const fewSections = 8 // a packed file has none, or the few that Android asks for
	if e.sectionCount() < fewSections && bytes.HasPrefix(read(data, data.Size()-packHeaderSize-4, 4), []byte(mark)) {
		return &packedELF{data: data}
	}
	return nil
}

func (p *packedELF) unpack(reserve Reserve) (*Program, error) {
	if p.first == 0 {
		return nil, errLayout
	}
	head := elfFile{read(p.data, 0, p.first+blockHeaderSize+1<<16)}
	first, _ := head.block(p.first)
	original := elfFile{make(buffer, first.size)}
	if err := head.decode(first, original.buffer); err != nil {
		return nil, err
	}
	segments := original.loaded()
	if !bytes.HasPrefix(original.buffer, []byte(elfMagic)) || len(segments) == 0 {
		return nil, errDamaged
	}
	gaps, loadedSize := gapsBetween(segments)
	statedSize := head.field(p.first-8, 4)
	packedSize := min(p.data.Size(), maxPackedSize)
	if err := reserve(packedSize); err != nil {
		return nil, err
	}
	file := elfFile{read(p.data, 0, packedSize)}
	blocks, loader, err := file.tile(p.first, segments)
	if err != nil && packedSize < p.data.Size() {
		return nil, fmt.Errorf("its compressed data does not end within %d MiB", maxPackedSize>>20)
	}
	if err != nil {
		return nil, err
	}

	program := new(Program)
	others, end := file.findGapBlocks(loader, gaps, loadedSize, statedSize)
	if end == 0 {
		program.Incomplete = errors.New("the parts of it that are not loaded, such as its symbols, are missing or altered")
	}
	blocks = append(blocks, others...)
	var size, total int64
	for _, b := range blocks {
		size = max(size, b.place+b.size)
		total += b.size
	}
	// Segments may overlap, so the work is bounded along with the memory.
	if err := reserve(packedSize + max(size, total)); err != nil {
		return nil, err
	}
	out := make(buffer, size)
	for _, b := range blocks {
		content := out.slice(b.place, b.size)
		if err := file.decode(b.block, content); err != nil {
			return nil, err
		}
		if b.compressed < b.size {
			program.Incomplete = cmp.Or(program.Incomplete, b.filter.undo(content, 0))
		}
	}
	program.add(out.reader())
	if end > 0 {
		program.add(rest(p.data, roundUp(end, 4)+trailerSize))
	}
	return program, nil
}

// maxPackedSize is how much of a packed file is searched for blocks. Any more is taken for padding.
const maxPackedSize = 96 << 20

func (e elfFile) decode(b block, out []byte) error {
	in := e.slice(b.end-b.compressed, b.compressed)
	if int64(len(in)) < b.compressed {
		return errCutShort
	}
	if b.compressed == b.size {
		copy(out, in)
		return nil
	}
	n, err := decompress(b.method, out, in)
	if err == nil && n < len(out) {
		return errDamaged
	}
	return err
}

// gapsBetween returns what the segments leave out, and where the last of them ends.
func gapsBetween(segments []extent) (gaps []extent, end int64) {
	byStart := func(x, y extent) int { return cmp.Compare(x.start, y.start) }
	for _, s := range slices.SortedFunc(slices.Values(segments), byStart) {
		if s.start > end && end > 0 {
			gaps = append(gaps, extent{end, s.start})
		}
		end = max(end, s.end)
	}
	return gaps, end
}

// A placedBlock has its offset in the original file.
type placedBlock struct {
	block
	place int64
}

// maxBlocks lies far above what UPX writes. Each may need a new LZMA model.
const maxBlocks = 1024

// tile returns the blocks from an offset on that fill the extents exactly, and the offset after them.
func (e elfFile) tile(at int64, extents []extent) (blocks []placedBlock, end int64, err error) {
	for _, x := range extents {
		for place := x.start; place < x.end; {
			b, ok := e.block(at)
			if at >= int64(len(e.buffer)) {
				return nil, 0, errCutShort
			}
			if !ok || place+b.size > x.end || len(blocks) == maxBlocks {
				return nil, 0, errDamaged
			}
			blocks = append(blocks, placedBlock{b, place})
			place += b.size
			at = b.end
		}
	}
	return blocks, at, nil
}

// findGapBlocks searches past the loader, whose size differs from release to release, for the blocks that fill the gaps and lead to the end mark.
// It returns them with that mark's offset, or 0. The stated size of the file is often wiped, so it only chooses among several finds.
func (e elfFile) findGapBlocks(loader int64, gaps []extent, loadedSize, statedSize int64) (found []placedBlock, end int64) {
	const maxLoaderSize, maxTailBlocks = 16 << 10, 256
	for start := loader; start < min(loader+maxLoaderSize, int64(len(e.buffer))); start++ {
		blocks, at, err := e.tile(start, gaps)
		if err != nil {
			continue
		}
		size := loadedSize
		for range maxTailBlocks {
			b, ok := e.block(at)
			if !ok {
				break
			}
			blocks = append(blocks, placedBlock{b, size})
			size += b.size
			at = b.end
		}
		if at+blockHeaderSize > int64(len(e.buffer)) || e.u32(at) != 0 {
			continue
		}
		marked := bytes.HasPrefix(e.from(at+4), []byte(mark))
		if size == statedSize && (marked || len(blocks) > 0) {
			return blocks, at
		}
		if end == 0 && (marked || len(blocks) > 1) {
			found, end = blocks, at
		}
	}
	return found, end
}
