package fat

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf16"

	"golang.org/x/text/encoding/charmap"

	"github.com/malkin-project/malkin/internal/intake/volume"
)

const (
	entrySize     = 32
	maxFolderSize = entrySize << 16
	maxLongName   = 260

	deletedMark = 0xe5

	labelAttribute     = 0x08
	folderAttribute    = 0x10
	longNameAttributes = 0x0f
)

// subfolder walks a folder that lies in a chain of clusters. Its name is empty, or ends in a slash.
func (w *walker) subfolder(name string, cluster int64) error {
	if len(name) > volume.MaxPath {
		return w.visitor.Damaged(name, errors.New("its folders nest too deep"))
	}
	content, err := w.chain(cluster, maxFolderSize)
	w.markChain(content)
	if err != nil {
		if err := w.visitor.Damaged(name, err); err != nil {
			return err
		}
	}
	return w.folder(name, content)
}

func (w *walker) folder(dir string, content volume.Extents) error {
	entries := bufio.NewReader(content.Reader(w.data))
	entry := make([]byte, entrySize)
	var long longName
	var length int64
	for ; length < content.Size(); length += entrySize {
		if _, err := io.ReadFull(entries, entry); err != nil {
			return w.visitor.Damaged(dir, err)
		}
		if entry[0] == 0 {
			break
		}
		if err := w.visitor.Step(); err != nil {
			return err
		}
		if entry[0] != deletedMark && entry[11]&0x3f == longNameAttributes {
			long.add(entry)
			continue
		}
		if err := w.entry(dir, long.nameOf(entry), entry); err != nil {
			return err
		}
		long = longName{}
	}
	for _, extent := range content.Slice(0, length) {
		w.visitor.Structure(extent.Start, extent.Start+extent.Size)
	}
	return nil
}

func (w *walker) entry(dir, name string, entry []byte) error {
	isDots := bytes.HasPrefix(entry, []byte(".          ")) || bytes.HasPrefix(entry, []byte("..         "))
	if entry[0] == deletedMark || entry[11]&labelAttribute != 0 || isDots {
		return nil
	}
	cluster := int64(le.Uint16(entry[26:]))
	if w.entryBits == 32 {
		cluster |= int64(le.Uint16(entry[20:])) << 16
	}
	if entry[11]&folderAttribute != 0 {
		return w.subfolder(dir+name+"/", cluster)
	}
	size := int64(le.Uint32(entry[28:]))
	content, err := w.chain(cluster, size)
	if err == nil && content.Size() < size {
		err = errors.New("its chain of clusters ends early")
	}
	if err != nil {
		return w.visitor.Damaged(dir+name, err)
	}
	w.markChain(content)
	return w.visitor.File(dir+name, content)
}

// A longName is gathered from the entries before a file's own, last part first.
type longName struct {
	units    []uint16
	checksum byte
}

func (l *longName) add(entry []byte) {
	const lastPart = 0x40
	if entry[0]&lastPart != 0 || len(l.units) >= maxLongName {
		l.units = nil
	}
	var part []uint16
	for _, at := range []int{1, 3, 5, 7, 9, 14, 16, 18, 20, 22, 24, 28, 30} {
		part = append(part, le.Uint16(entry[at:]))
	}
	l.units = slices.Concat(part, l.units)
	l.checksum = entry[13]
}

// nameOf returns the long name if it belongs to the entry, and else the entry's short name.
func (l *longName) nameOf(entry []byte) string {
	var checksum byte
	for _, b := range entry[:11] {
		checksum = checksum>>1 + checksum<<7 + b
	}
	name, _, _ := strings.Cut(string(utf16.Decode(l.units)), "\x00")
	if name != "" && checksum == l.checksum {
		return name
	}
	const lowerBase, lowerExtension = 0x08, 0x10
	name = shortPart(entry[:8], entry[12]&lowerBase != 0)
	if extension := shortPart(entry[8:11], entry[12]&lowerExtension != 0); extension != "" {
		name += "." + extension
	}
	return name
}

func shortPart(raw []byte, lower bool) string {
	text, _ := charmap.CodePage437.NewDecoder().Bytes(bytes.TrimRight(raw, " ")) // every byte has a character
	if lower {
		text = bytes.ToLower(text)
	}
	return string(text)
}
