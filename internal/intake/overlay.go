package intake

import (
	"encoding/binary"
	"io"
)

// overlayStart returns the offset after the headers and sections of a PE or ELF file. For any other file it is 0.
// debug/pe and debug/elf would read symbols and names too, which every scan would pay for.
func overlayStart(start []byte, data *io.SectionReader) int64 {
	var end int64
	switch {
	case hasAt(start, 0, "MZ"):
		end = peEnd(start, data)
	case hasAt(start, 0, "\x7fELF"):
		end = elfEnd(start, data)
	}
	if end < 0 || end > data.Size() { // the headers cannot be trusted
		return 0
	}
	return end
}

// peekStart is peek, with no reading for what lies in the file's start.
func peekStart(start []byte, data io.ReaderAt, offset int64, n int) []byte {
	if offset >= 0 && offset <= int64(len(start)-n) {
		return start[offset:][:n]
	}
	return peek(data, offset, n)
}

func peEnd(start []byte, data io.ReaderAt) (end int64) {
	const pointerAt, headerSize, sectionSize, maxSections = 0x3c, 24, 40, 1024
	if len(start) < pointerAt+4 {
		return 0
	}
	at := int64(le.Uint32(start[pointerAt:]))
	header := peekStart(start, data, at, headerSize)
	if len(header) < headerSize || !hasAt(header, 0, "PE\x00\x00") {
		return 0
	}
	count := min(int(le.Uint16(header[6:])), maxSections)
	table := peekStart(start, data, at+headerSize+int64(le.Uint16(header[20:])), count*sectionSize)
	for ; len(table) >= sectionSize; table = table[sectionSize:] {
		size, offset := int64(le.Uint32(table[16:])), int64(le.Uint32(table[20:]))
		if size > 0 {
			end = max(end, offset+size)
		}
	}
	return end
}

func elfEnd(start []byte, data io.ReaderAt) int64 {
	const headerSize, is32Bit, isBigEndian, maxTable = 64, 1, 2, 64 << 10
	if len(start) < headerSize {
		return 0
	}
	var order binary.ByteOrder = le
	if start[5] == isBigEndian {
		order = binary.BigEndian
	}
	width := 8
	word := func(p []byte) int64 { return int64(min(order.Uint64(p), 1<<60)) }
	if start[4] == is32Bit {
		width = 4
		word = func(p []byte) int64 { return int64(order.Uint32(p)) }
	}
	segmentsAt, sectionsAt := word(start[24+width:]), word(start[24+2*width:])
	counts := start[30+3*width:]
	segmentSize, segments := int(order.Uint16(counts)), int(order.Uint16(counts[2:]))
	end := sectionsAt + int64(order.Uint16(counts[4:]))*int64(order.Uint16(counts[6:]))
	if segmentSize < 5*width {
		return end
	}
	table := peekStart(start, data, segmentsAt, min(segments*segmentSize, maxTable))
	for ; len(table) >= segmentSize; table = table[segmentSize:] {
		end = max(end, word(table[width:])+word(table[4*width:]))
	}
	return end
}
