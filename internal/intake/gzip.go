package intake

import (
	"io"

	"github.com/klauspost/compress/gzip"
)

func isGzip(start []byte) bool { return hasAt(start, 0, "\x1f\x8b\x08") }

func openGzip(a *archive, data *io.SectionReader) (*stream, error) {
	source := newMeteredReader(data)
	r, err := gzip.NewReader(source.Reader)
	if err != nil {
		return nil, err
	}
	r.Multistream(false)
	s := &stream{Reader: r, length: source.taken}

	// The library refuses a name or comment of over 512 bytes, which leaves only the extra field to hold a file.
	const extraAt = 12
	if size := len(r.Extra); size >= minContainer {
		s.scanFields = func() error {
			extra, err := readAt(data, extraAt, size)
			if err != nil {
				return err
			}
			return a.extraFields(extra)
		}
		return s, a.skip(int64(size))
	}
	return s, nil
}
