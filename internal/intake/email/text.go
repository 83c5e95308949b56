package email

import (
	"bytes"
	"io"
	"regexp"
	"slices"
)

const (
	// minBareLine is the length from which a line of base64 with no header may start a file.
	minBareLine = 40
	// maxUULine has the length character, 63 bytes, and a check character.
	maxUULine = 86
)

var uuBegin = regexp.MustCompile(`^begin(-base64)?[ \t]+[0-7]{1,6}[ \t]+(\S.*)`)

func isUUBegin(line []byte) bool {
	return bytes.HasPrefix(line, []byte("begin")) && uuBegin.Match(line)
}

// IsUU reports whether a file starts as the output of uuencode does.
func IsUU(start []byte) bool {
	start = start[lead(start):]
	if !isUUBegin(start) {
		return false
	}
	l := newLineReader(io.NewSectionReader(bytes.NewReader(start), 0, int64(len(start))))
	l.next() // the "begin" line
	return l.next() && (isUULine(l.text) || isBase64Line(l.trimmed()))
}

// Block is something encoded that lies in text: a uuencoded file, or a part of a message that is quoted or joined to it.
type Block struct {
	Header
	// It lies from Start to End, with its header and its last line.
	Start, End int64
	// Body is empty where nothing encoded follows a header.
	Body *io.SectionReader
	// Bare marks base64 that nothing introduces, which may as well be a key or a signature.
	Bare bool
	// Opaque marks the first line of a format that cannot be decoded here. It has no Body.
	Opaque bool
}

// opaqueMarkers start BinHex, yEnc and an encrypted OpenPGP message.
var opaqueMarkers = []string{"(This file must be converted with BinHex", "=ybegin ", "-----BEGIN PGP MESSAGE-----"}

// Blocks calls visit for each block of a text.
func Blocks(text *io.SectionReader, visit func(Block) error) error {
	l := newLineReader(text)
	for l.next() {
		start := l.start
		b, found := l.readBlock()
		if !found {
			continue
		}
		b.Start, b.End = start, l.end
		if err := visit(b); err != nil {
			return err
		}
	}
	return l.err
}

// readBlock reads the block that starts with the current line, if one does.
func (l *lineReader) readBlock() (b Block, found bool) {
	switch {
	case len(l.text) == 0:
		return b, false
	case isUUBegin(l.text):
		match := uuBegin.FindSubmatch(l.text)
		b.Name = string(bytes.TrimSpace(match[2]))
		if len(match[1]) > 0 {
			b.Encoding, b.Body = Base64, l.readWhile(l.isBase64)
		} else {
			b.Encoding, b.Body = UUEncode, l.readWhile(func() bool { return isUULine(l.text) })
		}
	case l.hasPrefixFold("content-t") || l.hasPrefixFold("content-disposition"):
		start, end := l.start, l.end
		l.seek(start)
		f, _ := l.readFields()
		if l.end < end {
			l.seek(end)
		}
		b.Header = f.header()
		switch b.Encoding {
		case Base64:
			b.Body = l.readBase64()
		case QuotedPrintable:
			b.Body = l.readWhile(func() bool { return !l.hasPrefix("--") && !l.hasPrefixFold("content-") })
		default:
			b.Body = l.section(0, 0)
		}
	case len(l.text) >= minBareLine && l.isBase64():
		start := l.start
		for l.isBase64() && !bytes.HasSuffix(l.text, []byte("=")) && l.nextIsBase64() {
			l.next()
		}
		b.Bare, b.Encoding, b.Body = true, Base64, l.section(start, l.textEnd)
	default:
		b.Opaque = slices.ContainsFunc(opaqueMarkers, l.hasPrefix)
		return b, b.Opaque
	}
	return b, true
}

// readWhile reads the lines that fit, and the empty lines among them.
func (l *lineReader) readWhile(fits func() bool) *io.SectionReader {
	start, end := l.end, l.end
	for l.next() {
		if len(l.text) == 0 {
			continue
		}
		if !fits() {
			l.seek(l.start)
			break
		}
		end = l.textEnd
	}
	return l.section(start, end)
}

// readBase64 reads up to a boundary, or to a footer: other text after the padding or an empty line.
// Stray characters before that are damage, which the decoder ignores.
func (l *lineReader) readBase64() *io.SectionReader {
	started, mayEnd := false, false
	lastEnd := l.end
	return l.readWhile(func() bool {
		mayEnd = mayEnd || started && l.start > lastEnd
		fits := l.isBase64() || !mayEnd && !l.hasPrefix("--")
		started, lastEnd = true, l.end
		mayEnd = bytes.HasSuffix(l.trimmed(), []byte("="))
		return fits
	})
}

// SplitFooter parts a body in base64 from the plain text that a mailing list or a gateway put after it.
func SplitFooter(body *io.SectionReader) (encoded, footer *io.SectionReader, err error) {
	l := newLineReader(body)
	encoded = l.readBase64()
	return encoded, l.section(encoded.Size(), body.Size()), l.err
}

func (l *lineReader) isBase64() bool { return isBase64Line(l.trimmed()) }

// nextIsBase64 judges the next line by its start.
func (l *lineReader) nextIsBase64() bool {
	next := l.peek(100)
	if end := bytes.IndexAny(next, "\r\n"); end >= 0 {
		next = next[:end]
	}
	return len(next) > 0 && isBase64Line(next)
}

func isBase64Line(line []byte) bool {
	for _, c := range line {
		if !inBase64[c] && c != '=' {
			return false
		}
	}
	return true
}

func isUULine(line []byte) bool {
	return len(line) <= maxUULine && !bytes.ContainsFunc(line, func(r rune) bool { return r < ' ' || r > '`' })
}
