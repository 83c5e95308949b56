package intake

import (
	"bufio"
	"bytes"
	"io"
	"math/bits"

	"github.com/klauspost/compress/zstd"
)

// The zstd library reads on past a frame's end, drops skippable frames, and allocates the window that a header names.
// So a frame's blocks are walked first. They are described in RFC 8878.

const (
	zstdBlockSize = 128 << 10
	zstdWindowAt  = 5
)

func isZstd(start []byte) bool {
	skippable := hasAt(start, 1, "\x2a\x4d\x18") && start[0]>>4 == 5
	return skippable || hasAt(start, 0, "\x28\xb5\x2f\xfd")
}

func openZstd(a *archive, data *io.SectionReader) (*stream, error) {
	var header zstd.Header
	start := peek(data, 0, zstd.HeaderMaxSize)
	if err := header.Decode(start); err != nil {
		return nil, err
	}
	headerSize := int64(header.HeaderSize)
	if header.Skippable {
		end := headerSize + int64(header.SkippableSize)
		if end > data.Size() {
			return nil, io.ErrUnexpectedEOF
		}
		scan := func() error { return a.field("skippable-frame", section(data, headerSize, end)) }
		return &stream{Reader: bytes.NewReader(nil), length: fixedLength(end), scanFields: scan}, nil
	}

	length, blocks, err := measureZstdBlocks(from(data, headerSize))
	if err != nil {
		return nil, err
	}
	length += headerSize
	if header.HasCheckSum {
		length += 4
	}
	window := header.WindowSize
	enough := bits.Len64(blocks*zstdBlockSize - 1) // as a power of two
	if header.SingleSegment {
		window = header.FrameContentSize
	} else if window > 1<<enough {
		window = 1 << enough
		start[zstdWindowAt] = byte(enough-10) << 3
	}
	size := int64(min(window, 1<<60))
	if err := checkDictionary(size); err != nil {
		return nil, err
	}
	if err := a.reserve(size + 2<<20); err != nil {
		return nil, err
	}
	r, err := newZstdReader(bufio.NewReader(Join(Literal(start[:headerSize]), section(data, headerSize, length))))
	return &stream{Reader: r, length: fixedLength(length)}, err
}

func newZstdReader(r io.Reader) (*zstd.Decoder, error) {
	return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxDictionary))
}

func measureZstdBlocks(data *io.SectionReader) (length int64, blocks uint64, err error) {
	const repeated = 1 // the kind of block that holds one byte, whatever its size
	r := bufio.NewReader(data)
	for last := false; !last; blocks++ {
		p, err := r.Peek(3)
		if err != nil {
			return 0, 0, err
		}
		header := int(p[0]) | int(p[1])<<8 | int(p[2])<<16
		last = header&1 != 0
		size := header >> 3
		if header>>1&3 == repeated {
			size = 1
		}
		if _, err := r.Discard(3 + size); err != nil {
			return 0, 0, err
		}
		length += int64(3 + size)
	}
	return length, blocks, nil
}
