package intake

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"strconv"
	"strings"
)

// cpio's headers are described in the manual page cpio(5). Libraries read only the newest kind, and do not say where an archive ends.

const maxCpioHeader, maxCpioName = 110, 64 << 10

// A cpioHeader is followed by a name and data, each of which starts at a multiple of alignment.
type cpioHeader struct {
	length, alignment        int64
	mode, nameSize, dataSize int64
}

func parseCpioHeader(p []byte) (h cpioHeader, ok bool) {
	ok = true
	number := func(at, width, base int) int64 {
		n, err := strconv.ParseUint(string(p[at:at+width]), base, 60)
		ok = ok && err == nil
		return int64(n)
	}
	binaryHeader := func(order binary.ByteOrder) cpioHeader {
		word := func(at int) int64 { return int64(order.Uint16(p[at:])) }
		return cpioHeader{length: 26, alignment: 2, mode: word(6), nameSize: word(20), dataSize: word(22)<<16 | word(24)}
	}
	switch {
	case len(p) >= 110 && (hasAt(p, 0, "070701") || hasAt(p, 0, "070702")):
		h = cpioHeader{length: 110, alignment: 4, mode: number(14, 8, 16), nameSize: number(94, 8, 16), dataSize: number(54, 8, 16)}
	case len(p) >= 76 && hasAt(p, 0, "070707"):
		h = cpioHeader{length: 76, alignment: 1, mode: number(18, 6, 8), nameSize: number(59, 6, 8), dataSize: number(65, 11, 8)}
	case len(p) >= 26 && hasAt(p, 0, "\xc7\x71"):
		h = binaryHeader(binary.LittleEndian)
	case len(p) >= 26 && hasAt(p, 0, "\x71\xc7"):
		h = binaryHeader(binary.BigEndian)
	}
	return h, ok && h.nameSize > 1 && h.nameSize <= maxCpioName
}

func (h cpioHeader) align(offset int64) int64 { return offset + -offset&(h.alignment-1) }

// isCpio also asks for a name after the header, since the oldest mark is only two bytes.
func isCpio(start []byte, _ io.ReaderAt) bool {
	h, ok := parseCpioHeader(start)
	if !ok || h.length+h.nameSize > int64(len(start)) {
		return false
	}
	name := start[h.length:][:h.nameSize]
	return name[len(name)-1] == 0 && indexBinary(name) == len(name)-1
}

func listCpio(a *archive) error {
	const kindBits, symlink = 0o170000, 0o120000
	for offset := int64(0); ; {
		h, ok := parseCpioHeader(peek(a.data, offset, maxCpioHeader))
		if !ok {
			return errors.New("an entry's header is missing or malformed")
		}
		field, err := readAt(a.data, offset+h.length, int(h.nameSize))
		if err != nil {
			return err
		}
		name := strings.TrimRight(string(field), "\x00")
		start := h.align(offset + h.length + h.nameSize)
		if name == "TRAILER!!!" {
			a.claim(offset, start)
			return nil
		}
		data := section(a.data, start, start+h.dataSize)
		if h.dataSize > 0 && h.mode&kindBits != symlink {
			err = a.member(name, h.dataSize, reading(&checked{Reader: data, left: h.dataSize}))
		} else { // a folder, a device, a link or an empty file
			err = cmp.Or(a.spendMember(), a.label(field), a.field(name, data))
		}
		if err != nil {
			return err
		}
		next := h.align(start + h.dataSize)
		a.claim(offset, next)
		offset = next
	}
}
