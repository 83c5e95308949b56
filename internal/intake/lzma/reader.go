package lzma

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"
)

const (
	// MinDictionary is the smallest dictionary. A stream that names a smaller one may still use this much.
	MinDictionary = 4096
	// stepSize bounds what is decoded ahead of the reader, so that it is still in the cache when it is read.
	stepSize = 64 << 10
)

// Decode fills out from the LZMA data at the start of in. It returns how much it wrote, even if it fails.
func Decode(out, in []byte, p Properties) (int, error) {
	d := &decoder{source: bufio.NewReader(bytes.NewReader(in)), window: window{data: out}}
	err := cmp.Or(d.reset(p), d.begin(int64(len(in))))
	for err == nil && d.at < len(out) {
		err = d.advance(len(out))
	}
	if err == nil && d.pending > 0 {
		err = errDamaged
	}
	return d.at, err
}

// A reader hands out what its step function adds to a window.
type reader struct {
	*window
	// step adds bytes to the window, as far as end at most.
	step   func(end int) error
	unread []byte
	err    error
}

func (r *reader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.wrap()
		start := r.at
		r.err = r.step(min(start+stepSize, len(r.data)))
		r.unread = r.data[min(start, r.at):r.at] // LZMA2 may have emptied the window
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// NewReader decodes LZMA data with no header, whose content has a size, or -1 if it ends in a mark.
// It allocates the dictionary at once, and leaves in the source whatever follows the data. The source's buffer must hold 32 bytes.
func NewReader(source *bufio.Reader, p Properties, dictionary, size int64) (io.Reader, error) {
	s := &stream{decoder: decoder{source: source}, left: size}
	if err := cmp.Or(s.reset(p), s.begin(math.MaxInt64)); err != nil {
		return nil, err
	}
	s.window = newWindow(dictionary)
	return &reader{window: &s.window, step: s.step}, nil
}

type stream struct {
	decoder
	// left is the size of the content that is still to come, or negative if it is not known.
	left int64
}

func (s *stream) step(end int) error {
	if s.left == 0 {
		return s.finish()
	}
	start := s.at
	if s.left > 0 {
		end = start + int(min(int64(end-start), s.left))
	}
	err := s.advance(end)
	s.left -= int64(s.at - start)
	if s.left < 0 && errors.Is(err, errEndMark) {
		return io.EOF
	}
	return err
}

// finish checks that the data ends with the content. An end mark may follow all the same.
func (s *stream) finish() error {
	if s.pending > 0 {
		return errDamaged
	}
	if s.bits.code == 0 {
		return io.EOF
	}
	start := s.at
	err := s.advance(start + 1)
	s.at = start
	if errors.Is(err, errEndMark) {
		return io.EOF
	}
	return cmp.Or(err, errDamaged)
}
