//go:build goexperiment.simd

package ssdeep

import (
	"math/bits"
	"simd/archsimd"
)

// skip returns how many windows at the start of p cannot end a piece at a level.
func skip(p []byte, level int) int {
	if !archsimd.X86.AVX2() {
		return 0
	}
	return skipAVX2(p, byte(1<<min(level, 8)-1))
}

// skipAVX2 works out only the low byte of the rolling hash, for 32 windows at once.
// It is never inlined, so that none of its instructions can be moved ahead of the check.
//
//go:noinline
func skipAVX2(p []byte, mask byte) (n int) {
	const lanes = 32
	masks := archsimd.BroadcastUint8x32(mask)
	for ; n+window+lanes <= len(p); n += lanes {
		block := (*[window - 1 + lanes]byte)(p[n+1:])
		newest := archsimd.LoadUint8x32(block[6:])
		previous := archsimd.LoadUint8x32(block[5:])
		sum := newest.Add(previous)
		weighted := newest.Add(sum)
		sum = sum.Add(archsimd.LoadUint8x32(block[4:]))
		weighted = weighted.Add(sum)
		sum = sum.Add(archsimd.LoadUint8x32(block[3:]))
		weighted = weighted.Add(sum)
		sum = sum.Add(archsimd.LoadUint8x32(block[2:]))
		weighted = weighted.Add(sum)
		sum = sum.Add(archsimd.LoadUint8x32(block[1:]))
		weighted = weighted.Add(sum)
		sum = sum.Add(archsimd.LoadUint8x32(block[:]))
		weighted = weighted.Add(sum)
		// There is no shift of bytes, so five doublings stand in.
		shifted := previous.Add(previous)
		shifted = shifted.Add(shifted)
		shifted = shifted.Add(shifted)
		shifted = shifted.Add(shifted)
		shifted = shifted.Add(shifted)
		hash := sum.Add(weighted).Add(shifted.Xor(newest))
		if possible := hash.And(masks).Equal(masks).ToBits(); possible != 0 {
			n += bits.TrailingZeros32(possible)
			break
		}
	}
	archsimd.ClearAVXUpperBits()
	return n
}
