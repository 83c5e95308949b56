//go:build goexperiment.simd

package tlsh

import (
	"encoding/binary"
	"math/bits"
	"simd/archsimd"
	"sync"
)

const (
	lanes = 64
	// batchSize is how many windows are hashed before their buckets are counted.
	batchSize = 8 * lanes
)

// The checksum takes longest, since each of its steps waits for the last. So it takes two windows at a step,
// and its steps are spread among the hashing and the counting, which go on while it waits.
const (
	// earlyKeys is how many windows the checksum takes during the hashing: four for each vector of each triplet.
	earlyKeys = 4 * len(triplets) * batchSize / lanes
	// hitsPerStep spreads a batch's usual number of hits over the steps that are left.
	hitsPerStep = 10
)

// A batch holds the hashes of some windows.
type batch struct {
	// hits lists the buckets to count. Half of the hashes fall outside the digest's buckets, and are left out.
	hits     [len(triplets)*batchSize + lanes]byte
	hitCount int
	// keys holds what each window does to the checksum.
	keys  [batchSize]byte
	steps *checksumSteps
}

// checksumSteps gives the checksum after two windows: by the second's key, and the first's with the checksum added.
type checksumSteps [1 << 16]byte

var sharedSteps = sync.OnceValue(func() *checksumSteps {
	steps := new(checksumSteps)
	for i := range steps {
		steps[i] = pearson[byte(i>>8)^pearson[byte(i)]]
	}
	return steps
})

// advance takes the checksum over the windows at i and i+1.
func (b *batch) advance(checksum byte, i int) byte {
	return b.steps[binary.LittleEndian.Uint16(b.keys[i:i+2])^uint16(checksum)]
}

// addBatches counts the windows of p in whole batches, and returns the bytes that are left.
func (h *Hash) addBatches(p []byte) []byte {
	if !archsimd.X86.AVX512VBMI() || !archsimd.X86.AVX512VBMI2() {
		return p
	}
	b := batch{steps: sharedSteps()}
	for ; len(p) >= history+batchSize; p = p[batchSize:] {
		h.checksum = b.hash((*[history + batchSize]byte)(p), h.checksum)
		h.count(&b)
	}
	return p
}

// hash is never inlined, so that none of its instructions can be moved ahead of the check.
//
//go:noinline
func (out *batch) hash(p *[history + batchSize]byte, checksum byte) byte {
	t0, t1 := archsimd.LoadUint8x64(pearson[:]), archsimd.LoadUint8x64(pearson[lanes:])
	t2, t3 := archsimd.LoadUint8x64(pearson[2*lanes:]), archsimd.LoadUint8x64(pearson[3*lanes:])
	half := archsimd.BroadcastUint8x64(buckets)
	step := func(x archsimd.Uint8x64) archsimd.Uint8x64 {
		return t0.ConcatPermute(t1, x).IfElse(x.Less(half), t2.ConcatPermute(t3, x))
	}
	salt := archsimd.BroadcastUint8x64(pearson[0])
	for at := history; at < len(p); at += lanes {
		x := step(salt.Xor(archsimd.LoadUint8x64(p[at:])))
		step(x.Xor(archsimd.LoadUint8x64(p[at-1:]))).Store(out.keys[at-history:])
	}
	n, key := 0, 0
	for _, triplet := range &triplets {
		salt := archsimd.BroadcastUint8x64(pearson[triplet.salt])
		for at := history; at < len(p); at += lanes {
			x := step(salt.Xor(archsimd.LoadUint8x64(p[at:])))
			x = step(x.Xor(archsimd.LoadUint8x64(p[at-triplet.second:])))
			x = step(x.Xor(archsimd.LoadUint8x64(p[at-triplet.third:])))
			counted := x.Less(half)
			x.Compress(counted).Store(out.hits[n:])
			n += bits.OnesCount64(counted.ToBits())
			checksum = out.advance(out.advance(checksum, key), key+2)
			key += 4
		}
	}
	out.hitCount = n
	archsimd.ClearAVXUpperBits()
	return checksum
}

// triplets gives each triplet's salt, and how far its other bytes lie behind the newest.
var triplets = [6]struct {
	salt          byte
	second, third int
}{{2, 1, 2}, {3, 1, 3}, {5, 2, 3}, {7, 2, 4}, {11, 1, 4}, {13, 3, 4}}

// count adds a batch's hits, and the rest of its keys.
func (h *Hash) count(b *batch) {
	counts, checksum := &h.finished, h.checksum
	hits := b.hits[:b.hitCount]
	for key := earlyKeys; key < batchSize; key += 2 {
		checksum = b.advance(checksum, key)
		if len(hits) < hitsPerStep {
			continue
		}
		counts[0][hits[0]]++
		counts[1][hits[1]]++
		counts[2][hits[2]]++
		counts[3][hits[3]]++
		counts[4][hits[4]]++
		counts[0][hits[5]]++
		counts[1][hits[6]]++
		counts[2][hits[7]]++
		counts[3][hits[8]]++
		counts[4][hits[9]]++
		hits = hits[hitsPerStep:]
	}
	for i, hit := range hits {
		counts[i&3][hit]++
	}
	h.checksum = checksum
}
