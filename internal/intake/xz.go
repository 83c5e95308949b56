package intake

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/mikelolasagasti/xz"

	"github.com/malkin-project/malkin/internal/intake/lzma"
)

// The xz library reads past a stream's end, and allocates the dictionary that a header names.
// So a stream's framing is walked first. It is described in "The .xz File Format".

const xzHeaderSize, xzFooterSize = 12, 12

var errXZ = errors.New("its xz framing is malformed")

func isXZ(start []byte) bool { return hasAt(start, 0, "\xfd7zXZ\x00") }

func openXZ(a *archive, data *io.SectionReader) (*stream, error) {
	w := &xzWalk{reader: bufio.NewReader(from(data, 0))}
	if err := w.stream(); err != nil {
		return nil, err
	}
	data = section(data, 0, w.offset)
	if w.blocks == 1 {
		rest := from(data, xzHeaderSize+int64(len(w.header)))
		data = Join(section(data, 0, xzHeaderSize), Literal(w.header), rest)
		w.dictionary = w.needed
	}
	if err := checkDictionary(w.dictionary); err != nil {
		return nil, err
	}
	// The library makes a larger dictionary while it still holds the smaller.
	if err := a.reserve(w.dictionary + w.outgrown); err != nil {
		return nil, err
	}
	r, err := xz.NewReader(data, maxDictionary)
	return &stream{Reader: r, length: fixedLength(w.offset)}, err
}

type xzWalk struct {
	reader *bufio.Reader
	offset int64
	blocks int

	dictionary int64  // the largest that a block names
	outgrown   int64  // the sum of those before it
	needed     int64  // the dictionary that the last block can make use of
	header     []byte // of the last block, rewritten to name that
}

// ReadByte lets binary.ReadUvarint read the index.
func (w *xzWalk) ReadByte() (byte, error) {
	w.offset++
	return w.reader.ReadByte()
}

func (w *xzWalk) Read(p []byte) (int, error) {
	n, err := w.reader.Read(p)
	w.offset += int64(n)
	return n, err
}

func (w *xzWalk) take(n int) ([]byte, error) {
	p := make([]byte, n)
	_, err := io.ReadFull(w, p)
	return p, err
}

func (w *xzWalk) discard(n int) error {
	w.offset += int64(n)
	_, err := w.reader.Discard(n)
	return err
}

// padding is the distance to the next multiple of four bytes.
func (w *xzWalk) padding() int { return int(-w.offset & 3) }

func (w *xzWalk) stream() error {
	header, err := w.take(xzHeaderSize)
	if err != nil {
		return err
	}
	checkSize := 0
	if kind := header[7] & 0x0f; kind > 0 {
		checkSize = 4 << ((kind - 1) / 3)
	}
	for {
		next, err := w.reader.Peek(1)
		if err != nil {
			return err
		}
		if next[0] == 0 {
			return w.index()
		}
		if err := w.block(4*int(next[0]) + 4); err != nil {
			return err
		}
		if err := w.discard(w.padding() + checkSize); err != nil {
			return err
		}
	}
}

func (w *xzWalk) block(headerSize int) error {
	header, err := w.take(headerSize)
	if err != nil {
		return err
	}
	fields, sum := header[:headerSize-4], header[headerSize-4:]
	property := xzDictionaryProperty(fields)
	if property == nil || crc32.ChecksumIEEE(fields) != le.Uint32(sum) {
		return errXZ
	}
	size, err := w.chunks()
	if err != nil {
		return err
	}
	if named := lzma2Dictionary(*property); named > w.dictionary {
		w.outgrown += w.dictionary
		w.dictionary = named
	}
	w.needed = shrinkLZMA2(property, size)
	le.PutUint32(sum, crc32.ChecksumIEEE(fields))
	w.header = header
	w.blocks++
	return nil
}

// xzDictionaryProperty finds the last byte of the last filter in a block's header, which must be LZMA2's.
func xzDictionaryProperty(header []byte) *byte {
	flags, rest := header[1], header[2:]
	number := func() uint64 {
		value, n := binary.Uvarint(rest)
		rest = rest[max(n, 0):]
		return value
	}
	for range flags>>7 + flags>>6&1 { // the block's two sizes are optional
		number()
	}
	var filter []byte
	for range flags&3 + 1 {
		number()
		size := number()
		if size > uint64(len(rest)) {
			return nil
		}
		filter, rest = rest[:size], rest[size:]
	}
	if len(filter) != 1 {
		return nil
	}
	return &filter[0]
}

// chunks passes over a block's LZMA2 chunks, and returns the size of their content.
func (w *xzWalk) chunks() (size int64, err error) {
	for {
		chunk, err := lzma.ReadChunk(w)
		if err != nil || chunk.Size == 0 {
			return size, err
		}
		size += int64(chunk.Size)
		if err := w.discard(chunk.Packed); err != nil {
			return 0, err
		}
	}
}

// index passes over the index and the footer.
func (w *xzWalk) index() error {
	for range 2 + 2*w.blocks { // a zero, the count, and two sizes for each block
		if _, err := binary.ReadUvarint(w); err != nil {
			return err
		}
	}
	return w.discard(w.padding() + crc32.Size + xzFooterSize)
}

func lzma2Dictionary(property byte) int64 {
	return int64(2|property&1) << (min(property, 40)/2 + 11)
}

// shrinkLZMA2 lowers a dictionary's size to the least that holds the content, and returns it.
func shrinkLZMA2(property *byte, content int64) int64 {
	for *property > 0 && lzma2Dictionary(*property-1) >= max(content, blockSize) {
		*property--
	}
	return lzma2Dictionary(*property)
}
