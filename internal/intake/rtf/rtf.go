// Package rtf finds and decodes the objects that are embedded in a Rich Text document.
package rtf

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"iter"
	"slices"
	"strings"
)

// A scanner reads a document, and knows its place in it.
type scanner struct {
	*bufio.Reader
	data *io.SectionReader
}

func newScanner(data *io.SectionReader, offset int64) scanner {
	rest := io.NewSectionReader(data, offset, data.Size()-offset)
	return scanner{bufio.NewReader(rest), rest}
}

func (s scanner) consumed() int64 {
	read, _ := s.data.Seek(0, io.SeekCurrent) // a section always knows
	return read - int64(s.Buffered())
}

// control reads what follows a backslash: a word with its number and the space after it, or one other character.
func (s scanner) control() (word string, number int) {
	const longest = 512
	text, _ := s.Peek(longest) // an error shows again at the next read
	if len(text) == 0 {
		return "", 0
	}
	end := 0
	for end < len(text) && text[end]|0x20 >= 'a' && text[end]|0x20 <= 'z' {
		end++
	}
	if end == 0 {
		word = string(text[:1])
		_, _ = s.Discard(1)
		return word, 0
	}
	word = string(text[:end])
	negative := bytes.HasPrefix(text[end:], []byte("-"))
	if negative {
		end++
	}
	for ; end < len(text) && text[end] >= '0' && text[end] <= '9'; end++ {
		number = int(min(10*int64(number)+int64(text[end]-'0'), 1<<31-1))
	}
	if bytes.HasPrefix(text[end:], []byte(" ")) {
		end++
	}
	_, _ = s.Discard(end)
	if negative {
		return word, 0
	}
	return word, number
}

// Objects yields the offset of the data of each object.
func Objects(data *io.SectionReader) iter.Seq2[int64, error] {
	return func(yield func(int64, error) bool) {
		s := newScanner(data, 0)
		for {
			_, err := s.ReadSlice('\\')
			switch {
			case errors.Is(err, bufio.ErrBufferFull):
				continue
			case errors.Is(err, io.EOF):
				return
			case err != nil:
				yield(0, err)
				return
			}
			word, number := s.control()
			if word == "bin" {
				_, _ = s.Discard(number) // an error shows again at the next read
			}
			if word == "objdata" && !yield(s.consumed(), nil) {
				return
			}
		}
	}
}

// otherDestinations take the text of their group for themselves, even without the mark \*.
var otherDestinations = []string{
	"author", "buptim", "colortbl", "comment", "company", "creatim", "doccomm", "fldinst", "fonttbl", "footer", "footnote", "header",
	"info", "keywords", "objclass", "objdata", "objname", "operator", "pict", "result", "revtim", "stylesheet", "subject", "title",
}

// An Object reads one object's bytes. They are written as hexadecimal digits or after \bin, up to the end of their group.
type Object struct {
	source scanner
	depth  int // of groups; 0 once the object has ended
	// skipFrom is the depth of the group whose text goes elsewhere, or 0.
	skipFrom int
	raw      int // bytes left of a \bin
	half     byte
	hasHalf  bool
}

// NewObject reads the object at an offset from [Objects].
func NewObject(data *io.SectionReader, offset int64) *Object {
	return &Object{source: newScanner(data, offset), depth: 1}
}

// Consumed is how much of the document has been read.
func (o *Object) Consumed() int64 { return o.source.consumed() }

func (o *Object) Read(p []byte) (n int, err error) {
	for n < len(p) {
		if o.depth == 0 {
			return n, io.EOF
		}
		n += o.readDigits(p[n:])
		if n == len(p) {
			break
		}
		b, err := o.source.ReadByte()
		if err != nil {
			return n, err
		}
		if b, ok := o.decode(b); ok && o.skipFrom == 0 {
			p[n] = b
			n++
		}
	}
	return n, nil
}

// readDigits decodes the pairs of digits that come next, which make up nearly all of an ordinary object.
func (o *Object) readDigits(p []byte) int {
	if o.raw > 0 || o.skipFrom != 0 || o.hasHalf {
		return 0
	}
	text, _ := o.source.Peek(min(o.source.Buffered(), 2*len(p)))
	n, _ := hex.Decode(p, text) // decode takes over at the first other byte
	_, _ = o.source.Discard(2 * n)
	return n
}

// decode takes one byte of the document, and returns a byte of the object if that completes one.
func (o *Object) decode(b byte) (byte, bool) {
	switch {
	case o.raw > 0:
		o.raw--
		return b, true
	case b == '{':
		o.depth++
	case b == '}':
		if o.depth == o.skipFrom {
			o.skipFrom = 0
		}
		o.depth--
	case b == '\\':
		o.obey(o.source.control())
	case o.skipFrom == 0:
		digit := strings.IndexByte("0123456789abcdefABCDEF", b)
		if digit < 0 {
			break
		}
		if digit > 15 {
			digit -= 6
		}
		o.half = o.half<<4 | byte(digit)
		o.hasHalf = !o.hasHalf
		return o.half, !o.hasHalf
	}
	return 0, false
}

func (o *Object) obey(word string, number int) {
	switch {
	case word == "bin":
		o.raw = number
	case word == "'": // a character of text, at which Word drops a digit that is on its own
		_, _ = o.source.Discard(2) // an error shows again at the next read
		o.hasHalf = o.hasHalf && o.skipFrom != 0
	case o.depth > 1 && o.skipFrom == 0 && (word == "*" || slices.Contains(otherDestinations, word)):
		o.skipFrom = o.depth
	}
}
