package intake

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
)

// The RAR library passes over whatever is not a file, and does not say where an archive ends.
// So the blocks are walked first. They are described in RARLAB's technical notes on versions 4 and 5.

const (
	rar4Dictionary = 4 << 20
	// maxPPMdModel is the most that RAR 4 data can ask for. It may do so at any point, so no header tells.
	maxPPMdModel = 256 << 20
	maxRARHeader = 2 << 20
)

var errRARBlock = errors.New("a block's header is malformed")

// A rarBlock is a header and the data after it.
type rarBlock struct {
	headerSize int64
	dataSize   int64
	name       string
	isFile     bool
	isStored   bool
	size       int64 // of the file
	dictionary int64
	mayUsePPMd bool
	isSolid    bool // it is the main header of a solid archive
	isIntact   bool // the header has the right checksum
	isLast     bool
	locks      bool // the headers after it are encrypted
}

type rarLayout struct {
	locked     bool
	solid      bool
	mayUsePPMd bool
	dictionary int64 // the largest
	outgrown   int64 // the sum of those before it, which the library holds while it makes the next
}

// rarVersion returns the reader for an archive's blocks, and the offset of the first.
func rarVersion(data *io.SectionReader) (read func(*io.SectionReader) (rarBlock, error), offset int64) {
	if hasAt(peek(data, int64(len(rarMagic)), 1), 0, "\x01") {
		return readRAR5Block, int64(len(rarMagic)) + 2
	}
	return readRAR4Block, int64(len(rarMagic)) + 1
}

// claimRARBlocks claims a volume's headers, files' data, and other data that is too short to matter or that RAR itself derives.
func (a *archive) claimRARBlocks(volume span, layout *rarLayout) error {
	data := section(a.data, 0, volume.end)
	read, offset := rarVersion(from(data, volume.start))
	offset += volume.start
	a.claim(volume.start, offset)
	for blocks := uint64(0); offset < data.Size(); blocks++ {
		b, err := read(from(data, offset))
		if err != nil {
			return nil // the library lists the members before this, and names the fault
		}
		if err := a.expect(blocks / 4); err != nil { // a member may come with service blocks
			return err
		}
		start := offset + b.headerSize
		if b.headerSize-int64(len(b.name)) < longComment {
			a.claim(offset, start)
		}
		a.claim(start, min(start+b.accountedData(from(data, start)), volume.end))
		if b.dictionary > layout.dictionary {
			layout.outgrown += layout.dictionary
			layout.dictionary = b.dictionary
		}
		layout.locked = layout.locked || b.locks
		layout.solid = layout.solid || b.isSolid || b.locks
		layout.mayUsePPMd = layout.mayUsePPMd || b.mayUsePPMd
		if b.isLast || b.locks {
			break
		}
		offset = start + b.dataSize
	}
	return nil
}

// accountedData returns how much of a block's data is a member's, or the archive's own.
func (b rarBlock) accountedData(data *io.SectionReader) int64 {
	const cipherPadding = 15
	derived := b.name == "QO" || b.name == "RR" // the quick-open index and the recovery record
	switch {
	case b.isFile && b.isStored && b.dataSize-cipherPadding > b.size:
		return b.size
	case b.isFile:
		return b.dataSize
	case (derived || b.dataSize < longComment) && !startsFile(data):
		return b.dataSize
	}
	return 0
}

func readRAR4Block(data *io.SectionReader) (b rarBlock, err error) {
	const (
		mainBlock, fileBlock, recoveryBlock, serviceBlock, endBlock = 0x73, 0x74, 0x78, 0x7a, 0x7b
		hasData, isLarge, folderBits, locksHeaders, solidArchive    = 0x8000, 0x100, 0xe0, 0x80, 0x08
		fileFields, stored, firstWithPPMd                           = 32, 0x30, 29
	)
	p, err := readAt(data, 0, 7)
	if err != nil {
		return b, err
	}
	kind, flags := p[2], le.Uint16(p[3:])
	b.headerSize = int64(le.Uint16(p[5:]))
	if p, err = readAt(data, 0, int(b.headerSize)); err != nil || len(p) < 7 {
		return b, errRARBlock
	}
	if flags&hasData != 0 && len(p) >= 11 {
		b.dataSize = int64(le.Uint32(p[7:]))
	}
	b.isLast = kind == endBlock
	b.isIntact = uint16(crc32.ChecksumIEEE(p[2:])) == le.Uint16(p)
	b.isSolid = kind == mainBlock && flags&solidArchive != 0
	b.locks = kind == mainBlock && flags&locksHeaders != 0
	b.mayUsePPMd = b.locks
	if kind == recoveryBlock {
		b.name = "RR"
	}
	if kind != fileBlock && kind != serviceBlock || len(p) < fileFields {
		return b, nil
	}
	b.size = int64(le.Uint32(p[11:]))
	rest := p[fileFields:]
	if flags&isLarge != 0 && len(rest) >= 8 {
		b.dataSize |= int64(le.Uint32(rest)&0xffffff) << 32
		b.size |= int64(le.Uint32(rest[4:])&0xffffff) << 32
		rest = rest[8:]
	}
	b.name = string(rest[:min(int(le.Uint16(p[26:])), len(rest))])
	b.isFile = kind == fileBlock && flags&folderBits != folderBits
	b.isStored = p[25] == stored
	if b.isFile && !b.isStored {
		b.dictionary = rar4Dictionary
		b.mayUsePPMd = p[24] >= firstWithPPMd
	}
	return b, nil
}

func readRAR5Block(data *io.SectionReader) (b rarBlock, err error) {
	const (
		mainBlock, fileBlock, serviceBlock, encryptionBlock, endBlock = 1, 2, 3, 4, 5
		hasExtra, hasData                                             = 1, 2
		isFolder, hasTime, hasCRC, unknownSize                        = 1, 2, 4, 8
		solidArchive                                                  = 4
		crcSize                                                       = 4
	)
	size, n := binary.Uvarint(peek(data, crcSize, 3))
	if n <= 0 || size > maxRARHeader {
		return b, errRARBlock
	}
	b.headerSize = crcSize + int64(n) + int64(size)
	header, err := readAt(data, 0, int(b.headerSize))
	if err != nil {
		return b, err
	}
	b.isIntact = crc32.ChecksumIEEE(header[crcSize:]) == le.Uint32(header)
	rest := header[crcSize+n:]
	number := func() int64 {
		value, n := binary.Uvarint(rest)
		rest = rest[max(n, 0):]
		return int64(min(value, 1<<60))
	}
	kind, flags := number(), number()
	if flags&hasExtra != 0 {
		number()
	}
	if flags&hasData != 0 {
		b.dataSize = number()
	}
	b.isLast = kind == endBlock
	b.locks = kind == encryptionBlock
	b.isSolid = kind == mainBlock && number()&solidArchive != 0
	if kind != fileBlock && kind != serviceBlock {
		return b, nil
	}
	flags, b.size = number(), number()
	number() // attributes
	for _, field := range []int64{hasTime, hasCRC} {
		if flags&field != 0 {
			rest = rest[min(4, len(rest)):]
		}
	}
	compression := number()
	number() // operating system
	nameSize := number()
	b.name = string(rest[:min(nameSize, int64(len(rest)))])
	b.isFile = kind == fileBlock && flags&isFolder == 0
	method := compression >> 7 & 7
	b.isStored = method == 0 && flags&unknownSize == 0
	if kind == fileBlock && method != 0 {
		b.dictionary = 128 << 10 << (compression >> 10 & 0x1f)
		b.dictionary += b.dictionary / 32 * (compression >> 15 & 0x1f)
	}
	return b, nil
}
