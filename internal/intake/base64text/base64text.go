// Package base64text finds the base64 in a text: at its start, within armour, and in data: links.
package base64text

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"iter"
	"regexp"
	"strings"
)

// A Run is one stretch of base64. It reads as the decoded bytes, until the next one is asked for.
type Run struct {
	io.Reader
	// IsLink is true in a data: link, and MediaType is what that link states, in lower case.
	IsLink    bool
	MediaType string
}

const (
	alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	// lookBack is room for a link's media type and parameters, and for a line of armour.
	lookBack   = 256
	bufferSize = 16 << 10
	linkMark   = ";base64,"
)

var (
	// armourLines is the rest of the opening line, and any header fields after it.
	armourLines = regexp.MustCompile(`^[^\r\n]*\s+(?:[\w-]+: [^\r\n]*\s+)*`)
	isDigit     = func() (set [256]bool) {
		for _, b := range []byte(alphabet) {
			set[b] = true
		}
		return set
	}()
)

// Runs yields each place where base64 may start. Most texts have a few letters at their start, and no other run.
func Runs(text io.Reader) iter.Seq2[Run, error] {
	return func(yield func(Run, error) bool) {
		r := bufio.NewReaderSize(text, bufferSize)
		if start, _ := r.Peek(lookBack); !bytes.Contains(start, []byte(linkMark)) && indexArmour(start) < 0 {
			if !yield(Run{Reader: decoder(&digits{source: r, lineStart: true})}, nil) {
				return
			}
		}
		for {
			run, err := next(r)
			if errors.Is(err, io.EOF) || !yield(run, err) || err != nil {
				return
			}
		}
	}
}

func decoder(d *digits) io.Reader { return base64.NewDecoder(base64.RawStdEncoding, d) }

// next moves to the next link or armour. It looks ahead in growing steps, so that near marks cost little.
func next(r *bufio.Reader) (Run, error) {
	for size := 2 * lookBack; ; size = min(2*size, bufferSize) {
		window, err := r.Peek(size)
		link, armour := indexLink(window), indexArmour(window)
		switch {
		case link >= 0 && (armour < 0 || link < armour):
			before := strings.ToLower(string(window[max(link-lookBack, 0):link]))
			_, _ = r.Discard(link + len(linkMark)) // it is in the buffer
			before, mediaType, isLink := cutLast(before, "data:")
			quoted := isLink && strings.TrimRight(before, `"'(`) != before
			mediaType, _, _ = strings.Cut(mediaType, ";")
			return Run{decoder(&digits{source: r, isLink: true, quoted: quoted}), isLink, mediaType}, nil
		case armour >= 0:
			_, _ = r.Discard(armour + 1)
			window, _ = r.Peek(2 * lookBack)
			_, _ = r.Discard(len(armourLines.Find(window)))
			return Run{Reader: decoder(&digits{source: r})}, nil
		case err != nil:
			return Run{}, err
		}
		_, _ = r.Discard(size - lookBack)
	}
}

func cutLast(text, separator string) (before, after string, found bool) {
	i := strings.LastIndex(text, separator)
	if i < 0 {
		return text, "", false
	}
	return text[:i], text[i+len(separator):], true
}

// indexLink finds linkMark in any case.
func indexLink(p []byte) int {
	const lettersBefore = len(";base")
	for at := 0; ; at++ {
		i := bytes.Index(p[at:], []byte(linkMark[lettersBefore:]))
		if i < 0 {
			return -1
		}
		at += i
		if at >= lettersBefore && bytes.EqualFold(p[at-lettersBefore:at], []byte(linkMark[:lettersBefore])) {
			return at - lettersBefore
		}
	}
}

func indexArmour(p []byte) int { return bytes.Index(p, []byte("-----BEGIN ")) }
