// Package pe reads the layout, imports, exports and .NET names of Windows programs. It reads
// through an io.ReaderAt in bounded steps, whatever the headers claim.
package pe

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

var le = binary.LittleEndian

// Indexes of data directories.
const (
	dirExport      = 0
	dirImport      = 1
	DirCertificate = 4
	dirDelayImport = 13
	DirCLR         = 14
)

// Section flags.
const (
	Executable = 0x20000000
	Writable   = 0x80000000
)

const (
	fileHeaderSize    = 24 // with the signature
	sectionHeaderSize = 40
	maxSections       = 2048
	dllFlag           = 0x2000
)

// File is a parsed PE header.
type File struct {
	Machine     uint16
	Wide        bool // PE32+
	DLL         bool
	Entry       uint32 // a relative virtual address
	ImageBase   uint64
	Directories [16]Directory
	Sections    []Section
	// Damage lists what was wrong with the file but did not stop the parse.
	Damage []string

	r                      io.ReaderAt
	size                   int64
	headerAt, sectionsAt   int64
	headersSize, fileAlign uint32
	pages                  [8]page
}

// Directory is the place of one of the loader's tables.
type Directory struct{ Address, Size uint32 }

// Section is one entry of the section table, cut to the bytes that the file has.
type Section struct {
	Name                 string
	Address, VirtualSize uint32
	Offset, Size         int64
	Flags                uint32
}

// ErrNotPE reports a file without a PE header, such as a DOS program.
var ErrNotPE = errors.New("no PE header")

// Parse reads the headers.
func Parse(r io.ReaderAt, size int64) (*File, error) {
	f := &File{r: r, size: size}
	dos := f.read(0, 64)
	if string(dos[:2]) != "MZ" {
		return nil, ErrNotPE
	}
	f.headerAt = int64(le.Uint32(dos[0x3c:]))
	h := f.read(f.headerAt, fileHeaderSize+240)
	if string(h[:4]) != "PE\x00\x00" {
		return nil, ErrNotPE
	}
	optional := h[fileHeaderSize:]
	f.Machine, f.Wide, f.Entry = le.Uint16(h[4:]), le.Uint16(optional) == 0x20b, le.Uint32(optional[16:])
	f.DLL = le.Uint16(h[22:])&dllFlag != 0
	f.fileAlign, f.headersSize = le.Uint32(optional[36:]), le.Uint32(optional[60:])
	directories := optional[92:]
	if f.ImageBase = uint64(le.Uint32(optional[28:])); f.Wide {
		f.ImageBase, directories = le.Uint64(optional[24:]), optional[108:]
	}
	for i := range min(le.Uint32(directories), uint32(len(f.Directories))) {
		f.Directories[i] = Directory{le.Uint32(directories[4+8*i:]), le.Uint32(directories[8+8*i:])}
	}
	f.sectionsAt = f.headerAt + fileHeaderSize + int64(le.Uint16(h[20:]))
	f.readSections(int64(le.Uint16(h[6:])))
	return f, nil
}

func (f *File) readSections(claimed int64) {
	n := max(0, min(claimed, maxSections, (f.size-f.sectionsAt)/sectionHeaderSize))
	if n < claimed {
		f.Damage = append(f.Damage, fmt.Sprintf("it claims %d sections, of which %d were read", claimed, n))
	}
	cut := false
	for table := f.read(f.sectionsAt, int(n)*sectionHeaderSize); len(table) > 0; table = table[sectionHeaderSize:] {
		s := Section{
			Name: string(bytes.TrimRight(table[:8], "\x00")), VirtualSize: le.Uint32(table[8:]), Address: le.Uint32(table[12:]),
			Size: int64(le.Uint32(table[16:])), Offset: int64(le.Uint32(table[20:])), Flags: le.Uint32(table[36:]),
		}
		if f.fileAlign >= 0x200 { // the loader rounds down, and packers rely on it
			s.Offset &^= 0x1ff
		}
		cut = cut || s.Size > 0 && s.Offset+s.Size > f.size
		s.Offset = min(s.Offset, f.size)
		s.Size = min(s.Size, f.size-s.Offset)
		f.Sections = append(f.Sections, s)
	}
	if cut {
		f.Damage = append(f.Damage, "its sections run past the end of the file, which may be cut short")
	}
}

// read returns n bytes, with zeros for any that the file lacks, as the loader would see them.
func (f *File) read(offset int64, n int) []byte {
	p := make([]byte, n)
	_, _ = f.r.ReadAt(p, offset) // a read that fails here fails again, and is reported, when the file is rendered
	return p
}

// Offset finds the file offset of a relative virtual address.
func (f *File) Offset(address uint32) (int64, bool) {
	for _, s := range f.Sections {
		if within := int64(address) - int64(s.Address); within >= 0 && within < s.Size {
			return s.Offset + within, true
		}
	}
	return int64(address), address < f.headersSize && int64(address) < f.size
}

// End returns the offset at which the headers and sections end, and the overlay starts.
func (f *File) End() int64 {
	end := max(int64(f.headersSize), f.sectionsAt+int64(len(f.Sections))*sectionHeaderSize)
	for _, s := range f.Sections {
		if s.Size > 0 {
			end = max(end, s.Offset+s.Size)
		}
	}
	return min(end, f.size)
}
