package intake

import (
	"bufio"
	"io"

	"github.com/pierrec/lz4/v4"
)

// The lz4 library reads on into the next frame, so a frame's blocks are walked first.
// They are described in "LZ4 Frame Format Description".

const (
	lz4Magic       = "\x04\x22\x4d\x18"
	lz4LegacyMagic = "\x02\x21\x4c\x18" // as lz4 -l writes for the Linux kernel
	lz4LegacyBlock = 8 << 20
)

func isLZ4(start []byte) bool { return hasAt(start, 0, lz4Magic) || hasAt(start, 0, lz4LegacyMagic) }

func openLZ4(a *archive, data *io.SectionReader) (*stream, error) {
	measure, memory := measureLZ4Frame, int64(lz4LegacyBlock)
	if hasAt(peek(data, 0, 4), 0, lz4LegacyMagic) {
		measure, memory = measureLegacyLZ4, 2*lz4LegacyBlock
	}
	length, err := measure(bufio.NewReader(from(data, 0)))
	if err != nil {
		return nil, err
	}
	r := lz4.NewReader(bufio.NewReader(section(data, 0, length)))
	return &stream{Reader: r, length: fixedLength(length)}, a.reserve(memory)
}

func measureLZ4Frame(r *bufio.Reader) (length int64, err error) {
	const hasDictionary, hasChecksum, hasSize, hasBlockChecksums, isStored = 1, 4, 8, 16, 1 << 31
	header, err := r.Peek(5)
	if err != nil {
		return 0, err
	}
	flags := header[4]
	optional := func(flag byte, size int) int {
		if flags&flag == 0 {
			return 0
		}
		return size
	}
	next := 7 + optional(hasSize, 8) + optional(hasDictionary, 4)
	for {
		if _, err := r.Discard(next); err != nil {
			return 0, err
		}
		length += int64(next)
		size, err := r.Peek(4)
		if err != nil {
			return 0, err
		}
		if le.Uint32(size) == 0 {
			next = 4 + optional(hasChecksum, 4)
			_, err := r.Discard(next)
			return length + int64(next), err
		}
		next = 4 + int(le.Uint32(size)&^isStored) + optional(hasBlockChecksums, 4)
	}
}

// measureLegacyLZ4 stops at whatever cannot be a block's size, since the format marks no end.
func measureLegacyLZ4(r *bufio.Reader) (length int64, err error) {
	for next := len(lz4LegacyMagic); ; {
		if _, err := r.Discard(next); err != nil {
			return 0, err
		}
		length += int64(next)
		p, _ := r.Peek(5) // what cannot be read is left as stray bytes
		if len(p) < 5 || le.Uint32(p) == 0 || int64(le.Uint32(p)) > int64(lz4.CompressBlockBound(lz4LegacyBlock)) {
			return length, nil
		}
		next = 4 + int(le.Uint32(p))
	}
}
