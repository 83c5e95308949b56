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
	const tokensPerStep = 16 // tokens spread over about eight octaves, so a bucket gets one or two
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
//
// The table is seldom in the processor's cache. Its reads overlap only if no branch waits for them,
// so the search is made in passes, and nearly always looks at a fixed number of tokens.
func (t *table) findAll(found []int, hashes []uint32) []int {
	n := len(found)
	found = slices.Grow(found, len(hashes))[:n+len(hashes)]
	starts := found[n:]
	for i, hash := range hashes {
		starts[i] = int(t.directory.starts[t.directory.bucket(hash)])
	}
	for i, hash := range hashes {
		starts[i] = t.search(starts[i], hash)
	}
	for _, token := range starts {
		found[n] = token
		n += count(token >= 0)
	}
	return found[:n]
}

// search returns the token of a hash, or -1, given where its bucket starts.
func (t *table) search(start int, hash uint32) int {
	const few = 8
	if start+few > len(t.hashes) || t.hashes[start+few-1] < hash {
		end := t.directory.starts[t.directory.bucket(hash)+1]
		offset, ok := slices.BinarySearch(t.hashes[start:end], hash)
		if !ok {
			return -1
		}
		return start + offset
	}
	next := (*[few]uint32)(t.hashes[start:])
	offset := 4 * count(next[3] < hash)
	offset += 2 * count(next[(offset+1)%few] < hash)
	offset += count(next[offset%few] < hash)
	return (start + offset) | -count(next[offset%few] != hash)
}

// count compiles to no branch.
func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
