package tokens

import (
	"bytes"
	"encoding/binary"
)

const (
	gramSize = 4
	// gramFactor is odd, so no two grams have the same hash.
	gramFactor = 0x9E3779B1
	// gramSlack is the room that smallGrams needs beyond a place for every gram.
	gramSlack = 16
)

// GramHash returns the hash of the gram that p starts with.
func GramHash(p []byte) uint32 { return binary.LittleEndian.Uint32(p) * gramFactor }

// smallGramsPortable stores in out the hashes from 1 to limit of the grams in p, and returns their number.
// Hash 0 is left out because it is that of four zeros, the commonest gram by far.
func smallGramsPortable(out []uint32, p []byte, limit uint32) int {
	n := 0
	for ; len(p) >= gramSize; p = p[1:] {
		if hash := GramHash(p); hash-1 < limit {
			out[n] = hash
			n++
		}
	}
	return n
}

// cutRepeats returns a start of p that has all the grams of p: one period, if p is a short pattern over and over.
func cutRepeats(p []byte) []byte {
	const probeSize, maxPeriod = 16, 256
	if len(p) < 2*maxPeriod {
		return p
	}
	period := 1 + bytes.Index(p[1:maxPeriod+probeSize], p[:probeSize])
	if period == 0 || !bytes.Equal(p[period:], p[:len(p)-period]) {
		return p
	}
	return p[:period+gramSize-1]
}
