package upx

import (
	"bytes"
	"cmp"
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
	maxSize        = 1 << 32
	maxHeadersSize = 1 << 14
)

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
	e := asELF(start)
	// Some systems' notes lie between the headers and the records.
	for _, records := range []int64{e.headersEnd(), int64(bytes.Index(start, []byte(mark))) - 4} {
		if records > 0 && e.holdsHeaders(start.from(records+recordsSize)) {
			return &packedELF{data, records + recordsSize}
		}
	}
	const fewSections = 8 // a packed file has none, or the few that Android asks for
	if e.sectionCount() >= fewSections {
		return nil
	}
	// A file's last number is the offset of the second record.
	trailer := read(data, data.Size()-packHeaderSize-4, packHeaderSize+4)
	first := elfFile{trailer, e.bigEndian}.field(packHeaderSize, 4) + recordsSize/2
	if first > e.headersEnd() && e.holdsHeaders(read(data, first, blockHeaderSize)) {
		return &packedELF{data, first}
	}
	if bytes.HasPrefix(trailer, []byte(mark)) {
		return &packedELF{data: data}
	}
	return nil
}

// holdsHeaders reports whether a block is of the right size for an ELF header and some program headers.
func (e elfFile) holdsHeaders(content buffer) bool {
	b, ok := elfFile{content, e.bigEndian}.block(0)
	segmentsSize := b.size - (40 + 3*e.pointerSize())
	return ok && b.compressed < b.size && b.size < maxHeadersSize && segmentsSize > 0 && segmentsSize%e.segmentSize() == 0
}

func (p *packedELF) unpack(reserve Reserve) (*Program, error) {
	if p.first == 0 {
		return nil, errors.New("its layout is unknown or altered")
	}
	packedSize := min(p.data.Size(), maxPackedSize)
	if err := reserve(packedSize); err != nil {
		return nil, err
	}
	file := asELF(read(p.data, 0, packedSize))
	blocks, end, err := file.blocks(p.first)
	if err != nil && packedSize < p.data.Size() {
		return nil, fmt.Errorf("its compressed data does not end within %d MiB", maxPackedSize>>20)
	}
	if err != nil {
		return nil, err
	}
	var size, total int64
	for _, b := range blocks {
		size = max(size, b.place+b.size)
		total += b.size
	}
	// Segments may overlap, so the work is bounded along with the memory.
	if err := reserve(packedSize + max(size, total)); err != nil {
		return nil, err
	}

	program := new(Program)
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
	if end == 0 {
		program.Incomplete = errors.New("the parts of it that are not loaded, such as its symbols, are missing or altered")
		return program, nil
	}
	for _, b := range blocks { // a library's writable segments follow the end mark
		end = max(end, b.end)
	}
	program.add(rest(p.data, roundUp(end, 4)+trailerSize))
	return program, nil
}

// blocks returns all that makes up the original file, and the offset of the end mark, or 0 if only the segments were found.
func (e elfFile) blocks(first int64) (blocks []placedBlock, end int64, err error) {
	headers, ok := e.block(first)
	if !ok || headers.size >= maxHeadersSize {
		return nil, 0, errDamaged
	}
	content := make(buffer, headers.size)
	if err := e.decode(headers, content); err != nil {
		return nil, 0, err
	}
	segments := asELF(content).loaded()
	if !bytes.HasPrefix(content, []byte(elfMagic)) || len(segments) == 0 {
		return nil, 0, errDamaged
	}
	var all []extent
	for _, s := range segments {
		all = append(all, s.extent)
	}
	blocks, loader, err := e.tile(first, all)
	if err != nil {
		var libraryErr error
		if blocks, loader, libraryErr = e.libraryBlocks(first, segments); libraryErr != nil {
			return nil, 0, err
		}
	}
	gaps, loadedSize := gapsBetween(all)
	others, end := e.findGapBlocks(loader, gaps, loadedSize, e.field(first-8, 4))
	return append(blocks, others...), end, nil
}

// libraryBlocks returns a shared library's segments, and the offset after the compressed ones.
// What the dynamic linker reads is not compressed: the tables that come before the records, and the writable segments.
func (e elfFile) libraryBlocks(first int64, segments []segment) ([]placedBlock, int64, error) {
	stored := func(x extent, place int64) placedBlock {
		return placedBlock{block{size: x.end - x.start, compressed: x.end - x.start, end: x.end}, place}
	}
	records := first - recordsSize
	headers, _ := e.block(first)
	blocks := []placedBlock{stored(extent{0, records}, 0), {headers, 0}}
	var compressed []extent
	own := e.loaded()
	for _, s := range segments {
		i := slices.IndexFunc(own, func(o segment) bool { return o.writable && o.address == s.address })
		if s.writable && i >= 0 {
			blocks = append(blocks, stored(own[i].extent, s.start))
		} else {
			compressed = append(compressed, extent{max(s.start, records), s.end})
		}
	}
	code, end, err := e.tile(headers.end, compressed)
	return append(blocks, code...), end, err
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
