package intake

import (
	"bufio"
	"compress/bzip2"
	"io"
)

const bzip2EndMagic = 0x177245385090

func isBzip2(start []byte) bool {
	return hasAt(start, 0, "BZh") && (hasAt(start, 4, "1AY&SY") || hasAt(start, 4, "\x17\x72\x45\x38\x50\x90"))
}

func openBzip2(_ *archive, data *io.SectionReader) (*stream, error) {
	// The library reads on into the next stream without a word, so it is shown only this one.
	const checksumSize = 4
	last, err := search(data, 0, 6, indexBzip2End)
	if err != nil {
		return nil, err
	}
	data = section(data, 0, last+1+checksumSize)
	return &stream{Reader: bzip2.NewReader(bufio.NewReader(data)), length: fixedLength(data.Size())}, nil
}

// mayEndBzip2 holds the bytes that can come before the last byte of a stream's end.
var mayEndBzip2 = func() (table [256]bool) {
	for shift := range 8 {
		table[byte(uint64(bzip2EndMagic)<<shift>>8)] = true
	}
	return table
}()

// indexBzip2End finds the last byte of the 48 bits that end a stream, which may start at any bit.
func indexBzip2End(p []byte) int {
	var window uint64
	for i, b := range p {
		window = window<<8 | uint64(b)
		if !mayEndBzip2[byte(window>>8)] {
			continue
		}
		for shift := range 8 {
			if window>>shift&(1<<48-1) == bzip2EndMagic {
				return i
			}
		}
	}
	return -1
}
