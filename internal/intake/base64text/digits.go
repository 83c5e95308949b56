package base64text

import (
	"bufio"
	"bytes"
	"errors"
	"html"
	"io"
	"net/url"
	"regexp"
)

// digits reads the digits of one run, without line breaks and escapes, and stops before whatever ends it.
type digits struct {
	source *bufio.Reader
	isLink bool
	// quoted is true for a link that a quote or a bracket ends, and white space does not.
	quoted bool
	// lineStart is true while a line has had only white space.
	lineStart bool
	count     int64
	ended     bool
}

// escape is how a URL, HTML or JSON writes one character.
var escape = regexp.MustCompile(`^(?:%[[:xdigit:]]{2}|&#?\w{1,8};|\\[/rn\r\n])`)

func (d *digits) Read(p []byte) (n int, err error) {
	for n < len(p) && !d.ended {
		ahead, err := d.source.Peek(1)
		if err != nil && !errors.Is(err, io.EOF) {
			return n, err
		}
		if len(ahead) == 0 {
			d.ended = true
			break
		}
		ahead, _ = d.source.Peek(min(d.source.Buffered(), len(p)-n))
		plain := 0
		for plain < len(ahead) && isDigit[ahead[plain]] {
			plain++
		}
		if plain > 0 {
			copy(p[n:], ahead[:plain])
			_, _ = d.source.Discard(plain) // they are in the buffer
		} else if p[n] = d.other(); p[n] != 0 {
			plain = 1
		}
		d.lineStart = d.lineStart && plain == 0
		d.count += int64(plain)
		n += plain
	}
	if n > 0 || len(p) == 0 {
		return n, nil
	}
	if d.count%4 == 1 { // a last digit on its own would be an error
		d.count++
		return copy(p, "A"), nil
	}
	return 0, io.EOF
}

// other reads a character that is not in the alphabet, and returns the digit that it stands for, or 0.
func (d *digits) other() (digit byte) {
	ahead, _ := d.source.Peek(lookBack) // there is at least one byte
	b, length := ahead[0], 1
	if d.isLink && bytes.IndexByte([]byte(`%&\`), b) >= 0 {
		if escaped := escape.Find(ahead); escaped != nil {
			b, length = unescape(string(escaped)), len(escaped)
		}
	}
	switch {
	case isDigit[b]:
		digit = b
	case b == '_': // the alphabet for URLs
		digit = '/'
	case b == '-' && !bytes.HasPrefix(ahead, []byte("-----")):
		digit = '+'
	case b == '\r', b == '\n':
		d.lineStart = true
		d.ended = d.isLink && !d.quoted && length == 1 && !startsWithLineOfDigits(ahead[1:])
	case b == ' ', b == '\t':
		rest := bytes.TrimLeft(ahead, " \t")
		endsLine := bytes.IndexAny(rest, "\r\n") == 0
		d.ended = !d.quoted && !d.lineStart && !endsLine
		length = max(len(ahead)-len(rest), length)
	default:
		d.ended = true
	}
	if !d.ended {
		_, _ = d.source.Discard(length)
	}
	return digit
}

func unescape(escaped string) byte {
	switch escaped[0] {
	case '%':
		plain, _ := url.PathUnescape(escaped) // it is well formed
		return plain[0]
	case '&':
		return html.UnescapeString(escaped)[0]
	}
	if escaped == `\/` {
		return '/'
	}
	return '\n'
}

// startsWithLineOfDigits tells a wrapped link's next line from the text after the link.
func startsWithLineOfDigits(p []byte) bool {
	for _, b := range bytes.TrimLeft(p, "\n \t") {
		if !isDigit[b] {
			return b == '=' || b == '\r' || b == '\n'
		}
	}
	return true
}
