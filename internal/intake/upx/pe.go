package upx

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

// A packed PE file has an empty section for the program to unpack into, one with the compressed stream and the loader,
// and then the tables that Windows must see. The stream holds the program's memory image from its first section on,
// compact forms of the imports and relocations, the original headers, and last the offset of those headers.

const (
	peSignature       = "PE\x00\x00"
	sectionHeaderSize = 40
	packHeaderSize    = 32
)

// The data directories that packing changes.
const (
	exportDirectory      = 0
	importDirectory      = 1
	resourceDirectory    = 2
	relocationDirectory  = 5
	debugDirectory       = 6
	boundImportDirectory = 11
	addressDirectory     = 12
)

// A peHeader runs from a PE file's signature on.
type peHeader struct{ buffer }

func (h peHeader) sectionCount() int64 { return h.u16(6) }
func (h peHeader) entryPoint() int64   { return h.u32(40) }
func (h peHeader) alignment() int64    { return max(h.u32(60), 1) }

func (h peHeader) pointerSize() int64 {
	if h.u16(24) == 0x20b {
		return 8
	}
	return 4
}

func (h peHeader) imageBase() int64 { return h.number(56-h.pointerSize(), h.pointerSize()) }

// directory returns an entry's address and size.
func (h peHeader) directory(i int64) buffer { return h.slice(104+4*h.pointerSize()+8*i, 8) }

// sectionTable is where UPX puts the sections' headers: after all 16 directories.
func (h peHeader) sectionTable() int64 { return 232 + 4*h.pointerSize() }
func (h peHeader) size() int64         { return h.sectionTable() + h.sectionCount()*sectionHeaderSize }

type section struct{ virtualSize, address, size, offset int64 }

func (h peHeader) section(i int64) section {
	at := h.sectionTable() + i*sectionHeaderSize
	return section{h.u32(at + 8), h.u32(at + 12), h.u32(at + 16), h.u32(at + 20)}
}

type packedPE struct {
	data     *io.SectionReader
	headerAt int64
	header   peHeader
	// stream is the offset of the compressed data. packHeader comes before it, unless it has been wiped.
	stream     int64
	packHeader buffer
}

func findPE(start buffer, data *io.SectionReader) *packedPE {
	if !bytes.HasPrefix(start, []byte("MZ")) {
		return nil
	}
	const maxSections, maxHeaderSize = 8, 1024
	at := start.u32(0x3c)
	h := peHeader{start.slice(at, maxHeaderSize)}
	if len(h.buffer) < maxHeaderSize {
		h.buffer = read(data, at, maxHeaderSize)
	}
	empty, code := h.section(0), h.section(1)
	if !bytes.HasPrefix(h.buffer, []byte(peSignature)) || h.sectionCount() < 2 || h.sectionCount() > maxSections || empty.size != 0 || code.size == 0 {
		return nil
	}
	p := &packedPE{data: data, headerAt: at, header: h, stream: code.offset}
	p.findPackHeader()
	named := bytes.HasPrefix(h.from(h.sectionTable()), []byte("UPX"))
	hasLoader := p.findLoader()
	if named || hasLoader || p.packHeader != nil {
		return p
	}
	return nil
}

// findPackHeader looks around the start of the second section for UPX's own header, under any mark.
func (p *packedPE) findPackHeader() {
	const before = 64
	code := p.header.section(1)
	window := read(p.data, code.offset-before, 4*before)
	for at := range int64(len(window)) - packHeaderSize {
		h := window.slice(at, packHeaderSize)
		const win32, winCE, win64 = 9, 21, 36
		known := slices.Contains([]byte{win32, winCE, win64}, h[5]) && slices.Contains(methods, h[6])
		size, compressed := h.u32(16), h.u32(20)
		if known && compressed > code.size/4 && compressed <= code.size && compressed < size && size <= p.room() ||
			known && bytes.HasPrefix(h, []byte(mark)) {
			p.packHeader = h
			p.stream = code.offset - before + at + packHeaderSize
			return
		}
	}
}

// room is the memory that the loader has to unpack into.
func (p *packedPE) room() int64 {
	return p.header.section(0).virtualSize + p.header.section(1).virtualSize
}

// findLoader reports whether the code at the entry point saves the registers, and loads the addresses of the stream and of the image.
// That is the stream that would be run, whatever the header says.
func (p *packedPE) findLoader() bool {
	s, entry := p.header.section(1), p.header.entryPoint()
	code := read(p.data, s.offset+entry-s.address, 64)
	var address int64
	x86 := int64(bytes.Index(code, []byte("\x60\xbe")))                     // pusha; mov esi
	x64 := int64(bytes.Index(code, []byte("\x53\x56\x57\x55\x48\x8d\x35"))) // four pushes; lea rsi
	switch {
	case x86 >= 0 && bytes.HasPrefix(code.from(x86+6), []byte("\x8d\xbe")): // lea edi
		address = code.u32(x86+2) - p.header.imageBase()
	case x64 >= 0 && bytes.HasPrefix(code.from(x64+11), []byte("\x48\x8d\xbe")): // lea rdi
		address = entry + x64 + 11 + int64(int32(code.u32(x64+7)))
	default:
		return false
	}
	if address >= s.address && address < s.address+s.size {
		p.stream = s.offset + address - s.address
	}
	return true
}

func (p *packedPE) unpack(reserve Reserve) (*Program, error) {
	var end int64
	for i := range p.header.sectionCount() {
		s := p.header.section(i)
		end = max(end, s.offset+s.size)
	}
	end = min(end, p.data.Size())
	if err := reserve(end + p.room()); err != nil {
		return nil, err
	}
	file := read(p.data, 0, end)
	m, err := p.decompress(file)
	if code := p.header.section(1); err != nil && code.offset+code.size > end {
		return nil, errCutShort
	} else if err != nil {
		return nil, err
	}

	codeAt := m.header.u32(44) - m.base
	code := m.bytes.slice(codeAt, m.header.u32(28))
	var f filter
	if p.packHeader != nil {
		f = filter{p.packHeader[28], p.packHeader[29]}
	} else {
		f = guessFilter(code)
	}
	program := &Program{Incomplete: f.undo(code, uint32(codeAt))}
	if err := m.restoreTables(packedImage{p.header, file}); err != nil {
		program.Incomplete = err
	}
	program.add(file.slice(0, p.headerAt).reader(), m.header.reader())
	program.add(m.sections(program.Size)...)
	const slack = 8 << 20 // for the sections' alignment
	if program.Size > p.headerAt+p.room()+slack {
		return nil, errors.New("its sections claim far more than it holds")
	}
	program.add(rest(p.data, end))
	return program, nil
}

// decompress tries the method that the header names, and then the others.
func (p *packedPE) decompress(file buffer) (*image, error) {
	out := make(buffer, p.room())
	tries := methods
	if p.packHeader != nil {
		named := p.packHeader[6]
		others := slices.DeleteFunc(slices.Clone(methods), func(method byte) bool { return method == named })
		tries = append([]byte{named}, others...)
	}
	for _, method := range tries {
		// An LZMA stream runs on into the loader, and fails there. So the test of a method is whether the headers come out.
		n, _ := decompress(method, out, file.from(p.stream))
		if m := findImage(out[:n]); m != nil {
			return m, nil
		}
	}
	return nil, errDamaged
}

// An image is the original program as it lies in memory.
type image struct {
	header peHeader
	bytes  buffer
	// base is the relative address of the first byte.
	base int64
	// notes follow the headers, and say where the compact tables are.
	notes buffer
}

// findImage returns the image in a stream's content, which may have rubbish at its end, or nil.
func findImage(content buffer) *image {
	const maxNotes, maxSections, maxTries = 32, 96, 16
	end := len(content)
	for range maxTries {
		end = bytes.LastIndex(content[:end], []byte(peSignature))
		if end < 0 {
			break
		}
		h := peHeader{content[end:]}
		notes := h.slice(h.size(), maxNotes)
		if h.sectionCount() <= maxSections && bytes.Contains(notes, le.AppendUint32(nil, uint32(end))) {
			h.buffer = slices.Clone(h.slice(0, h.size()))
			return &image{header: h, bytes: content[:end], base: h.section(0).address, notes: slices.Clone(notes)}
		}
	}
	return nil
}

// at returns the image from a relative address on.
func (m *image) at(address int64) buffer { return m.bytes.from(address - m.base) }

// sections lays out the rest of the file, from an offset on.
func (m *image) sections(offset int64) (parts []*io.SectionReader) {
	var all []section
	for i := range m.header.sectionCount() {
		if s := m.header.section(i); s.offset > 0 && s.size > 0 {
			all = append(all, s)
		}
	}
	slices.SortStableFunc(all, func(x, y section) int { return int(x.offset - y.offset) })
	for _, s := range all {
		overlap := max(offset-s.offset, 0)
		size := max(roundUp(s.size, m.header.alignment())-overlap, 0)
		content := m.at(s.address).slice(overlap, size)
		parts = append(parts, zeros(s.offset-offset), content.reader(), zeros(size-int64(len(content))))
		offset = max(offset, s.offset) + size
	}
	return parts
}

func roundUp(n, unit int64) int64 { return (n + unit - 1) / unit * unit }
