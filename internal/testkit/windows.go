package testkit

import (
	"encoding/binary"
	"slices"
	"unicode/utf16"
)

// Wide returns text as UTF-16LE.
func Wide(text string) []byte {
	return Must(binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(text))))
}

// Shortcut returns the header of a Windows shortcut, followed by the parts that its flags announce.
func Shortcut(flags uint32, parts ...[]byte) []byte {
	header := make([]byte, 76)
	copy(header, "L\x00\x00\x00\x01\x14\x02\x00\x00\x00\x00\x00\xc0\x00\x00\x00\x00\x00\x00F")
	binary.LittleEndian.PutUint32(header[20:], flags)
	return append(header, slices.Concat(parts...)...)
}
