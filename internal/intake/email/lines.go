package email

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// A lineReader reads lines of any length that end in LF, CR LF or a bare CR, and knows where each lies.
type lineReader struct {
	data     *io.SectionReader
	buffered *bufio.Reader
	// text is the line without its break, cut to maxHeader bytes.
	text []byte
	// The line lies from start to textEnd, and its break from there to end.
	start, textEnd, end int64
	err                 error
}

func newLineReader(data *io.SectionReader) *lineReader {
	l := &lineReader{data: data, buffered: bufio.NewReader(nil)}
	l.seek(0)
	return l
}

// seek makes the next line start at an offset.
func (l *lineReader) seek(offset int64) {
	l.buffered.Reset(l.section(offset, l.data.Size()))
	l.end = offset
}

func (l *lineReader) section(start, end int64) *io.SectionReader {
	return io.NewSectionReader(l.data, start, max(end-start, 0))
}

// next reads a line, and reports whether there was one.
func (l *lineReader) next() bool {
	l.text = l.text[:0]
	l.start = l.end
	for {
		chunk := l.peek(max(l.buffered.Buffered(), 1))
		length := bytes.IndexAny(chunk, "\r\n")
		ended := length >= 0 || len(chunk) == 0
		if length < 0 {
			length = len(chunk)
		}
		l.text = append(l.text, chunk[:min(length, maxHeader-len(l.text))]...)
		l.discard(length)
		if ended {
			break
		}
	}
	l.textEnd = l.end
	l.discard(breakLength(l.peek(3)))
	return l.end > l.start
}

func breakLength(p []byte) int {
	switch {
	case bytes.HasPrefix(p, []byte("\r\n")):
		return 2
	case bytes.HasPrefix(p, []byte("\r\r\n")): // CR LF, after a program has put a CR before each LF
		return 3
	}
	return min(len(p), 1)
}

// peek returns up to n bytes after the line.
func (l *lineReader) peek(n int) []byte {
	p, err := l.buffered.Peek(n)
	if err != nil && !errors.Is(err, io.EOF) {
		l.err = err
	}
	return p
}

func (l *lineReader) discard(n int) {
	n, _ = l.buffered.Discard(n) // they were peeked
	l.end += int64(n)
}

func (l *lineReader) hasPrefix(prefix string) bool {
	return len(l.text) >= len(prefix) && string(l.text[:len(prefix)]) == prefix
}

// hasPrefixFold is hasPrefix in any case.
func (l *lineReader) hasPrefixFold(prefix string) bool {
	return len(l.text) >= len(prefix) && bytes.EqualFold(l.text[:len(prefix)], []byte(prefix))
}

// trimmed returns the line without the spaces around it.
func (l *lineReader) trimmed() []byte { return bytes.Trim(l.text, " \t") }
