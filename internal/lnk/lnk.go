// Package lnk reads what a Windows shortcut runs. The format is Microsoft's MS-SHLLINK.
package lnk

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"github.com/malkin-project/malkin/result"
)

var le = binary.LittleEndian

const (
	magic      = "L\x00\x00\x00\x01\x14\x02\x00\x00\x00\x00\x00\xc0\x00\x00\x00\x00\x00\x00F"
	headerSize = 76
	// maxSize is more than an item list and five strings can take together.
	maxSize = 1 << 20
	// maxPath is the most characters that Windows reads of a string other than the arguments and the icon.
	maxPath = 260
)

// The flags of the header.
const (
	hasItemList = 1 << iota
	hasLinkInfo
	hasName
	hasRelativePath
	hasWorkingDirectory
	hasArguments
	hasIcon
	isUnicode
)

// Is reports whether a file starts as a shortcut does.
func Is(start []byte) bool { return bytes.HasPrefix(start, []byte(magic)) }

// Read returns what a shortcut runs. With an error, it returns what could be read.
func Read(r io.Reader) (result.Shortcut, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxSize))
	if err != nil {
		return result.Shortcut{}, err
	}
	c := cursor{rest: data}
	c.flags = number(c.take(headerSize), 20, 4)
	var itemPath, infoPath string
	if c.flags&hasItemList != 0 {
		size := number(c.take(2), 0, 2)
		itemPath = itemListPath(c.take(size))
	}
	if c.flags&hasLinkInfo != 0 {
		infoPath = linkInfoPath(c.take(number(c.rest, 0, 4)))
	}
	var s result.Shortcut
	c.text(hasName)
	relativePath := c.text(hasRelativePath)
	s.WorkingDirectory = c.text(hasWorkingDirectory)
	s.Arguments = c.text(hasArguments)
	s.Icon = c.text(hasIcon)
	// The item list is what Windows follows, so the other paths may be decoys.
	s.Target = cmp.Or(itemPath, environmentPath(c.rest), infoPath, relativePath)
	if c.short {
		return s, errors.New("the shortcut is cut short")
	}
	return s, nil
}

type cursor struct {
	rest  []byte
	flags int64
	short bool
}

func (c *cursor) take(n int64) []byte {
	if n > int64(len(c.rest)) {
		n = int64(len(c.rest))
		c.short = true
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

// text reads the counted string that a flag announces.
func (c *cursor) text(flag int64) string {
	if c.flags&flag == 0 {
		return ""
	}
	count := number(c.take(2), 0, 2)
	if flag < hasArguments { // a larger count would hide the arguments from a reader that believed it
		count = min(count, maxPath)
	}
	if c.flags&isUnicode != 0 {
		return wide(c.take(2 * count))
	}
	return narrow(c.take(count))
}

// from returns p from an offset on, or nothing if it is shorter.
func from(p []byte, offset int64) []byte { return p[min(offset, int64(len(p))):] }

// number reads a number of two or four bytes, with zeros for any that p lacks.
func number(p []byte, offset int64, width int) int64 {
	var padded [4]byte
	copy(padded[:width], from(p, offset))
	return int64(le.Uint32(padded[:]))
}

// narrow reads up to a NUL. The file does not name its code page, so bytes that are not UTF-8 are escaped.
func narrow(p []byte) string {
	text, _, _ := bytes.Cut(p, []byte{0})
	return result.Escape(string(text))
}

// wide reads UTF-16 up to a NUL.
func wide(p []byte) string {
	text, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder().Bytes(p) // it replaces what is not valid
	return narrow(text)
}

// itemListPath joins the drive, folders and file in a list of shell items. It is empty if the list holds other things.
func itemListPath(list []byte) string {
	const classMask, root, drive, file, share = 0x70, 0x10, 0x20, 0x30, 0x40
	var parts []string
	for size := number(list, 0, 2); size > 2 && size <= int64(len(list)); size = number(list, 0, 2) {
		item := list[:size]
		list = list[size:]
		switch class := item[2] & classMask; {
		case class == root:
		case class == drive && bytes.HasPrefix(from(item, 4), []byte(":")):
			parts = []string{strings.TrimSuffix(narrow(item[3:]), `\`)}
		case class == share:
			parts = []string{narrow(from(item, 5))}
		case class == file:
			parts = append(parts, fileItemName(item))
		default:
			return ""
		}
	}
	return strings.Join(parts, `\`)
}

// fileItemName returns an item's long name or, if it has none, its short one.
func fileItemName(item []byte) string {
	const nameAt, wideName, extensionMark = 14, 0x04, "\x04\x00\xef\xbe"
	if at := bytes.Index(item, []byte(extensionMark)); at >= nameAt {
		extension := item[at-4:]
		if offset := number(extension, 16, 2); offset > 0 {
			if name := wide(from(extension, offset)); name != "" {
				return name
			}
		}
	}
	if item[2]&wideName != 0 {
		return wide(from(item, nameAt))
	}
	return narrow(from(item, nameAt))
}

func linkInfoPath(info []byte) string {
	const local, network, wideHeaderSize = 1, 2, 0x24
	field := func(offset int64) []byte { return from(info, number(info, offset, 4)) }
	base, suffix := narrow(field(16)), narrow(field(24))
	if number(info, 4, 4) >= wideHeaderSize {
		base, suffix = wide(field(28)), wide(field(32))
	}
	switch flags := number(info, 8, 4); {
	case flags&local != 0:
		return base + suffix
	case flags&network != 0:
		link := field(20)
		return narrow(from(link, number(link, 8, 4))) + `\` + suffix
	}
	return ""
}

// environmentPath returns the target in the extra blocks, which may hold variables such as %COMSPEC%.
func environmentPath(blocks []byte) string {
	const signature = 0xa0000001
	for size := number(blocks, 0, 4); size >= 8 && size <= int64(len(blocks)); size = number(blocks, 0, 4) {
		block := blocks[:size]
		if number(block, 4, 4) == signature {
			return cmp.Or(wide(from(block, 8+maxPath)), narrow(block[8:]))
		}
		blocks = blocks[size:]
	}
	return ""
}
