package view

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/malkin-project/malkin/internal/tokens"
)

const (
	// KeptPadding is how much of a trailing run of one byte the views see.
	KeptPadding = 4096
	chunkSize   = 256 << 10
)

// ErrShrunk reports a file that ended before its stated size.
var ErrShrunk = errors.New("the file shrank while it was read")

// Layout says where a file's bytes lie in its plot.
type Layout struct {
	Length int64 // bytes rendered, once padding is cut back
	Width  int
	Rows   int64
	fill   byte // the byte that the cut padding repeats
}

// Measure finds the layout of a file's plot. It reads only the trailing run.
func Measure(src io.ReaderAt, size int64, width RowWidth) (Layout, error) {
	if size < 1 || width == UnknownWidth {
		return Layout{}, errors.New("rendering needs a row width and at least one byte")
	}
	var l Layout
	start := size // of the trailing run
	for buf := make([]byte, 512); start > 0; {
		block := buf[:min(int64(len(buf)), start)]
		if err := readAt(src, block, start-int64(len(block))); err != nil {
			return Layout{}, err
		}
		if start == size {
			l.fill = block[len(block)-1]
		}
		if bytes.Count(block, []byte{l.fill}) < len(block) {
			for i := len(block) - 1; block[i] == l.fill; i-- {
				start--
			}
			break
		}
		start -= int64(len(block))
		if len(buf) < chunkSize {
			buf = make([]byte, 8*len(buf))
		}
	}
	l.Length = min(size, start+KeptPadding)
	l.Width = width.For(l.Length)
	l.Rows = max(1, l.Length/int64(l.Width))
	return l, nil
}

type workspace struct {
	chunk   [chunkSize]byte
	pairs   pairCounts
	tallies pairTallies
	resizer resizer
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// Read is [Render], and adds the tokens and the SHA-256 of the whole file in the same pass.
func Read(src io.ReaderAt, size int64, width RowWidth, tee io.Writer) (*Views, error) {
	sum := sha256.New()
	v, err := RenderWithTokens(src, size, width, also(sum, tee))
	if err != nil {
		return nil, err
	}
	v.SHA256 = [sha256.Size]byte(sum.Sum(nil))
	return v, nil
}

// RenderWithTokens is [Read] without the SHA-256.
func RenderWithTokens(src io.ReaderAt, size int64, width RowWidth, tee io.Writer) (*Views, error) {
	collector := tokens.NewCollector(size)
	v, err := Render(src, size, width, also(collector, tee))
	if err != nil {
		return nil, err
	}
	v.Tokens = collector.Tokens()
	return v, nil
}

// also returns a writer to w and to tee, if there is one.
func also(w, tee io.Writer) io.Writer {
	if tee == nil {
		return w
	}
	return io.MultiWriter(w, tee)
}

// Render draws a file's three images in one pass and in constant memory.
// Every byte of the file, padding included, is also written to tee, if there is one.
func Render(src io.ReaderAt, size int64, width RowWidth, tee io.Writer) (*Views, error) {
	l, err := Measure(src, size, width)
	if err != nil {
		return nil, err
	}
	if tee == nil {
		tee = io.Discard
	}
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	w.pairs = pairCounts{}
	w.resizer.reset(l.Width, l.Rows)

	v := &Views{Head: make([]byte, HeadSize), Width: width}
	step := int64(chunkSize / l.Width * l.Width)
	var last byte
	for offset := int64(0); offset < l.Length; offset += step {
		chunk := w.chunk[:min(step, l.Length-offset)]
		if err := readAt(src, chunk, offset); err != nil {
			return nil, err
		}
		if _, err := tee.Write(chunk); err != nil {
			return nil, err
		}
		if offset == 0 {
			copy(v.Head, chunk)
		} else {
			w.pairs[Cell(last, chunk[0])]++
		}
		w.pairs.add(chunk, &w.tallies)
		last = chunk[len(chunk)-1]
		if l.Length < int64(l.Width) {
			clear(w.chunk[len(chunk):l.Width])
			chunk = w.chunk[:l.Width]
		}
		w.resizer.add(chunk)
	}
	if rest := size - l.Length; rest > 0 && tee != io.Discard {
		for padding := bytes.Repeat([]byte{l.fill}, int(min(rest, chunkSize))); rest > 0; rest -= chunkSize {
			if _, err := tee.Write(padding[:min(rest, chunkSize)]); err != nil {
				return nil, err
			}
		}
	}
	v.Plot, v.Pairs = w.resizer.finish(), w.pairs.image()
	return v, nil
}

func readAt(src io.ReaderAt, p []byte, offset int64) error {
	n, err := src.ReadAt(p, offset)
	switch {
	case n == len(p):
		return nil
	case errors.Is(err, io.EOF):
		return fmt.Errorf("%w: no byte at offset %d", ErrShrunk, offset+int64(n))
	}
	return err
}
