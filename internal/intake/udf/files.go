package udf

import (
	"errors"
	"io"
	"slices"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/malkin-project/malkin/internal/intake/volume"
)

// The types of file.
const (
	folderType  = 4
	streamsType = 13
)

var errVisited = errors.New("its descriptors loop")

// descriptor reads a file's descriptor, once.
func (w *walker) descriptor(a address, tags ...uint16) (d []byte, offset int64, err error) {
	offset, err = w.offset(a)
	if err != nil {
		return nil, 0, err
	}
	if w.visited[offset] {
		return nil, 0, errVisited
	}
	d = w.read(offset)
	if d == nil || !slices.Contains(tags, le.Uint16(d)) {
		return nil, 0, errors.New("its descriptor is missing or malformed")
	}
	w.visited[offset] = true
	return d, offset, nil
}

// entry walks a file or a folder.
func (w *walker) entry(name string, a address) error {
	if len(name) > volume.MaxPath {
		return w.visitor.Damaged(name, errors.New("its folders nest too deep"))
	}
	d, offset, err := w.descriptor(a, fileTag, extendedFileTag)
	if errors.Is(err, errVisited) { // a further link to what has been walked
		return nil
	}
	if err != nil {
		return w.visitor.Damaged(name, err)
	}
	headerSize := int64(176)
	if le.Uint16(d) == extendedFileTag {
		headerSize = 216
	}
	listAt := headerSize + int64(le.Uint32(d[headerSize-8:]))
	listEnd := listAt + int64(le.Uint32(d[headerSize-4:]))
	if listEnd > w.blockSize {
		return w.visitor.Damaged(name, errors.New("its descriptor is longer than a block"))
	}
	w.visitor.Structure(offset, offset+headerSize)
	if err := w.visitor.Field(name+":attributes", offset+headerSize, offset+listAt); err != nil {
		return err
	}
	content, err := w.content(d[34]&7, d[listAt:listEnd], offset+listAt, a.partition)
	size := int64(le.Uint64(d[56:]))
	if err == nil && (size < 0 || size > content.Size()) {
		err = errors.New("it is longer than its extents")
	}
	switch {
	case err != nil:
		err = w.visitor.Damaged(name, err)
	case d[27] == streamsType:
		err = w.folder(name+":", content.Slice(0, size))
	case d[27] == folderType && name == "":
		err = w.folder("", content.Slice(0, size))
	case d[27] == folderType:
		err = w.folder(name+"/", content.Slice(0, size))
	default:
		err = w.visitor.File(name, content.Slice(0, size))
	}
	if err != nil || le.Uint16(d) != extendedFileTag {
		return err
	}
	return w.streams(name, d[152:])
}

// streams walks the named streams to which a long allocation descriptor points, if it points anywhere.
func (w *walker) streams(name string, descriptor []byte) error {
	if le.Uint32(descriptor) == 0 {
		return nil
	}
	if err := w.visitor.Step(); err != nil {
		return err
	}
	return w.entry(name+":streams", longAddress(descriptor))
}

// content follows the list of allocation descriptors that lies at an offset.
func (w *walker) content(form byte, list []byte, offset int64, partition uint16) (content volume.Extents, err error) {
	const short, long, embedded = 0, 1, 3
	const recorded, continued = 0, 3
	if form == embedded {
		content.Add(offset, int64(len(list)))
		return content, nil
	}
	if form != short && form != long {
		return nil, errors.New("its extents are of a form that UDF does not allow")
	}
	width := 8 << form
	for len(list) >= width && le.Uint32(list) != 0 {
		if err := w.visitor.Step(); err != nil {
			return nil, err
		}
		w.visitor.Structure(offset, offset+int64(width))
		kind, size := le.Uint32(list)>>30, int64(le.Uint32(list)&(1<<30-1))
		a := address{le.Uint32(list[4:]), partition}
		if form == long {
			a = longAddress(list)
		}
		list, offset = list[width:], offset+int64(width)
		start := int64(volume.Hole)
		switch kind {
		case continued:
			list, offset, err = w.continuation(a)
			size = 0
		case recorded:
			start, err = w.offset(a)
		}
		if err != nil {
			return nil, err
		}
		content.Add(start, size)
	}
	return content, nil
}

// continuation returns the next part of a list of allocation descriptors, and its offset.
func (w *walker) continuation(a address) ([]byte, int64, error) {
	const headerSize = 24
	d, offset, err := w.descriptor(a, continuationTag)
	if err != nil {
		return nil, 0, err
	}
	w.visitor.Structure(offset, offset+headerSize)
	end := min(headerSize+int64(le.Uint32(d[20:])), w.blockSize)
	return d[headerSize:end], offset + headerSize, nil
}

func (w *walker) folder(dir string, content volume.Extents) error {
	const headerSize, maxImplementationUse = 38, 64
	const deleted, parent = 4, 8
	records := content.Reader(w.data)
	header := make([]byte, headerSize)
	for offset := int64(0); offset < records.Size(); {
		if err := w.visitor.Step(); err != nil {
			return err
		}
		if volume.ReadFull(records, header, offset) != nil || le.Uint16(header) != identifierTag {
			return w.visitor.Damaged(dir, errors.New("a folder record is malformed"))
		}
		implementationUse := int64(le.Uint16(header[36:]))
		nameAt := offset + headerSize + implementationUse
		name := make([]byte, header[19])
		if volume.ReadFull(records, name, nameAt) != nil {
			return w.visitor.Damaged(dir, io.ErrUnexpectedEOF)
		}
		end := (nameAt + int64(len(name)) + 3) &^ 3
		if implementationUse > maxImplementationUse {
			w.markPart(content, offset, offset+headerSize)
			offset = nameAt
		}
		w.markPart(content, offset, end)
		offset = end
		if header[18]&(deleted|parent) != 0 {
			continue
		}
		if err := w.entry(dir+decodeName(name), longAddress(header[20:])); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) markPart(content volume.Extents, start, end int64) {
	for _, extent := range content.Slice(start, end-start) {
		if extent.Start != volume.Hole {
			w.visitor.Structure(extent.Start, extent.Start+extent.Size)
		}
	}
}

// decodeName decodes a name, whose first byte is the number of bits in each character.
func decodeName(raw []byte) string {
	if len(raw) < 2 {
		return "unnamed"
	}
	decoder := charmap.ISO8859_1.NewDecoder()
	if raw[0] == 16 {
		decoder = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	}
	name, _ := decoder.Bytes(raw[1:]) // it replaces what it cannot decode
	return string(name)
}
