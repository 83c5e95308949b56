package tokens

import "math/bits"

// A word has at least five letters.
const minLetters = 5

// masks holds a bit for each byte of a window's data, the first byte in the lowest bit.
type masks [windowBlocks + 1]uint64

func isLetter(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '_'
}

// byteClasses has bit 0 set for a letter, and bit 8 for zero.
var byteClasses = func() (classes [256]uint16) {
	for b := range classes {
		if isLetter(byte(b)) {
			classes[b] = 1
		}
	}
	classes[0] = 1 << 8
	return classes
}()

// markBytesPortable marks the letters and the zeros of a window.
func markBytesPortable(w *window, letters, zeros *masks) {
	for block := range letters {
		var letterBits, zeroBits uint64
		for at := 0; at < blockSize; at += 8 {
			p := (*[8]byte)(w.data[block*blockSize+at:])
			c := &byteClasses
			both := c[p[0]] | c[p[1]]<<1 | c[p[2]]<<2 | c[p[3]]<<3 | c[p[4]]<<4 | c[p[5]]<<5 | c[p[6]]<<6 | c[p[7]]<<7
			letterBits |= uint64(both&0xff) << at
			zeroBits |= uint64(both>>8) << at
		}
		letters[block], zeros[block] = letterBits, zeroBits
	}
}

// A word is where one lies in the file, and its hash.
type word struct {
	offset, end int64
	hash        uint32
}

// An encoding follows the words of one encoding from window to window.
type encoding struct {
	letters masks  // where a letter starts
	before  uint64 // the last mask of the window before
	open    bool   // whether the last word ran to the end of that window
	last    word
	// found holds the words that ended in this window, in order.
	found []word
}

// A wordFinder finds the words of a file, window by window.
type wordFinder struct {
	ascii, wide  encoding
	zeros, marks masks
	starts       [windowSize/(minLetters+1) + 4]uint16
	narrowed     [windowSize/2 + crcSlack]byte
}

func (f *wordFinder) reset() {
	f.ascii = encoding{found: f.ascii.found}
	f.wide = encoding{found: f.wide.found}
}

// find sets ascii.found and wide.found to the words that end in the next window.
func (f *wordFinder) find(w *window) {
	markBytes(w, &f.ascii.letters, &f.zeros)
	for i := range windowBlocks {
		f.wide.letters[i] = f.ascii.letters[i] & (f.zeros[i]>>1 | f.zeros[i+1]<<63)
	}
	f.wide.letters[windowBlocks] = f.ascii.letters[windowBlocks] & (f.zeros[windowBlocks] >> 1)

	f.follow(w, &f.ascii, 1, f.listStarts(markStarts(&f.ascii, 1, &f.marks)))
	f.follow(w, &f.wide, 2, f.listStarts(markStarts(&f.wide, 2, &f.marks)))
}

// ahead returns the mask of the bytes that lie n after those of a block, for n from 1 to 63.
func ahead(mask, next uint64, n uint) uint64 { return mask>>(n%blockSize) | next<<(-n%blockSize) }

// markStartsPortable marks where the window's words start: at five letters, each stride bytes long, that do not follow a letter.
// It returns a bit for each block that has a start.
func markStartsPortable(e *encoding, stride uint, starts *masks) (blocks uint64) {
	before := e.before
	for i := range windowBlocks {
		m, next := e.letters[i], e.letters[i+1]
		first := m &^ ahead(before, m, blockSize-stride)
		starts[i] = first & ahead(m, next, stride) & ahead(m, next, 2*stride) & ahead(m, next, 3*stride) & ahead(m, next, 4*stride)
		blocks = blocks>>1 | uint64(count(starts[i] != 0))<<63
		before = m
	}
	return blocks
}

// listStarts returns the places that are marked, given the blocks that have any.
func (f *wordFinder) listStarts(blocks uint64) []uint16 {
	n := 0
	for ; blocks != 0; blocks &= blocks - 1 {
		block := bits.TrailingZeros64(blocks)
		n = storeBits(f.starts[:], n, block*blockSize, f.marks[block])
	}
	return f.starts[:n]
}

// storeBits stores the positions of a mask's bits, plus base, from out[n] on, and returns the new n.
// It stores four at a time, wanted or not, since a branch for each would often be mispredicted.
func storeBits(out []uint16, n, base int, mask uint64) int {
	end := n + bits.OnesCount64(mask)
	for ; n < end; n += 4 {
		to := (*[4]uint16)(out[n:])
		to[0] = uint16(base + bits.TrailingZeros64(mask))
		mask &= mask - 1
		to[1] = uint16(base + bits.TrailingZeros64(mask))
		mask &= mask - 1
		to[2] = uint16(base + bits.TrailingZeros64(mask))
		mask &= mask - 1
		to[3] = uint16(base + bits.TrailingZeros64(mask))
		mask &= mask - 1
	}
	return end
}

// runEnd returns where the letters from start on end, each being stride bytes long.
// If they run to the end of the window, it is where the first letter of the next window would be.
func (e *encoding) runEnd(start, stride uint) uint {
	places := ^uint64(0)
	if stride == 2 {
		places = 0x5555555555555555 << (start % 2)
	}
	block := start / blockSize
	gaps := places &^ e.letters[block] & (^uint64(0) << (start % blockSize))
	for gaps == 0 {
		block++
		gaps = places
		if block < windowBlocks {
			gaps &^= e.letters[block]
		}
	}
	return block*blockSize + uint(bits.TrailingZeros64(gaps))
}

// follow ends the word that the last window left open, and hashes those that start in this one.
func (f *wordFinder) follow(w *window, e *encoding, stride uint, starts []uint16) {
	found := e.found[:0]
	if e.open {
		start := uint(e.last.end - w.offset)
		end := e.runEnd(start, stride)
		e.last.hash = extendHash(e.last.hash, f.text(w, start, end, stride))
		e.last.end = w.offset + int64(end)
		found = append(found, e.last)
	}
	for _, at := range starts {
		start := uint(at)
		end := e.runEnd(start, stride)
		found = append(found, word{w.offset + int64(start), w.offset + int64(end), wordHash(f.text(w, start, end, stride))})
	}
	e.open = len(found) > 0 && found[len(found)-1].end >= w.offset+windowSize
	if e.open {
		e.last = found[len(found)-1]
		found = found[:len(found)-1]
	}
	e.found = found
	e.before = e.letters[windowBlocks-1]
}

// text returns the letters between two places in ASCII, with crcSlack bytes of capacity after them.
func (f *wordFinder) text(w *window, start, end, stride uint) []byte {
	if stride == 1 {
		return w.data[start:end]
	}
	text := f.narrowed[:(end-start)/2]
	for i := range text {
		text[i] = w.data[start+2*uint(i)]
	}
	return text
}
