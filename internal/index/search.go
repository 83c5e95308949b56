package index

import (
	"math"
	"math/bits"
	"slices"
)

// A directory narrows the search for a hash to a few of a table's tokens.
//
// A sketch keeps the smallest hashes, and a larger file reaches less far, so tokens crowd towards zero.
// The buckets therefore grow with the hash, as the steps of a floating-point number do.
type directory struct {
	shift  int
	starts []uint32
}

const (
	mantissaBits = 23
	// lowest is added to each hash, which spares the buckets of 16 nearly empty octaves.
	lowest = 1 << 16
)

func (d *directory) bucket(hash uint32) uint32 {
	return (math.Float32bits(float32(uint64(hash)+lowest)) - math.Float32bits(lowest)) >> d.shift
}

func newDirectory(hashes []uint32) directory {
	const tokensPerStep = 32 // tokens spread over about eight octaves, so a bucket gets about four
	d := directory{shift: max(0, mantissaBits-bits.Len(uint(len(hashes)/tokensPerStep)))}
	d.starts = make([]uint32, d.bucket(math.MaxUint32)+2)
	for _, hash := range hashes {
		d.starts[d.bucket(hash)+1]++
	}
	for bucket := 1; bucket < len(d.starts); bucket++ {
		d.starts[bucket] += d.starts[bucket-1]
	}
	return d
}

// findAll appends to found each of the table's tokens that is among some hashes.
func (t *table) findAll(found []int, hashes []uint32) []int {
	const few = 16
	for _, hash := range hashes {
		bucket := t.directory.bucket(hash)
		start, end := int(t.directory.starts[bucket]), int(t.directory.starts[bucket+1])
		token := start
		if end-start > few {
			offset, _ := slices.BinarySearch(t.hashes[start:end], hash)
			token += offset
		} else {
			for _, other := range t.hashes[start:end] {
				token += int((uint64(other) - uint64(hash)) >> 63) // 1 if other is smaller, with no branch to mispredict
			}
		}
		if token < end && t.hashes[token] == hash {
			found = append(found, token)
		}
	}
	return found
}
