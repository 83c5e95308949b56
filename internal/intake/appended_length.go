package intake

import (
	"hash/crc32"
	"io"
)

// markedArchives are the formats that are looked for in a carrier. A mark turns up by chance, and in programs
// that read the format, so length checks the header behind it, and returns 0 if that is no archive's.
var markedArchives = []struct {
	mark   string
	length func(*io.SectionReader) int64
}{
	{zipLocalMagic, zipLength},
	{sevenZipMagic, sevenZipLength},
	{rarMagic, rarLength},
	{"MSCF\x00\x00", cabinetLength},
}

// archiveLength returns the length of the archive that data starts with, or 0.
func archiveLength(data *io.SectionReader) int64 {
	start := peek(data, 0, len(sevenZipMagic))
	for _, kind := range markedArchives {
		if hasAt(start, 0, kind.mark) {
			return kind.length(data)
		}
	}
	return 0
}

func zipLength(data *io.SectionReader) int64 {
	const maxVersion, maxMethod = 63, 99
	p := peek(data, 0, zipLocalSize)
	if len(p) < zipLocalSize || p[4] > maxVersion || le.Uint16(p[8:]) > maxMethod || le.Uint16(p[26:]) > maxPath {
		return 0
	}
	local, err := readZipRecord(from(data, 0), zipLocalMagic)
	if err != nil || local.Name == "" || indexBinary([]byte(local.Name)) >= 0 {
		return 0
	}
	end := local.length + int64(local.CompressedSize64)
	isLinked := end == data.Size() || hasAt(peek(data, end, 2), 0, "PK")
	if !isLinked && local.Flags&zipHasDescriptor == 0 {
		return 0
	}
	if d, _ := firstZipDirectory(data); d != nil { // listing the zip meets the same error
		return d.comment.end
	}
	return data.Size()
}

func sevenZipLength(data *io.SectionReader) int64 {
	p := peek(data, 0, sevenZipStart)
	if len(p) < sevenZipStart || crc32.ChecksumIEEE(p[12:]) != le.Uint32(p[8:]) {
		return 0
	}
	size := uint64(data.Size())
	return sevenZipStart + int64(min(le.Uint64(p[12:]), size)+min(le.Uint64(p[20:]), size))
}

func rarLength(data *io.SectionReader) int64 {
	const maxBlocks = 100_000
	read, offset := rarVersion(data)
	first, err := read(from(data, offset))
	if err != nil || !first.isIntact {
		return 0
	}
	for range maxBlocks {
		b, err := read(from(data, offset))
		if err != nil || b.locks {
			break
		}
		offset += b.headerSize + b.dataSize
		if b.isLast {
			return offset
		}
	}
	return data.Size()
}

func cabinetLength(data *io.SectionReader) int64 {
	const headerSize, versionAt, version = 36, 24, "\x03\x01"
	p := peek(data, 0, headerSize)
	if len(p) < headerSize || !hasAt(p, 4, "\x00\x00\x00\x00") || !hasAt(p, versionAt, version) {
		return 0
	}
	size, filesAt := int64(le.Uint32(p[8:])), int64(le.Uint32(p[16:]))
	if filesAt < headerSize || filesAt >= size {
		return 0
	}
	return size
}
