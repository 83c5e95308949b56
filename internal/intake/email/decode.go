package email

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"io"
)

// Decode undoes a transfer encoding and no more, so that a part keeps its bytes whatever its character set.
// It takes what it can from damaged input, where the standard library's decoders would stop.
func Decode(body *io.SectionReader, encoding Encoding) io.Reader {
	body = io.NewSectionReader(body, 0, body.Size())
	switch encoding {
	case Base64:
		return &chunkReader{fill: base64Chunks(body)}
	case QuotedPrintable:
		return &chunkReader{fill: quotedChunks(bufio.NewReader(body))}
	case UUEncode:
		return &chunkReader{fill: uuChunks(newLineReader(body))}
	}
	return body
}

// A fillFunc appends the next few decoded bytes, and returns io.EOF with the last.
type fillFunc func(decoded []byte) ([]byte, error)

type chunkReader struct {
	fill         fillFunc
	buffer, left []byte
	err          error
}

func (c *chunkReader) Read(p []byte) (int, error) {
	for len(c.left) == 0 {
		if c.err != nil {
			return 0, c.err
		}
		c.buffer, c.err = c.fill(c.buffer[:0])
		c.left = c.buffer
	}
	n := copy(p, c.left)
	c.left = c.left[n:]
	return n, nil
}

var inBase64 = func() (table [256]bool) {
	for _, c := range "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/" {
		table[c] = true
	}
	return table
}()

// base64Chunks ignores characters outside the alphabet, as RFC 2045 asks, and starts anew after padding.
func base64Chunks(r *io.SectionReader) fillFunc {
	chunk := make([]byte, min(r.Size()+1, 16<<10))
	var digits []byte
	flush := func(decoded []byte, count int) []byte {
		decoded, _ = base64.RawStdEncoding.AppendDecode(decoded, digits[:count]) // a lone last digit holds no byte
		digits = append(digits[:0], digits[count:]...)
		return decoded
	}
	return func(decoded []byte) ([]byte, error) {
		n, err := r.Read(chunk)
		for _, c := range chunk[:n] {
			if inBase64[c] {
				digits = append(digits, c)
			} else if c == '=' && len(digits)%4 >= 2 {
				decoded = flush(decoded, len(digits))
			}
		}
		if err != nil {
			return flush(decoded, len(digits)), err
		}
		return flush(decoded, len(digits)/4*4), nil
	}
}

// quotedChunks keeps an equals sign that starts no escape.
func quotedChunks(r *bufio.Reader) fillFunc {
	const maxSoftBreak = 80
	return func(decoded []byte) ([]byte, error) {
		text, err := r.Peek(r.Size())
		end := len(text)
		if err == nil { // what follows an equals sign must be in sight
			end -= maxSoftBreak
		}
		at := 0
		for at < end {
			c := text[at]
			at++
			if c != '=' {
				decoded = append(decoded, c)
				continue
			}
			after := text[at:min(at+maxSoftBreak, len(text))]
			var escaped [1]byte
			if n, _ := hex.Decode(escaped[:], after[:min(len(after), 2)]); n == 1 {
				decoded = append(decoded, escaped[0])
				at += 2
			} else if rest := bytes.TrimLeft(after, " \t"); len(rest) == 0 || rest[0] == '\r' || rest[0] == '\n' {
				at += len(after) - len(rest) + breakLength(rest)
			} else {
				decoded = append(decoded, c)
			}
		}
		_, _ = r.Discard(at) // they were peeked
		return decoded, err
	}
}

// uuChunks decodes the lines between begin and end. A short line has lost its trailing spaces, which are zeros.
func uuChunks(l *lineReader) fillFunc {
	digit := func(i int) byte {
		if i >= len(l.text) {
			return 0
		}
		return (l.text[i] - ' ') & 63
	}
	return func(decoded []byte) ([]byte, error) {
		if !l.next() {
			if l.err != nil {
				return decoded, l.err
			}
			return decoded, io.EOF
		}
		length := int(digit(0))
		for i := 1; len(decoded) < length; i += 4 {
			a, b, c, d := digit(i), digit(i+1), digit(i+2), digit(i+3)
			decoded = append(decoded, a<<2|b>>4, b<<4|c>>2, c<<6|d)
		}
		return decoded[:length], nil
	}
}
