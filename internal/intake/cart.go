package intake

import (
	"cmp"
	"crypto/cipher"
	"crypto/rc4"
	"encoding/json"
	"io"

	"github.com/klauspost/compress/zlib"
)

// CaRT is the wrapper in which Assemblyline passes samples around: a header, JSON, a zlib stream, more JSON and a footer.
// Each of the middle three is encrypted by itself with RC4.

const (
	cartMagic                      = "CART\x01\x00"
	cartHeaderSize, cartFooterSize = 38, 28
	cartKeyAt, cartKeySize         = 14, 16
	maxCartMetadata                = 1 << 20
)

func listCart(a *archive) error {
	header, err := readAt(a.data, 0, cartHeaderSize)
	if err != nil {
		return err
	}
	start := cartHeaderSize + int64(min(le.Uint64(header[cartKeyAt+cartKeySize:]), uint64(a.data.Size())))
	if start >= a.data.Size() {
		return io.ErrUnexpectedEOF
	}
	// A private key is left out of the header.
	var key [cartKeySize]byte
	for _, candidate := range append([]string{string(header[cartKeyAt:][:cartKeySize])}, a.Passwords...) {
		key = [cartKeySize]byte{}
		copy(key[:], candidate)
		first, _ := io.ReadAll(cartDecrypt(key, section(a.data, start, start+startSize))) // too little is no zlib
		if isZlib(first) {
			return a.cartContent(key, start)
		}
	}
	return errPassword
}

func (a *archive) cartContent(key [cartKeySize]byte, start int64) error {
	a.claim(0, cartHeaderSize)
	name, err := a.cartMetadata(key, span{cartHeaderSize, start})
	if err != nil {
		return err
	}
	source := newMeteredReader(cartDecrypt(key, from(a.data, start)))
	content := a.read(-1, func() (io.Reader, error) { return zlib.NewReader(source.Reader) })
	end := start + source.taken()
	if content.Err != nil {
		end = a.data.Size()
	}
	a.claim(start, end)
	if err := a.yieldMember(cmp.Or(name, a.nameWithoutExtension()), content); err != nil {
		return err
	}
	footerAt, err := find(section(a.data, 0, end+maxCartMetadata), end, "TRAC\x00\x00\x00\x00")
	if err != nil {
		return err
	}
	footer := peek(a.data, footerAt, cartFooterSize)
	if len(footer) < cartFooterSize || !hasAt(footer, 0, "TRAC") || le.Uint64(footer[20:]) != uint64(footerAt-end) {
		return nil // the rest is left unclaimed
	}
	a.claim(footerAt, footerAt+cartFooterSize)
	_, err = a.cartMetadata(key, span{end, footerAt})
	return err
}

// cartMetadata claims a part if it is JSON, and returns the name that it gives the sample.
func (a *archive) cartMetadata(key [cartKeySize]byte, part span) (string, error) {
	text, err := io.ReadAll(io.LimitReader(cartDecrypt(key, section(a.data, part.start, part.end)), maxCartMetadata+1))
	var metadata map[string]any
	if len(text) <= maxCartMetadata && json.Unmarshal(text, &metadata) == nil {
		a.claim(part.start, part.end)
	}
	name, _ := metadata["name"].(string)
	return name, err
}

func cartDecrypt(key [cartKeySize]byte, r io.Reader) io.Reader {
	c, _ := rc4.NewCipher(key[:]) // the length is right
	return cipher.StreamReader{S: c, R: r}
}
