package intake

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/malkin-project/malkin/internal/view"
)

// Every byte of a container belongs to a member, or is the container's own structure, or is dealt with here.

const (
	// minContainer is the size of the smallest container, an empty gzip.
	minContainer = 20
	// longField and longComment are the sizes from which a binary field and a text field are scanned.
	longField   = 256
	longComment = 1024
)

// claim marks the container's bytes from start to end as accounted for.
func (a *archive) claim(start, end int64) {
	last := len(a.claimed) - 1
	if last >= 0 && a.claimed[last].end == start {
		a.claimed[last].end = max(start, end)
	} else if start < end {
		a.claimed = append(a.claimed, span{start, end})
	}
}

// claimAll is for a format that passes on its stray bytes itself.
func (a *archive) claimAll() { a.claim(0, a.data.Size()) }

// scanUnclaimed passes whatever the format has not claimed to [archive.stray].
func (a *archive) scanUnclaimed() error {
	if len(a.claimed) == 0 {
		return errors.New("none of it can be read")
	}
	slices.SortFunc(a.claimed, func(x, y span) int { return cmp.Compare(x.start, y.start) })
	var offset int64
	for _, next := range append(a.claimed, span{a.data.Size(), a.data.Size()}) {
		if next.start > offset {
			if err := a.stray(fmt.Sprint("bytes-at-", offset), section(a.data, offset, next.start)); err != nil {
				return err
			}
		}
		offset = max(offset, next.end)
	}
	return nil
}

// stray yields as a member bytes that the format has no place for, unless they are padding or too few to be a file.
// If they are not a program, a container or text, a file may start anywhere in them, so the container is also partial.
func (a *archive) stray(name string, data *io.SectionReader) error {
	if data.Size() < minContainer {
		return nil
	}
	start, err := skipPadding(data)
	if err != nil {
		return err
	}
	data = from(data, start)
	if !startsFile(data) {
		if small, err := endsWithin(data, view.MinSize); small || err != nil {
			return err
		}
		if !isText(data) {
			a.unknown += data.Size()
		}
	}
	return a.yieldSection(name, data)
}

// skipPadding returns the offset after the zeros that data starts with, less those that belong to the container there.
func skipPadding(data *io.SectionReader) (int64, error) {
	start, err := skipAny(data, 0, "\x00")
	if err != nil {
		return 0, err
	}
	if start >= systemAreaSize && isDiscImage(nil, from(data, start-systemAreaSize)) {
		return start - systemAreaSize, nil
	}
	// A tar starts with its first member's name, which may be empty.
	const nameSize = 100
	if start >= nameSize && hasAt(peek(data, start-nameSize, tarBlock), tarMagicAt, tarMagic) {
		return start - nameSize, nil
	}
	return start, nil
}

// strayStream is [archive.stray] for the rest of a stream.
func (a *archive) strayStream(name string, r *bufio.Reader) error {
	if _, err := r.Peek(1); errors.Is(err, io.EOF) {
		return nil
	}
	rest := a.read(-1, reading(r))
	defer rest.Close()
	if rest.Err != nil {
		return rest.Err
	}
	return a.stray(name, rest.Untimed())
}

// field yields as a member a comment, or another field in which a format allows any content, if it could hold a file.
func (a *archive) field(name string, data *io.SectionReader) error {
	if data.Size() < minContainer {
		return nil
	}
	if startsFile(data) {
		return a.yieldSection(name, data)
	}
	start, err := skipPadding(data)
	if err != nil {
		return err
	}
	content := from(data, start)
	if start > 0 && startsFile(content) {
		return a.yieldSection(name, content)
	}
	limit := int64(longField)
	if isText(section(content, 0, longField)) {
		limit = longComment
	}
	if small, err := endsWithin(content, limit); small || err != nil {
		return err
	}
	return a.yieldSection(name, data)
}

// label is [archive.field] for a name or a header, which is the container's own at any length so long as it is text.
func (a *archive) label(text []byte) error {
	if len(text) < view.MinSize || indexBinary(bytes.TrimRight(text, "\x00")) < 0 {
		return nil
	}
	return a.field("name-field", Literal(text))
}

// extraFields passes on each of the tagged fields that zip and gzip headers carry.
func (a *archive) extraFields(extra []byte) error {
	fields, ok := splitExtra(extra)
	if !ok {
		return a.field("extra-field", Literal(extra))
	}
	const unicodePath, unicodePathPrefix = 0x7075, 5
	for _, f := range fields {
		if f.tag == unicodePath && len(f.data) > unicodePathPrefix && indexBinary(f.data[unicodePathPrefix:]) < 0 {
			continue
		}
		if err := a.field("extra-field", Literal(f.data)); err != nil {
			return err
		}
	}
	return nil
}

type extraField struct {
	tag  uint16
	data []byte
}

// splitExtra returns the fields, and whether they make up all of extra.
func splitExtra(extra []byte) (fields []extraField, ok bool) {
	for len(extra) >= 4 {
		end := 4 + int(le.Uint16(extra[2:]))
		if end > len(extra) {
			return fields, false
		}
		if end > 4 {
			fields = append(fields, extraField{le.Uint16(extra), extra[4:end]})
		}
		extra = extra[end:]
	}
	return fields, true
}

// endsWithin reports whether data, less the zeros at its end, is shorter than size.
func endsWithin(data *io.SectionReader, size int64) (bool, error) {
	next, err := skipAny(data, size-1, "\x00")
	return next == data.Size(), err
}

func (a *archive) yieldSection(name string, data *io.SectionReader) error {
	return a.yieldMember(name, a.read(data.Size(), reading(from(data, 0))))
}
