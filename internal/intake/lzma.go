package intake

import (
	"bufio"
	"errors"
	"hash/crc32"
	"io"
	"math/bits"

	"github.com/malkin-project/malkin/internal/intake/lzma"
)

// LZMA data comes behind three kinds of header: that of .lzma files, lzip's and zip's.

const (
	// usualLZMAProperties stands for lc=3, lp=0 and pb=2.
	usualLZMAProperties = 0x5d
	// maxLZMARatio lies above the most that LZMA can expand by.
	maxLZMARatio = 8192
	// lzmaHeaderSize is that of a .lzma file.
	lzmaHeaderSize = 13
)

// An lzmaHeader describes LZMA data. Its size is -1 if the data ends in a marker.
type lzmaHeader struct {
	properties byte
	dictionary int64
	size       int64
}

func parseLZMAProperties(p []byte, size int64) lzmaHeader {
	return lzmaHeader{properties: p[0], dictionary: int64(le.Uint32(p[1:])), size: size}
}

// newLZMAReader decompresses at most packedSize bytes of packed, with no larger a dictionary than they can use.
func (a *archive) newLZMAReader(h lzmaHeader, packed *bufio.Reader, packedSize int64) (io.Reader, error) {
	dictionary := min(h.dictionary, packedSize*maxLZMARatio)
	if h.size >= 0 {
		dictionary = min(dictionary, h.size)
	}
	if err := checkDictionary(dictionary); err != nil {
		return nil, err
	}
	// Clearing a dictionary takes time, which many short streams would otherwise have for free.
	if err := a.skip(dictionary / 8); err != nil {
		return nil, err
	}
	if err := a.reserve(dictionary); err != nil {
		return nil, err
	}
	return lzma.NewReader(packed, lzma.ParseProperties(h.properties), dictionary, h.size)
}

// isLZMA goes by the values that compressors write, since the format has no mark.
func isLZMA(start []byte) bool {
	const maxProperties, maxSize = 224, 1 << 38
	if len(start) < minContainer || start[lzmaHeaderSize] != 0 {
		return false
	}
	h := parseLZMAProperties(start, int64(le.Uint64(start[5:])))
	leading := h.dictionary >> bits.TrailingZeros64(uint64(h.dictionary))
	isRound := leading == 1 || leading == 3 || h.dictionary%(1<<20) == 0
	if h.dictionary < lzma.MinDictionary || !isRound {
		return false
	}
	if h.size == -1 {
		return h.properties <= maxProperties && le.Uint32(start[lzmaHeaderSize+1:]) != 0
	}
	return h.properties == usualLZMAProperties && h.size > 0 && h.size < maxSize
}

func openLZMA(a *archive, data *io.SectionReader) (*stream, error) {
	source := newMeteredReader(data)
	header := make([]byte, lzmaHeaderSize)
	if _, err := io.ReadFull(source, header); err != nil {
		return nil, err
	}
	h := parseLZMAProperties(header, int64(le.Uint64(header[5:])))
	r, err := a.newLZMAReader(h, source.Reader, data.Size())
	return &stream{Reader: r, length: source.taken}, err
}

// openZipLZMA opens the data of a zip entry of this size.
func (a *archive) openZipLZMA(packed *bufio.Reader, packedSize, size int64) (io.Reader, error) {
	const propertiesAt, propertiesSize = 4, 5
	header := make([]byte, propertiesAt+propertiesSize)
	if _, err := io.ReadFull(packed, header); err != nil || le.Uint16(header[2:]) != propertiesSize {
		return nil, errors.New("its LZMA header is malformed")
	}
	return a.newLZMAReader(parseLZMAProperties(header[propertiesAt:], size), packed, packedSize)
}

func isLzip(start []byte) bool { return hasAt(start, 0, "LZIP\x01") }

func openLzip(a *archive, data *io.SectionReader) (*stream, error) {
	source := newMeteredReader(data)
	header := make([]byte, 6)
	if _, err := io.ReadFull(source, header); err != nil {
		return nil, err
	}
	dictionary := int64(1) << (header[5] & 0x1f)
	dictionary -= dictionary / 16 * int64(header[5]>>5)
	r, err := a.newLZMAReader(lzmaHeader{usualLZMAProperties, dictionary, -1}, source.Reader, data.Size())
	return &stream{Reader: &lzipContent{Reader: r, trailer: source}, length: source.taken}, err
}

// lzipContent holds a stream to the checksum in its trailer.
type lzipContent struct {
	io.Reader
	trailer io.Reader
	sum     uint32
}

func (c *lzipContent) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.sum = crc32.Update(c.sum, crc32.IEEETable, p[:n])
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	trailer := make([]byte, 20)
	if _, err := io.ReadFull(c.trailer, trailer); err != nil || le.Uint32(trailer) != c.sum {
		return n, errors.New("it is damaged: its checksum is not the one that its trailer states")
	}
	return n, io.EOF
}
