package intake

import (
	"encoding/binary"
	"errors"
	"io"
)

// The RAR library passes over whatever is not a file, and does not say where an archive ends.
// So the blocks are walked first. They are described in RARLAB's technical notes on versions 4 and 5.

const (
	rar4Dictionary = 4 << 20
	maxRARHeader   = 2 << 20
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
	isLast     bool
	locks      bool // the headers after it are encrypted
}

type rarLayout struct {
	locked     bool
	dictionary int64 // the largest
	outgrown   int64 // the sum of those before it, which the library holds while it makes the next
}

// claimRARBlocks claims headers, files' data, and other data that is too short to matter or that RAR itself derives.
func (a *archive) claimRARBlocks() (layout rarLayout, err error) {
	read, offset := readRAR4Block, int64(len(rarMagic)+1)
	if hasAt(a.file.Start, len(rarMagic), "\x01") {
		read, offset = readRAR5Block, offset+1
	}
	a.claim(0, offset)
	for blocks := uint64(0); offset < a.data.Size(); blocks++ {
		b, err := read(from(a.data, offset))
		if err != nil {
			return layout, nil // the library lists the members before this, and names the fault
		}
		if err := a.expect(blocks / 4); err != nil { // a member may come with service blocks
			return layout, err
		}
		start := offset + b.headerSize
		if b.headerSize-int64(len(b.name)) < longComment {
			a.claim(offset, start)
		}
		a.claim(start, start+b.accountedData(from(a.data, start)))
		if b.dictionary > layout.dictionary {
			layout.outgrown += layout.dictionary
			layout.dictionary = b.dictionary
		}
		layout.locked = b.locks
		if b.isLast || b.locks {
			break
		}
		offset = start + b.dataSize
	}
	return layout, nil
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
		hasData, isLarge, folderBits, locksHeaders, isEncrypted     = 0x8000, 0x100, 0xe0, 0x80, 0x04
		fileFields, stored                                          = 32, 0x30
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
	b.locks = kind == mainBlock && flags&locksHeaders != 0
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
		// Data that starts a PPMd model gives its size in MiB.
		const startsModel = 0xa0
		if start := peek(data, b.headerSize, 2); flags&isEncrypted == 0 && len(start) == 2 && start[0]&startsModel == startsModel {
			b.dictionary = max(b.dictionary, (int64(start[1])+1)<<20)
		}
	}
	return b, nil
}

func readRAR5Block(data *io.SectionReader) (b rarBlock, err error) {
	const (
		fileBlock, serviceBlock, encryptionBlock, endBlock = 2, 3, 4, 5
		hasExtra, hasData                                  = 1, 2
		isFolder, hasTime, hasCRC, unknownSize             = 1, 2, 4, 8
		crcSize                                            = 4
	)
	size, n := binary.Uvarint(peek(data, crcSize, 3))
	if n <= 0 || size > maxRARHeader {
		return b, errRARBlock
	}
	b.headerSize = crcSize + int64(n) + int64(size)
	rest, err := readAt(data, crcSize+int64(n), int(size))
	if err != nil {
		return b, err
	}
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
