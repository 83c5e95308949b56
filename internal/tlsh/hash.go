package tlsh

import (
	"bytes"
	"slices"
)

const (
	// history is how many bytes before it each byte is combined with.
	history = 4
	// blockSize is the length in which runs of one byte, such as padding, are looked for.
	blockSize = 4096
	minLength = 50
)

// Hash computes a digest of all that is written to it. The zero value is ready to use.
type Hash struct {
	// counts has a row for each of the six triplets of a window, so that their increments do not wait
	// on each other. Its columns lack the last step of Pearson's hash, which Digest applies once.
	counts [6][256]uint32
	// finished has the counts of the vector code, which does take the last step.
	finished [5][256]uint32
	checksum byte
	last     [history]byte
	length   int64
}

// salted holds the first two steps of Pearson's hash: for the salt of each triplet, and then of the checksum.
var salted = func() (steps [7][256]byte) {
	for i, salt := range []byte{2, 3, 5, 7, 11, 13, 0} {
		for b := range 256 {
			steps[i][b] = pearson[pearson[salt]^byte(b)]
		}
	}
	return steps
}()

// Write adds bytes. It never fails.
func (h *Hash) Write(p []byte) (int, error) {
	// The first windows reach back into earlier writes.
	var buffer [2 * history]byte
	kept := int(min(h.length, history))
	seam := append(buffer[:0], h.last[:kept]...)
	seam = append(seam, p[:min(len(p), history)]...)
	h.addWindows(seam)

	for rest := p; len(rest) > history; {
		block := rest[:min(len(rest), history+blockSize)]
		if len(block) > blockSize && bytes.Equal(block[1:], block[:len(block)-1]) {
			h.addRun(block[0], len(block)-history)
		} else {
			h.addWindows(h.addBatches(block))
		}
		rest = rest[len(block)-history:]
	}

	if len(p) >= history {
		copy(h.last[:], p[len(p)-history:])
	} else {
		copy(h.last[:], seam[max(0, len(seam)-history):])
	}
	h.length += int64(len(p))
	return len(p), nil
}

// addWindows counts every five consecutive bytes of p.
func (h *Hash) addWindows(p []byte) {
	if len(p) <= history {
		return
	}
	counts, checksum := &h.counts, h.checksum
	step, first := &pearson, &salted
	e, d, c, b := p[0], p[1], p[2], p[3] // a is the newest byte of the window, and e the oldest
	for _, a := range p[history:] {
		counts[0][step[first[0][a]^b]^c]++
		counts[1][step[first[1][a]^b]^d]++
		counts[2][step[first[2][a]^c]^d]++
		counts[3][step[first[3][a]^c]^e]++
		counts[4][step[first[4][a]^b]^e]++
		counts[5][step[first[5][a]^d]^e]++
		checksum = step[step[first[6][a]^b]^checksum]
		e, d, c, b = d, c, b, a
	}
	h.checksum = checksum
}

// addRun counts n windows that hold nothing but the byte b.
func (h *Hash) addRun(b byte, n int) {
	for i := range h.counts {
		h.counts[i][pearson[salted[i][b]^b]^b] += uint32(n)
	}
	// Each window permutes the checksum in the same way, so it comes round within 256 of them.
	key := pearson[salted[6][b]^b]
	start := h.checksum
	for done := 1; done <= n; done++ {
		h.checksum = pearson[key^h.checksum]
		if h.checksum == start {
			n = done + n%done
		}
	}
}

// Digest returns the digest of the bytes so far. It is not valid for fewer than 50 bytes,
// for more than 4.2 GB, or for bytes with too little variety.
func (h *Hash) Digest() Digest {
	lengthStep, _ := slices.BinarySearch(lengthSteps[:], h.length)
	if h.length < minLength || lengthStep == len(lengthSteps) {
		return Digest{}
	}
	var counts [256]uint32
	for _, row := range &h.counts {
		for column, n := range &row {
			counts[pearson[column]] += n
		}
	}
	for _, row := range &h.finished {
		for bucket, n := range &row {
			counts[bucket] += n
		}
	}
	sorted := [buckets]uint32(counts[:buckets])
	slices.Sort(sorted[:])
	q1, q2, q3 := sorted[buckets/4-1], sorted[buckets/2-1], sorted[3*buckets/4-1]
	if q2 == 0 { // half of the buckets are empty
		return Digest{}
	}
	d := Digest{
		Valid:    true,
		Checksum: h.checksum,
		Length:   byte(lengthStep),
		Ratios:   [2]byte{byte(uint64(q1) * 100 / uint64(q3) % 16), byte(uint64(q2) * 100 / uint64(q3) % 16)},
	}
	for i, n := range counts[:buckets] {
		for _, quartile := range [...]uint32{q1, q2, q3} {
			if n > quartile {
				d.Body[i/32] += 1 << (i % 32 * 2)
			}
		}
	}
	return d
}
