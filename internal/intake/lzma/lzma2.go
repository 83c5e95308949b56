package lzma

import (
	"bufio"
	"encoding/binary"
	"io"
)

// LZMA2 cuts data into chunks, each stored or compressed. A chunk's first byte says which, and what is reset before it.
const (
	endOfChunks         = 0x00
	storedAfterReset    = 0x01
	stored              = 0x02
	compressed          = 0x80
	withNewState        = 0xa0
	withNewProperties   = 0xc0
	withEmptyDictionary = 0xe0
)

// A Chunk is what the header of an LZMA2 chunk says.
type Chunk struct {
	// Size is that of its content, and Packed that of the data after the header. Both are 0 at the end of the stream.
	Size, Packed int

	control, properties byte
}

// ReadChunk reads the header of an LZMA2 chunk.
func ReadChunk(r io.Reader) (c Chunk, err error) {
	var header [6]byte
	if err := readFull(r, header[:1]); err != nil {
		return c, err
	}
	c.control = header[0]
	length := 3
	switch {
	case c.control == endOfChunks:
		return c, nil
	case c.control >= withNewProperties:
		length = 6
	case c.control >= compressed:
		length = 5
	case c.control > stored:
		return c, errDamaged
	}
	err = readFull(r, header[1:length])
	c.Size = 1 + int(binary.BigEndian.Uint16(header[1:]))
	c.Packed = c.Size
	if c.control >= compressed {
		c.Size += int(c.control&0x1f) << 16
		c.Packed = 1 + int(binary.BigEndian.Uint16(header[3:]))
		c.properties = header[5]
	}
	return c, err
}

// NewReader2 decodes LZMA2 data. It allocates the dictionary at once, and reads nothing that follows the data.
func NewReader2(source io.Reader, dictionary int64) io.Reader {
	c := &chunks{rest: io.LimitedReader{R: source}, needed: withEmptyDictionary}
	c.source = bufio.NewReader(&c.rest)
	c.window = newWindow(dictionary)
	return &reader{window: &c.window, step: c.step}
}

type chunks struct {
	decoder
	// rest is the data of the current chunk that is not yet in the decoder's source.
	rest io.LimitedReader
	// chunk is the current chunk, with the size of the content that is still to come.
	chunk Chunk
	// needed is the least that the next compressed chunk must reset.
	needed byte
}

func (c *chunks) step(end int) (err error) {
	if c.chunk.Size == 0 {
		return c.nextChunk()
	}
	start := c.at
	end = min(end, start+c.chunk.Size)
	if c.chunk.control >= compressed {
		err = c.advance(end)
	} else {
		var n int
		n, err = c.source.Read(c.data[start:end])
		c.at += n
	}
	c.chunk.Size -= c.at - start
	return unexpected(err)
}

func (c *chunks) nextChunk() (err error) {
	if c.pending > 0 || c.packed > 0 || c.bits.code != 0 {
		return errDamaged
	}
	c.chunk, err = ReadChunk(c.rest.R)
	if err != nil {
		return err
	}
	c.rest.N = int64(c.chunk.Packed)
	control := c.chunk.control
	if control == storedAfterReset || control >= withEmptyDictionary {
		c.window = window{data: c.data}
		c.needed = withNewProperties
	}
	switch {
	case control == endOfChunks:
		return io.EOF
	case control < compressed && c.needed != withEmptyDictionary:
		return nil
	case control < c.needed:
		return errDamaged
	case control >= withNewProperties:
		c.Properties = ParseProperties(c.chunk.properties)
	}
	if c.LC+c.LP > 4 {
		return errProperties
	}
	if control >= withNewState {
		if err := c.reset(c.Properties); err != nil {
			return err
		}
	}
	c.needed = compressed
	return c.begin(c.rest.N)
}
