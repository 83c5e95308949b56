//go:build goexperiment.simd

package tokens

import (
	"math/bits"
	"simd/archsimd"
)

// The AVX2 functions are never inlined, so that none of their instructions can be moved ahead of the check.

func smallGrams(out []uint32, p []byte, limit uint32) int {
	if !archsimd.X86.AVX2() {
		return smallGramsPortable(out, p, limit)
	}
	n, rest := smallGramsAVX2(out, p, limit)
	return n + smallGramsPortable(out[n:], rest, limit)
}

func markBytes(w *window, letters, zeros *masks) {
	if !archsimd.X86.AVX2() {
		markBytesPortable(w, letters, zeros)
		return
	}
	markBytesAVX2(w, letters, zeros)
}

// packings[m] moves the lanes whose bits are set in m to the front.
var packings = func() (table [256][8]uint32) {
	for m := range table {
		n := 0
		for lane := range uint32(8) {
			if m>>lane&1 == 1 {
				table[m][n] = lane
				n++
			}
		}
	}
	return table
}()

// smallGramsAVX2 takes 32 grams in a step, with no branch on the data, and returns the bytes that are left.
//
//go:noinline
func smallGramsAVX2(out []uint32, p []byte, limit uint32) (n int, rest []byte) {
	const step, signBit = 32, 1 << 31
	factor := archsimd.BroadcastUint32x8(gramFactor)
	// AVX2 compares only signed numbers, so hash-1 < limit is tested with the sign bits flipped.
	bias := archsimd.BroadcastUint32x8(signBit - 1)
	bound := archsimd.BroadcastInt32x8(int32(limit ^ signBit))
	at := 0
	for ; at+step+gramSize-1 <= len(p); at += step {
		in := (*[step + gramSize - 1]byte)(p[at : at+step+gramSize-1])
		to := (*[step + gramSlack]uint32)(out[n : n+step+gramSlack])
		h0 := archsimd.LoadUint8x32(in[0:]).AsUint32x8().Mul(factor)
		h1 := archsimd.LoadUint8x32(in[1:]).AsUint32x8().Mul(factor)
		h2 := archsimd.LoadUint8x32(in[2:]).AsUint32x8().Mul(factor)
		h3 := archsimd.LoadUint8x32(in[3:]).AsUint32x8().Mul(factor)
		m0 := bound.Greater(h0.Add(bias).AsInt32x8()).ToBits()
		m1 := bound.Greater(h1.Add(bias).AsInt32x8()).ToBits()
		m2 := bound.Greater(h2.Add(bias).AsInt32x8()).ToBits()
		m3 := bound.Greater(h3.Add(bias).AsInt32x8()).ToBits()
		n1 := uint(packedLanes[m0])
		n2 := n1 + uint(packedLanes[m1])
		n3 := n2 + uint(packedLanes[m2])
		h0.Permute(archsimd.LoadUint32x8Array(&packings[m0])).Store(to[:8])
		h1.Permute(archsimd.LoadUint32x8Array(&packings[m1])).Store(to[n1%step:][:8])
		h2.Permute(archsimd.LoadUint32x8Array(&packings[m2])).Store(to[n2%step:][:8])
		h3.Permute(archsimd.LoadUint32x8Array(&packings[m3])).Store(to[n3%step:][:8])
		n += int(n3) + int(packedLanes[m3])
	}
	archsimd.ClearAVXUpperBits()
	return n, p[at:]
}

// packedLanes counts the bits of a byte. bits.OnesCount8 would test for its instruction at every call.
var packedLanes = func() (table [256]uint8) {
	for m := range table {
		table[m] = uint8(bits.OnesCount(uint(m)))
	}
	return table
}()

//go:noinline
func markBytesAVX2(w *window, letters, zeros *masks) {
	// A range of bytes is moved to the lowest signed values, where one comparison finds it.
	lowerCase := archsimd.BroadcastInt8x32(0x20)
	alphaShift, alphaEnd := archsimd.BroadcastInt8x32(128-'a'), archsimd.BroadcastInt8x32(-128+26)
	digitShift, digitEnd := archsimd.BroadcastInt8x32(128-'0'), archsimd.BroadcastInt8x32(-128+10)
	underscore := archsimd.BroadcastInt8x32('_')
	zero := archsimd.BroadcastInt8x32(0)
	var letterBits, zeroBits uint64
	for half := range uint(2 * len(letters)) {
		b := archsimd.LoadUint8x32(w.data[32*half:][:32]).AsInt8x32()
		alpha := alphaEnd.Greater(b.Or(lowerCase).Add(alphaShift))
		digit := digitEnd.Greater(b.Add(digitShift))
		letterBits = letterBits>>32 | uint64(alpha.Or(digit).Or(b.Equal(underscore)).ToBits())<<32
		zeroBits = zeroBits>>32 | uint64(b.Equal(zero).ToBits())<<32
		letters[half/2], zeros[half/2] = letterBits, zeroBits
	}
	archsimd.ClearAVXUpperBits()
}
