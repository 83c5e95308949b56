// Package ssdeep computes Kornblum's context-triggered piecewise hash.
//
// The usual way hashes pieces at many block sizes at once, since the right one is known only
// at the end. Reading the file twice is several times faster: once to find where the pieces
// end, and once to hash them at the two sizes that the digest shows.
package ssdeep

import (
	"fmt"
	"io"
	"math/bits"
	"slices"
)

const (
	// MinSize is the smallest file that has a digest.
	MinSize = 4097

	window       = 7
	minBlockSize = 3 // that of level 0; each level doubles it
	digestLength = 64
	pieceSeed    = 0x27
	piecePrime   = 0x13 // FNV's prime, of which only the low six bits reach the digest
	alphabet     = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	chunkSize    = 32 << 10
)

// Digest returns the digest of a file, or "" for one under MinSize.
func Digest(r io.ReaderAt, size int64) (string, error) {
	if size < MinSize {
		return "", nil
	}
	buffer := make([]byte, window+min(size, chunkSize))
	c := newCutter(size)
	if err := c.read(io.NewSectionReader(r, 0, size), buffer); err != nil {
		return "", err
	}
	first := part{ends: c.pieceEnds(c.level, digestLength, size), state: pieceSeed}
	second := part{ends: c.pieceEnds(c.level+1, digestLength/2, size), state: pieceSeed}
	if err := hashPieces(io.NewSectionReader(r, 0, size), buffer, &first, &second); err != nil {
		return "", err
	}
	return fmt.Sprintf("%d:%s:%s", minBlockSize<<c.level, first.text, second.text), nil
}

// A cutter finds the offsets at which the rolling hash ends a piece.
type cutter struct {
	// cuts holds, for each level, its first 63 cuts and its last.
	cuts [][]int64
	// level is the highest so far that fills half a digest and suits the file's size. Lower ones no longer matter.
	level int
	// The rolling hash is the sum of these three.
	sum, weighted, shifted uint32
}

func newCutter(size int64) *cutter {
	top := 0
	for int64(minBlockSize*digestLength)<<top < size {
		top++
	}
	return &cutter{cuts: make([][]int64, top+2)}
}

func (c *cutter) read(r *io.SectionReader, buffer []byte) error {
	for offset := int64(0); offset < r.Size(); {
		chunk := buffer[:window+min(chunkSize, r.Size()-offset)]
		if _, err := io.ReadFull(r, chunk[window:]); err != nil {
			return err
		}
		for rest := chunk; len(rest) > window; {
			n, found := c.advance(rest)
			rest = rest[n:]
			offset += int64(n)
			if found {
				c.cut(offset)
			}
		}
		copy(buffer, chunk[len(chunk)-window:])
	}
	return nil
}

// advance takes in some of the bytes that follow the first window of p, up to a cut at most, and returns how many.
func (c *cutter) advance(p []byte) (n int, found bool) {
	const minSkipLevel = 6 // below it, too many windows pass the quick test
	if c.level < minSkipLevel {
		return c.roll(p)
	}
	n = skip(p, c.level)
	if n == 0 {
		return c.roll(p[:min(len(p), window+256)])
	}
	// The hash depends on its window alone, so it can start afresh.
	n = min(n+1, len(p)-window)
	var sum, weighted, shifted uint32
	for i, b := range (*[window]byte)(p[n:]) {
		sum += uint32(b)
		weighted += uint32(i+1) * uint32(b)
		shifted = shifted<<5 ^ uint32(b)
	}
	c.sum, c.weighted, c.shifted = sum, weighted, shifted
	return n, endsPiece(c.hash(), uint32(1)<<c.level-1)
}

// endsPiece reports whether a hash plus one is a multiple of the block size, which is 3 × (mask + 1).
func endsPiece(hash, mask uint32) bool {
	next := hash + 1
	return next&mask == 0 && next%minBlockSize == 0 && next != 0
}

// roll is advance, one byte at a time.
func (c *cutter) roll(p []byte) (n int, found bool) {
	sum, weighted, shifted := c.sum, c.weighted, c.shifted
	mask := uint32(1)<<c.level - 1
	entering := p[window:]
	leaving := p[:len(entering)]
	n = len(entering)
	for i, b := range entering {
		weighted += window*uint32(b) - sum
		sum += uint32(b) - uint32(leaving[i])
		shifted = shifted<<5 ^ uint32(b)
		if endsPiece(sum+weighted+shifted, mask) {
			n, found = i+1, true
			break
		}
	}
	c.sum, c.weighted, c.shifted = sum, weighted, shifted
	return n, found
}

func (c *cutter) hash() uint32 { return c.sum + c.weighted + c.shifted }

// cut records an offset at every level whose block size divides the rolling hash plus one.
func (c *cutter) cut(offset int64) {
	last := len(c.cuts) - 1
	highest := min(bits.TrailingZeros32(c.hash()+1), last)
	for level := c.level; level <= highest; level++ {
		kept := min(len(c.cuts[level]), digestLength-1)
		c.cuts[level] = append(c.cuts[level][:kept], offset)
		if level < last && len(c.cuts[level]) >= digestLength/2 {
			c.level = level
		}
	}
}

// pieceEnds returns the ends of up to length pieces. The last piece takes the rest of the
// file, unless the rolling hash ends as zero: it then stops at the last cut.
func (c *cutter) pieceEnds(level, length int, size int64) []int64 {
	cuts := c.cuts[level]
	ends := slices.Clone(cuts[:min(len(cuts), length-1)])
	switch {
	case c.hash() != 0:
		return append(ends, size)
	case len(cuts) >= length:
		return append(ends, cuts[len(cuts)-1])
	}
	return ends
}

// A part is one of a digest's two strings, with a character for each piece.
type part struct {
	ends  []int64
	state uint32
	text  []byte
}

// reach finishes the pieces that end at an offset, and returns how far the next end is, up to limit.
func (p *part) reach(offset, limit int64) int64 {
	for len(p.ends) > 0 && p.ends[0] == offset {
		p.text = append(p.text, alphabet[p.state%64])
		p.state = pieceSeed
		p.ends = p.ends[1:]
	}
	if len(p.ends) == 0 {
		return limit
	}
	return min(limit, p.ends[0]-offset)
}

func hashPieces(r *io.SectionReader, buffer []byte, first, second *part) error {
	var unread []byte
	for offset := int64(0); ; {
		if len(unread) == 0 {
			unread = buffer[:min(int64(len(buffer)), r.Size()-offset)]
			if _, err := io.ReadFull(r, unread); err != nil {
				return err
			}
		}
		n := second.reach(offset, first.reach(offset, int64(len(unread))))
		if n == 0 {
			return nil
		}
		first.state, second.state = hashBoth(unread[:n], first.state, second.state)
		unread = unread[n:]
		offset += n
	}
}

// hashBoth advances two hashes in one loop, where neither waits for the other.
func hashBoth(p []byte, first, second uint32) (uint32, uint32) {
	p, first, second = hashWords(p, first, second)
	for _, b := range p {
		first = first*piecePrime ^ uint32(b)
		second = second*piecePrime ^ uint32(b)
	}
	return first, second
}
