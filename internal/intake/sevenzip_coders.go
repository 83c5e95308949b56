package intake

import (
	"bufio"
	"io"

	"github.com/bodgit/sevenzip"

	"github.com/malkin-project/malkin/internal/intake/deflate64"
	"github.com/malkin-project/malkin/internal/intake/lzma"
)

// These coders stand in for the library's: its zstd has no limit on its window that could be reserved,
// its LZMA is slow, and it has no Deflate64. [checkHeader] has checked their properties.
func init() {
	registerCoder(methodZstd, func(packed io.Reader, _ []byte, _ int64) (io.Reader, error) {
		return newZstdReader(packed)
	})
	registerCoder(methodDeflate64, func(packed io.Reader, _ []byte, _ int64) (io.Reader, error) {
		source, ok := packed.(io.ByteReader)
		if !ok {
			source = bufio.NewReader(packed)
		}
		return deflate64.NewReader(source), nil
	})
	registerCoder(methodLZMA, func(packed io.Reader, properties []byte, size int64) (io.Reader, error) {
		const readAhead = 64 // what is read counts as the stream's own, so it must be too little to hide a file
		h := parseLZMAProperties(properties, size)
		return lzma.NewReader(bufio.NewReaderSize(packed, readAhead), lzma.ParseProperties(h.properties), h.dictionary, h.size)
	})
	registerCoder(methodLZMA2, func(packed io.Reader, properties []byte, _ int64) (io.Reader, error) {
		return lzma.NewReader2(packed, lzma2Dictionary(properties[0])), nil
	})
}

// registerCoder gives the library a coder with one input.
func registerCoder(method string, open func(packed io.Reader, properties []byte, size int64) (io.Reader, error)) {
	sevenzip.RegisterDecompressor([]byte(method), func(properties []byte, size uint64, inputs []io.ReadCloser) (io.ReadCloser, error) {
		if len(inputs) != 1 {
			return nil, errHeader
		}
		r, err := open(inputs[0], properties, int64(min(size, maxSevenZipSize)))
		return io.NopCloser(r), err
	})
}
