package clamd

import (
	"encoding/binary"
	"errors"
	"io"
)

// stream reads INSTREAM's chunks: each a 32-bit length and that many bytes, up to one of length 0.
type stream struct {
	r    io.Reader
	left uint32
	// err ends the stream. It is io.EOF only after the last chunk.
	err error
}

func (s *stream) Read(p []byte) (n int, err error) {
	if s.err != nil {
		return 0, s.err
	}
	if s.left == 0 {
		err = binary.Read(s.r, binary.BigEndian, &s.left)
		if err == nil && s.left == 0 {
			s.err = io.EOF
			return 0, s.err
		}
	}
	if err == nil {
		n, err = s.r.Read(p[:min(int64(len(p)), int64(s.left))])
		s.left -= uint32(n)
	}
	if errors.Is(err, io.EOF) { // a file cut short must not pass for a whole one
		err = io.ErrUnexpectedEOF
	}
	s.err = err
	return n, err
}

// discard reads the rest of the stream.
func (s *stream) discard() error {
	_, err := io.Copy(io.Discard, s)
	return err
}
