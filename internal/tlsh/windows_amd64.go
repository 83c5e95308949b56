//go:build goexperiment.simd

package tlsh

import (
	"math/bits"
	"simd/archsimd"
)

const (
	lanes = 64
	// batchSize is how many windows are hashed before their buckets are counted.
	batchSize = 8 * lanes
)

// A batch holds the hashes of some windows.
type batch struct {
	// hits lists the buckets to count. Half of the hashes fall outside the digest's buckets, and are left out.
	hits     [6*batchSize + lanes]byte
	hitCount int
	// keys holds what each window does to the checksum.
	keys [batchSize]byte
}

// addBatches counts the windows of p in whole batches, and returns the bytes that are left.
func (h *Hash) addBatches(p []byte) []byte {
	if !archsimd.X86.AVX512VBMI() || !archsimd.X86.AVX512VBMI2() {
		return p
	}
	var b batch
	for ; len(p) >= history+batchSize; p = p[batchSize:] {
		b.hash((*[history + batchSize]byte)(p))
		h.count(&b)
	}
	return p
}

// hash is never inlined, so that none of its instructions can be moved ahead of the check.
//
//go:noinline
func (out *batch) hash(p *[history + batchSize]byte) {
	t0, t1 := archsimd.LoadUint8x64(pearson[:]), archsimd.LoadUint8x64(pearson[lanes:])
	t2, t3 := archsimd.LoadUint8x64(pearson[2*lanes:]), archsimd.LoadUint8x64(pearson[3*lanes:])
	half := archsimd.BroadcastUint8x64(buckets)
	step := func(x archsimd.Uint8x64) archsimd.Uint8x64 {
		return t0.ConcatPermute(t1, x).IfElse(x.Less(half), t2.ConcatPermute(t3, x))
	}
	n := 0
	for _, triplet := range triplets {
		salt := archsimd.BroadcastUint8x64(pearson[triplet.salt])
		for at := history; at < len(p); at += lanes {
			x := step(salt.Xor(archsimd.LoadUint8x64(p[at:])))
			x = step(x.Xor(archsimd.LoadUint8x64(p[at-triplet.second:])))
			x = step(x.Xor(archsimd.LoadUint8x64(p[at-triplet.third:])))
			counted := x.Less(half)
			x.Compress(counted).Store(out.hits[n:])
			n += bits.OnesCount64(counted.ToBits())
		}
	}
	out.hitCount = n
	salt := archsimd.BroadcastUint8x64(pearson[0])
	for at := history; at < len(p); at += lanes {
		x := step(salt.Xor(archsimd.LoadUint8x64(p[at:])))
		step(x.Xor(archsimd.LoadUint8x64(p[at-1:]))).Store(out.keys[at-history:])
	}
	archsimd.ClearAVXUpperBits()
}

// triplets gives each triplet's salt, and how far its other bytes lie behind the newest.
var triplets = [6]struct {
	salt          byte
	second, third int
}{{2, 1, 2}, {3, 1, 3}, {5, 2, 3}, {7, 2, 4}, {11, 1, 4}, {13, 3, 4}}

// count adds a batch. Each step of the checksum waits for the last, so the counting goes on in between.
func (h *Hash) count(b *batch) {
	counts, step, checksum := &h.finished, &pearson, h.checksum
	together := min(b.hitCount/3, batchSize)
	for i := range together {
		checksum = step[b.keys[i]^checksum]
		counts[0][b.hits[i]]++
		counts[1][b.hits[together+i]]++
		counts[2][b.hits[2*together+i]]++
	}
	for _, key := range b.keys[together:] {
		checksum = step[key^checksum]
	}
	for i, hit := range b.hits[3*together : b.hitCount] {
		counts[i&3][hit]++
	}
	h.checksum = checksum
}
