package pe

import "bytes"

const pageSize = 4096

// A page is a part of the file that is kept, since tables are read in thousands of small steps.
type page struct {
	start int64
	data  []byte
}

// peek returns the maxName bytes at an offset that is not negative. They are valid until the next call.
func (f *File) peek(offset int64) []byte {
	number := offset / pageSize
	p := &f.pages[number%int64(len(f.pages))]
	if p.data == nil || p.start != number*pageSize {
		if p.data == nil {
			p.data = make([]byte, pageSize+maxName)
		}
		p.start = number * pageSize
		n, _ := f.r.ReadAt(p.data, p.start) // as in read
		clear(p.data[n:])
	}
	return p.data[offset-p.start:][:maxName]
}

// readString returns the bytes before the next NUL, which are valid until the next read.
func (f *File) readString(offset int64) []byte {
	text, _, _ := bytes.Cut(f.peek(offset), []byte{0})
	return text
}

// readNumber reads a little-endian number of up to eight bytes.
func (f *File) readNumber(offset int64, width int) uint64 {
	var number [8]byte
	copy(number[:width], f.peek(offset))
	return le.Uint64(number[:])
}
