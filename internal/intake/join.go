package intake

import (
	"bytes"
	"errors"
	"io"
)

// Literal returns bytes as a part for [Join].
func Literal(p []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(p), 0, int64(len(p)))
}

// Join reads as its parts one after another, without copying them.
func Join(parts ...*io.SectionReader) *io.SectionReader {
	var size int64
	for _, part := range parts {
		size += part.Size()
	}
	return io.NewSectionReader(joined(parts), 0, size)
}

type joined []*io.SectionReader

func (j joined) ReadAt(p []byte, offset int64) (n int, err error) {
	for _, part := range j {
		if offset < part.Size() && n < len(p) {
			want := int(min(int64(len(p)-n), part.Size()-offset))
			got, err := part.ReadAt(p[n:n+want], offset)
			if n += got; got < want || err != nil && !errors.Is(err, io.EOF) {
				return n, err
			}
		}
		offset = max(0, offset-part.Size())
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}
