package intake

import (
	"bytes"
	"fmt"
	"io"
)

// These are GUIDs of MS-ONESTORE. Every attachment and picture of a section lies in a FileDataStoreObject.
const (
	oneNoteMagic      = "\xe4\x52\x5c\x7b\x8c\xd8\xa7\x4d\xae\xb1\x53\x78\xd0\x29\x96\xd3"
	oneNoteFileHeader = "\xe7\x16\xe3\xbd\x65\x26\x11\x45\xa4\xc4\x8d\x4d\x0b\x7a\x9e\xac"
	oneNoteFileFooter = "\x22\xa7\xfb\x71\x79\x0f\x0b\x4a\xbb\x13\x89\x92\x56\x42\x6b\x24"
	// oneNotePackaged is the format of a section that was downloaded from a server, and is stored in another way.
	oneNotePackaged   = "\x2f\xe9\x8d\x63\xd4\xa6\xc1\x4b\x9a\x36\xb3\xfc\x25\x11\xa5\xb7"
	oneNoteFormatAt   = 48
	oneNoteHeaderSize = 36
)

func isOneNoteWithFiles(start []byte, data io.ReaderAt) bool {
	if !hasAt(start, 0, oneNoteMagic) {
		return false
	}
	at, err := find(sized(data), 0, oneNoteFileHeader)
	return err != nil || at < sized(data).Size()
}

func listOneNote(a *archive) error {
	a.claimDocument()
	var offset, total int64
	for {
		at, err := find(a.data, offset, oneNoteFileHeader)
		if err != nil || at == a.data.Size() {
			return err
		}
		header, err := readAt(a.data, at, oneNoteHeaderSize)
		if err != nil {
			return err
		}
		name := fmt.Sprint("file-", a.seen+1)
		start, size := at+oneNoteHeaderSize, le.Uint64(header[len(oneNoteFileHeader):])
		offset = start
		if size > uint64(a.data.Size()-start) {
			if err := a.yieldMember(name, a.failed(io.ErrUnexpectedEOF)); err != nil {
				return err
			}
			continue
		}
		end := start + int64(size)
		total += int64(size)
		if err := a.checkOverlap(total); err != nil {
			return err
		}
		if err := a.yieldSection(name, section(a.data, start, end)); err != nil {
			return err
		}
		// Only the footer confirms the size. Without it, the next file may lie within this one.
		const maxPadding = 7
		if after := peek(a.data, end, maxPadding+len(oneNoteFileFooter)); bytes.Contains(after, []byte(oneNoteFileFooter)) {
			offset = end
		}
	}
}
