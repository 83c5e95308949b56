// Package tlsh computes TLSH, the fuzzy hash of Oliver, Cheng and Chen (2013), in its
// usual form: 128 buckets and a checksum of one byte.
package tlsh

import (
	"fmt"
	"math/bits"
)

const buckets = 128

// Digest is the TLSH of some bytes.
type Digest struct {
	// Valid is false for bytes that have no digest.
	Valid            bool
	Checksum, Length byte
	// Ratios are those of the first and second quartiles of the buckets' counts to the third.
	Ratios [2]byte
	// Body has two bits for each bucket: the quartile of its count.
	Body [buckets / 32]uint64
}

// String returns "T1" and 70 hex digits, or "TNULL" for a digest that is not valid.
func (d Digest) String() string {
	if !d.Valid {
		return "TNULL"
	}
	header := fmt.Sprintf("%02X%02X%X%X", bits.RotateLeft8(d.Checksum, 4), bits.RotateLeft8(d.Length, 4), d.Ratios[0], d.Ratios[1])
	return fmt.Sprintf("T1%s%016X%016X%016X%016X", header, d.Body[3], d.Body[2], d.Body[1], d.Body[0])
}

// Distance compares two valid digests, lengths included. It is 0 for equal ones, and in the hundreds for unrelated files.
func Distance(a, b *Digest) int {
	const penalty = 12
	distance := ringDistance(a.Length, b.Length, 256)
	if distance > 1 {
		distance *= penalty
	}
	for i := range a.Ratios {
		gap := ringDistance(a.Ratios[i], b.Ratios[i], 16)
		if gap > 1 {
			gap = (gap - 1) * penalty
		}
		distance += gap
	}
	if a.Checksum != b.Checksum {
		distance++
	}
	for i, x := range a.Body {
		// Quartiles that lie 1, 2 and 3 apart cost 1, 2 and 6.
		const lowBits = 0x5555555555555555
		differs := x ^ b.Body[i]
		low, high := differs&lowBits, differs>>1&lowBits
		extreme := ^(x ^ x>>1) // the quartile is 0 or 3
		distance += bits.OnesCount64(low) + 2*bits.OnesCount64(high&^low) + 5*bits.OnesCount64(low&high&extreme)
	}
	return distance
}

// ringDistance is the shorter way from a to b on a ring of the given size.
func ringDistance(a, b byte, size int) int {
	gap := int(max(a, b) - min(a, b))
	return min(gap, size-gap)
}
