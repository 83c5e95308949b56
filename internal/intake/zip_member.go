package intake

import (
	"archive/zip"
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/flate"

	"github.com/malkin-project/malkin/internal/intake/deflate64"
	"github.com/malkin-project/malkin/internal/zipcrypt"
)

const zipDeflate64, zipLZMA = 9, 14

// zipCodecs are the zip methods that are also formats of their own, by their numbers.
var zipCodecs map[uint16]codec

func init() { // not in the declaration, because opening a stream leads back to it
	zipCodecs = map[uint16]codec{
		12: {isBzip2, openBzip2},
		93: {isZstd, openZstd},
		95: {isXZ, openXZ},
	}
}

// A zipContent is an entry's data while it is read.
type zipContent struct {
	archive *archive
	header  *zip.FileHeader
	raw     *io.SectionReader

	packed  *bufio.Reader // decrypted, but still compressed
	held    *File         // the same, for a codec, which needs random access
	streams *streams
}

// zipMember yields an entry's content, and passes on whatever its data holds after the compressed stream.
func (a *archive) zipMember(h *zip.FileHeader, raw *io.SectionReader) error {
	c := &zipContent{archive: a, header: h, raw: raw}
	defer c.close()
	name := a.zipName(h)
	f := c.read()
	if f.Err != nil {
		c.close()
		return a.yieldMember(name, f)
	}
	// An authenticated cipher checks its stream only at the end, which a decompressor need not reach.
	if _, err := c.packed.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		return a.yieldMember(name, f.fail(errPassword))
	}
	a.release()
	if err := a.yieldMember(name, f); err != nil {
		return err
	}
	if c.streams != nil {
		return c.streams.scanRest()
	}
	return a.strayStream("after-"+name, c.packed)
}

// read returns the content, or a file that has failed.
func (c *zipContent) read() *File {
	a, size := c.archive, int64(c.header.UncompressedSize64)
	if !zipcrypt.Encrypted(c.header) {
		return a.read(size, func() (io.Reader, error) {
			return c.decompress(zipcrypt.Stream{Reader: c.raw, Method: c.header.Method, HasCRC: true})
		})
	}
	var f *File
	_, _ = a.findPassword(func(password string) error { // f has the error
		var ways []opener
		for _, spelling := range a.zipPasswords(password) {
			ways = append(ways, func() (io.Reader, error) { return c.decrypt(spelling) })
		}
		f = a.read(size, ways...)
		return f.Err
	})
	return f
}

func (c *zipContent) decrypt(password string) (io.Reader, error) {
	c.close()
	stream, err := zipcrypt.Decrypt(c.header, from(c.raw, 0), password)
	if errors.Is(err, zipcrypt.ErrPassword) {
		return nil, errPassword
	} else if err != nil {
		return nil, err
	}
	stream.Reader = decrypted{stream.Reader}
	r, err := c.decompress(stream)
	return decrypted{r}, blamePassword(err)
}

func (c *zipContent) decompress(stream zipcrypt.Stream) (io.Reader, error) {
	c.packed = bufio.NewReaderSize(stream, int(min(c.raw.Size(), 16<<10)))
	var r io.Reader
	switch stream.Method {
	case zip.Store:
		r = c.packed
	case zip.Deflate:
		r = flate.NewReader(c.packed)
	case zipDeflate64:
		r = deflate64.NewReader(c.packed)
	case zipLZMA:
		var err error
		r, err = c.archive.openZipLZMA(c.packed, c.raw.Size(), int64(c.header.UncompressedSize64))
		if err != nil {
			return nil, err
		}
	default:
		codec, ok := zipCodecs[stream.Method]
		if !ok {
			return nil, fmt.Errorf("it is compressed by zip method %d, which Malkin cannot read; repack it with deflate", stream.Method)
		}
		c.held = c.archive.read(-1, reading(c.packed))
		if c.held.Err != nil {
			return nil, c.held.Err
		}
		c.streams = &streams{archive: c.archive, codec: codec, data: c.held.Untimed()}
		r = c.streams
	}
	return &checked{Reader: r, left: int64(c.header.UncompressedSize64), want: c.header.CRC32, hasCRC: stream.HasCRC}, nil
}

func (c *zipContent) close() {
	if c.held != nil {
		c.held.Close()
	}
	c.held, c.streams = nil, nil
	c.archive.release()
}
