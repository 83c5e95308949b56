package intake

import (
	"archive/zip"
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"
)

// A zip's records are read here because archive/zip holds the whole directory in memory, whatever its length,
// and does not say where an entry lies. They are described in PKWARE's APPNOTE.TXT.

const (
	zipLocalMagic      = "PK\x03\x04"
	zipDescriptorMagic = "PK\x07\x08"
	zipCentralMagic    = "PK\x01\x02"
	zipEndMagic        = "PK\x05\x06"
	zip64EndMagic      = "PK\x06\x06"
	zip64LocatorMagic  = "PK\x06\x07"

	zipLocalSize     = 30
	zipCentralSize   = 46
	zipEndSize       = 22
	zip64EndSize     = 56
	zip64LocatorSize = 20

	zipHasDescriptor = 8 // a flag: the sizes and checksum follow the data
	// zipTailSize is how far from a file's end the end record is looked for, as archive/zip and unzip do.
	zipTailSize = 65 << 10
	// maxZipEnds bounds the search through a file of nothing but end records.
	maxZipEnds = 10_000
)

var errZipRecord = errors.New("a zip record is not where it should be")

// A zipDirectory says where a zip's central directory and end records lie.
type zipDirectory struct {
	base    int64 // what the zip's own offsets count from, which is negative if they count a prefix that was cut off
	records span
	end     span
	comment span
	// isSplit is true for a zip of several volumes, in each of which offsets start anew.
	isSplit bool
	// isCut is true if the entries start before the data does, as in the last piece of a zip that was cut up.
	isCut bool
	// isLoose is true if the stated size does not lead from the records to the end record.
	isLoose bool
}

// findZipDirectory returns the directory of the zip that data starts with, or else of the one that it ends with, or nil.
func findZipDirectory(data *io.SectionReader) (*zipDirectory, error) {
	last := lastZipDirectory(data)
	if last != nil && (last.base <= 0 || last.isSplit) {
		return last, nil
	}
	if last == nil {
		return firstZipDirectory(data)
	}
	first, err := firstZipDirectory(section(data, 0, last.base))
	if first != nil && startsFile(from(data, first.comment.end)) {
		return first, nil
	}
	return last, err
}

func lastZipDirectory(data *io.SectionReader) *zipDirectory {
	if d := zipDirectoryInTail(data, zipTailSize); d != nil && !d.isCut {
		return d
	}
	return nil
}

func zipDirectoryInTail(data *io.SectionReader, size int64) *zipDirectory {
	start := max(data.Size()-size, 0)
	tail := peek(data, start, int(data.Size()-start))
	if !bytes.Contains(tail, []byte(zipEndMagic)) { // which is much faster than searching backwards
		return nil
	}
	for {
		i := bytes.LastIndex(tail, []byte(zipEndMagic))
		if i < 0 {
			return nil
		}
		if d := readZipEnd(data, start+int64(i)); d != nil {
			return d
		}
		tail = tail[:i]
	}
}

func firstZipDirectory(data *io.SectionReader) (*zipDirectory, error) {
	var offset int64
	for range maxZipEnds {
		at, err := find(data, offset, zipEndMagic)
		if err != nil || at == data.Size() {
			return nil, err
		}
		if d := readZipEnd(data, at); d != nil && d.base <= 0 && !d.isCut {
			return d, nil
		}
		offset = at + 1
	}
	return nil, nil
}

// readZipEnd returns the directory that the end record at an offset describes, or nil if it is not there.
func readZipEnd(data *io.SectionReader, at int64) *zipDirectory {
	record, err := readAt(data, at, zipEndSize)
	if err != nil {
		return nil
	}
	d := &zipDirectory{end: span{at, at + zipEndSize}}
	d.comment = span{d.end.end, d.end.end + int64(le.Uint16(record[20:]))}
	size, offset := int64(le.Uint32(record[12:])), int64(le.Uint32(record[16:]))

	d.isSplit = le.Uint16(record[4:]) > 0

	wideAt := at - zip64LocatorSize - zip64EndSize
	wide := peek(data, wideAt, zip64EndSize+zip64LocatorSize)
	if hasAt(wide, 0, zip64EndMagic) && hasAt(wide, zip64EndSize, zip64LocatorMagic) {
		d.end.start = wideAt
		d.isSplit = le.Uint32(wide[16:]) > 0
		size, offset = int64(le.Uint64(wide[40:])), int64(le.Uint64(wide[48:]))
	}
	if size < 0 || offset < 0 || offset > 1<<60 {
		return nil
	}
	// The directory lies right before the end record, or else where that says.
	d.records = span{d.end.start - size, d.end.start}
	d.base = d.records.start - offset
	if size == 0 && d.base >= 0 {
		return d
	}
	fits := size > 0 && hasAt(peek(data, d.records.start, 4), 0, zipCentralMagic)
	if fits && (d.base == 0 || d.isSplit || d.firstEntry(data) >= 0) {
		return d
	}
	if offset < d.end.start && hasAt(peek(data, offset, 4), 0, zipCentralMagic) {
		d.base, d.records.start, d.isLoose = 0, offset, true
		return d
	}
	if fits {
		d.isCut = d.base < 0
		return d
	}
	return nil
}

// firstEntry returns the offset of the entry that the directory starts with, or -1 if it is not there.
func (d *zipDirectory) firstEntry(data *io.SectionReader) int64 {
	central, err := readZipRecord(section(data, d.records.start, d.records.end), zipCentralMagic)
	if err != nil {
		return -1
	}
	offset := d.base + int64(central.offset)
	if !hasAt(peek(data, offset, 4), 0, zipLocalMagic) {
		return -1
	}
	return offset
}

// measure reports whether the records can be read, up to one past the limit. It ends a loose directory where they end.
func (d *zipDirectory) measure(data *io.SectionReader, limit int) bool {
	r := bufio.NewReader(section(data, d.records.start, d.records.end))
	offset := d.records.start
	for count := 0; offset < d.records.end && count <= limit; count++ {
		next, _ := r.Peek(len(zipCentralMagic)) // reading the record meets the same error
		if d.isLoose && !hasAt(next, 0, zipCentralMagic) {
			d.records.end = offset
			break
		}
		central, err := readZipRecord(r, zipCentralMagic)
		if err != nil {
			return false
		}
		offset += central.length
	}
	return true
}

// A zipRecord is an entry's header, either the one before its data or the one in the directory.
type zipRecord struct {
	zip.FileHeader
	length int64  // of the record itself
	offset uint64 // of the local record, in the directory only
	volume int    // that holds the local record
	zip64  bool
}

// readZipRecord reads the record that comes next in r, which must start with the magic.
func readZipRecord(r io.Reader, magic string) (*zipRecord, error) {
	fixed, sharedAt := make([]byte, zipLocalSize), 6
	if magic == zipCentralMagic {
		fixed, sharedAt = make([]byte, zipCentralSize), 8
	}
	if _, err := io.ReadFull(r, fixed); err != nil || !hasAt(fixed, 0, magic) {
		return nil, errZipRecord
	}
	shared := fixed[sharedAt:]
	z := new(zipRecord)
	z.Flags = le.Uint16(shared)
	z.Method = le.Uint16(shared[2:])
	z.ModifiedTime = le.Uint16(shared[4:]) //nolint:staticcheck // ZipCrypto checks a password against the MS-DOS time as stored
	z.CRC32 = le.Uint32(shared[8:])
	z.CompressedSize64 = uint64(le.Uint32(shared[12:]))
	z.UncompressedSize64 = uint64(le.Uint32(shared[16:]))
	nameEnd := int(le.Uint16(shared[20:]))
	extraEnd := nameEnd + int(le.Uint16(shared[22:]))
	commentEnd := extraEnd
	if magic == zipCentralMagic {
		commentEnd += int(le.Uint16(fixed[32:]))
		z.volume = int(le.Uint16(fixed[34:]))
		z.offset = uint64(le.Uint32(fixed[42:]))
	}
	rest := make([]byte, commentEnd)
	if _, err := io.ReadFull(r, rest); err != nil {
		return nil, errZipRecord
	}
	z.Name, z.Extra, z.Comment = string(rest[:nameEnd]), rest[nameEnd:extraEnd], string(rest[extraEnd:])
	z.length = int64(len(fixed) + len(rest))
	z.widen()
	if max(z.offset, z.CompressedSize64, z.UncompressedSize64) > 1<<60 {
		return nil, errZipRecord
	}
	return z, nil
}

// widen takes the numbers that did not fit in 32 bits from the zip64 field.
func (z *zipRecord) widen() {
	const zip64Tag = 1
	fields, _ := splitExtra(z.Extra)
	for _, f := range fields {
		if f.tag != zip64Tag {
			continue
		}
		z.zip64 = true
		for _, number := range []*uint64{&z.UncompressedSize64, &z.CompressedSize64, &z.offset} {
			if *number == math.MaxUint32 && len(f.data) >= 8 {
				*number, f.data = le.Uint64(f.data), f.data[8:]
			}
		}
	}
}

// readDescriptor fills in the sizes and checksum of a local record from the descriptor after its data.
func (z *zipRecord) readDescriptor(content *io.SectionReader) error {
	for offset := int64(0); ; {
		at, err := find(content, offset, zipDescriptorMagic)
		if err != nil {
			return err
		}
		p := peek(content, at, 24)
		if len(p) < 16 {
			return io.ErrUnexpectedEOF
		}
		if int64(le.Uint32(p[8:])) == at {
			z.CRC32 = le.Uint32(p[4:])
			z.CompressedSize64 = uint64(at)
			z.UncompressedSize64 = uint64(le.Uint32(p[12:]))
			if z.zip64 && len(p) == 24 {
				z.UncompressedSize64 = uint64(le.Uint32(p[16:]))
			}
			return nil
		}
		offset = at + 1
	}
}

// descriptorLength returns the length of the descriptor that p starts with, or 0 if it is not the entry's.
func (z *zipRecord) descriptorLength(p []byte, zip64 bool) int64 {
	length := 12
	if hasAt(p, 0, zipDescriptorMagic) {
		length += 4
	}
	if z.Flags&zipHasDescriptor == 0 || len(p) < length || le.Uint32(p[length-12:]) != z.CRC32 {
		return 0
	}
	if zip64 || max(z.CompressedSize64, z.UncompressedSize64) >= math.MaxUint32 {
		length += 8
	}
	return int64(length)
}
