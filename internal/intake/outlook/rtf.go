package outlook

import (
	"bufio"
	"errors"
	"io"
	"regexp"
)

// rtfDictionary is what the window holds at first, by MS-OXRTFCP.
const rtfDictionary = `{\rtf1\ansi\mac\deff0\deftab720{\fonttbl;}{\f0\fnil \froman \fswiss \fmodern \fscript \fdecor MS Sans SerifSymbolArialTimes New RomanCourier{\colortbl\red0\green0\blue0` +
	"\r\n" + `\par \pard\plain\f0\fs20\b\i\u\tab\tx`

const windowSize = 4096

// DecompressRTF reads the value of a [BodyRTF] property. It leaves in r whatever follows the compressed data.
func DecompressRTF(r *bufio.Reader) (io.Reader, error) {
	var header [16]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	switch string(header[8:12]) {
	case "MELA": // stored
		return r, nil
	case "LZFu":
		z := &rtfReader{source: r}
		z.write = copy(z.window[:], rtfDictionary)
		return z, nil
	}
	return nil, errors.New("it is compressed by no known method")
}

type rtfReader struct {
	source *bufio.Reader
	window [windowSize]byte
	// write and read are places in the window, and left is how much is still to be copied from read.
	write, read, left int
	// flags has a bit for each token of the run, below a last bit that is set.
	flags uint
	err   error
}

func (z *rtfReader) Read(p []byte) (n int, err error) {
	for n < len(p) && z.err == nil {
		if z.left == 0 {
			z.token()
			continue
		}
		p[n] = z.window[z.read]
		z.window[z.write] = p[n]
		z.read = (z.read + 1) % windowSize
		z.write = (z.write + 1) % windowSize
		z.left--
		n++
	}
	return n, z.err
}

func (z *rtfReader) token() {
	if z.flags <= 1 {
		z.flags = 0x100 | uint(z.next())
	}
	isReference := z.flags&1 != 0
	z.flags >>= 1
	if !isReference {
		z.window[z.write] = z.next()
		z.read, z.left = z.write, 1
		return
	}
	high, low := int(z.next()), int(z.next())
	z.read, z.left = high<<4|low>>4, low&15+2
	if z.read == z.write && z.err == nil {
		z.err = io.EOF
	}
}

func (z *rtfReader) next() (b byte) {
	if z.err == nil {
		b, z.err = z.source.ReadByte()
	}
	return b
}

var rtfMarkup = regexp.MustCompile(`\\[a-z]+-?\d* ?|[{}]`)

// RTFText returns the words of RTF, roughly: the names of its fonts are among them.
func RTFText(rtf string) string { return rtfMarkup.ReplaceAllString(rtf, " ") }
