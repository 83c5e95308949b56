package intake

import (
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/zlib"
)

// isZlib decompresses the start, since the mark is only two bytes, and text such as "x^2" has it too.
func isZlib(start []byte) bool {
	const deflate, hasDictionary, minEvidence = 8, 0x20, 128
	if len(start) < 2 || start[0]&0x8f != deflate || start[1]&hasDictionary != 0 || (int(start[0])<<8|int(start[1]))%31 != 0 {
		return false
	}
	r, err := zlib.NewReader(bytes.NewReader(start))
	if err != nil {
		return false
	}
	n, err := io.CopyN(io.Discard, r, blockSize)
	switch {
	case errors.Is(err, io.EOF): // the checksum is right
		return true
	case indexBinary(start) < 0:
		return false
	case errors.Is(err, io.ErrUnexpectedEOF):
		return len(start) >= minEvidence
	}
	return err == nil || errors.Is(err, zlib.ErrChecksum) && n >= minEvidence
}

func openZlib(_ *archive, data *io.SectionReader) (*stream, error) {
	source := newMeteredReader(data)
	r, err := zlib.NewReader(source.Reader)
	return &stream{Reader: r, length: source.taken}, err
}
