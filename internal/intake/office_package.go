package intake

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"path"

	"golang.org/x/text/encoding/charmap"
)

// maxPackageHeader is room for the three paths that lie before a packaged file, or after it.
const maxPackageHeader = 64 << 10

// nativeObject yields the file in an object of Windows' Packager, or else the object as it is, under the name given.
func (a *archive) nativeObject(folder, name string, data *io.SectionReader) error {
	label, content, ok := readPackageHeader(peek(data, 0, maxPackageHeader))
	if !ok {
		return a.yieldSection(path.Join(folder, name), data)
	}
	name = path.Join(folder, cmp.Or(baseName(label), name))
	if err := a.yieldSection(name, section(data, content.start, content.end)); err != nil {
		return err
	}
	if content.end > data.Size() {
		return a.yieldMember(name, a.failed(errors.New("it is cut short")))
	}
	const longestTrailer = 4096 // the paths again, in UTF-16
	if rest := from(data, content.end); rest.Size() > longestTrailer || startsFile(rest) {
		return a.field(name+"-trailer", rest)
	}
	return nil
}

// readPackageHeader returns a packaged file's name and place. The header is the number 2, a label and a path that end in zeros,
// an icon's number, the number 3 (a link has 1), a counted temporary path, and the file's size.
func readPackageHeader(header []byte) (label string, content span, ok bool) {
	rest, ok := bytes.CutPrefix(header, []byte{2, 0})
	parts := bytes.SplitN(rest, []byte{0}, 3)
	if !ok || len(parts) < 3 || len(parts[2]) < 8 || le.Uint16(parts[2][2:]) != 3 {
		return "", span{}, false
	}
	sizeAt := int64(len(header)-len(parts[2])) + 8 + int64(le.Uint32(parts[2][4:]))
	if sizeAt+4 > int64(len(header)) {
		return "", span{}, false
	}
	name, _ := charmap.Windows1252.NewDecoder().Bytes(parts[0]) // every byte decodes
	start := sizeAt + 4
	return string(name), span{start, start + int64(le.Uint32(header[sizeAt:]))}, true
}
