//go:build goexperiment.simd

package tokens

import (
	"math/bits"
	"simd/archsimd"
)

// The vector functions are never inlined, so that none of their instructions can be moved ahead of the check.

func smallGrams(out []uint32, p []byte, limit uint32) int {
	if !archsimd.X86.AVX2() {
		return smallGramsPortable(out, p, limit)
	}
	n := 0
	if archsimd.X86.AVX512() {
		n, p = smallGramsAVX512(out, p, limit)
	}
	more, rest := smallGramsAVX2(out[n:], p, limit)
	n += more
	return n + smallGramsPortable(out[n:], rest, limit)
}

func markBytes(w *window, letters, zeros *masks) {
	switch {
	case archsimd.X86.AVX512():
		markBytesAVX512(w, letters, zeros)
	case archsimd.X86.AVX2():
		markBytesAVX2(w, letters, zeros)
	default:
		markBytesPortable(w, letters, zeros)
	}
}

func markStarts(e *encoding, stride uint, starts *masks) (blocks uint64) {
	if !archsimd.X86.AVX2() {
		return markStartsPortable(e, stride, starts)
	}
	var before masks
	before[0] = e.before
	copy(before[1:], e.letters[:])
	return markStartsAVX2(&before, &e.letters, uint64(stride), starts)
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
		h0 := archsimd.LoadUint8x32(in[0:]).ReshapeToUint32s().Mul(factor)
		h1 := archsimd.LoadUint8x32(in[1:]).ReshapeToUint32s().Mul(factor)
		h2 := archsimd.LoadUint8x32(in[2:]).ReshapeToUint32s().Mul(factor)
		h3 := archsimd.LoadUint8x32(in[3:]).ReshapeToUint32s().Mul(factor)
		m0 := bound.Greater(h0.Add(bias).BitsToInt32()).ToBits()
		m1 := bound.Greater(h1.Add(bias).BitsToInt32()).ToBits()
		m2 := bound.Greater(h2.Add(bias).BitsToInt32()).ToBits()
		m3 := bound.Greater(h3.Add(bias).BitsToInt32()).ToBits()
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

// smallGramsAVX512 is smallGramsAVX2 with 64 grams in a step.
//
//go:noinline
func smallGramsAVX512(out []uint32, p []byte, limit uint32) (n int, rest []byte) {
	const step = 64
	factor := archsimd.BroadcastUint32x16(gramFactor)
	one := archsimd.BroadcastUint32x16(1)
	bound := archsimd.BroadcastUint32x16(limit)
	at := 0
	for ; at+step+gramSize-1 <= len(p); at += step {
		in := (*[step + gramSize - 1]byte)(p[at : at+step+gramSize-1])
		to := (*[step + gramSlack]uint32)(out[n : n+step+gramSlack])
		h0 := archsimd.LoadUint8x64(in[0:]).ReshapeToUint32s().Mul(factor)
		h1 := archsimd.LoadUint8x64(in[1:]).ReshapeToUint32s().Mul(factor)
		h2 := archsimd.LoadUint8x64(in[2:]).ReshapeToUint32s().Mul(factor)
		h3 := archsimd.LoadUint8x64(in[3:]).ReshapeToUint32s().Mul(factor)
		m0 := h0.Sub(one).Less(bound)
		m1 := h1.Sub(one).Less(bound)
		m2 := h2.Sub(one).Less(bound)
		m3 := h3.Sub(one).Less(bound)
		n1 := countLanes(m0.ToBits())
		n2 := n1 + countLanes(m1.ToBits())
		n3 := n2 + countLanes(m2.ToBits())
		h0.Compress(m0).Store(to[:16])
		h1.Compress(m1).Store(to[n1%step:][:16])
		h2.Compress(m2).Store(to[n2%step:][:16])
		h3.Compress(m3).Store(to[n3%step:][:16])
		n += int(n3 + countLanes(m3.ToBits()))
	}
	archsimd.ClearAVXUpperBits()
	return n, p[at:]
}

func countLanes(mask uint16) uint { return uint(packedLanes[mask&0xff]) + uint(packedLanes[mask>>8]) }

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
		b := archsimd.LoadUint8x32(w.data[32*half:][:32]).BitsToInt8()
		alpha := alphaEnd.Greater(b.Or(lowerCase).Add(alphaShift))
		digit := digitEnd.Greater(b.Add(digitShift))
		letterBits = letterBits>>32 | uint64(alpha.Or(digit).Or(b.Equal(underscore)).ToBits())<<32
		zeroBits = zeroBits>>32 | uint64(b.Equal(zero).ToBits())<<32
		letters[half/2], zeros[half/2] = letterBits, zeroBits
	}
	archsimd.ClearAVXUpperBits()
}

//go:noinline
func markBytesAVX512(w *window, letters, zeros *masks) {
	lowerCase := archsimd.BroadcastUint8x64(0x20)
	firstAlpha, alphas := archsimd.BroadcastUint8x64('a'), archsimd.BroadcastUint8x64(26)
	firstDigit, digits := archsimd.BroadcastUint8x64('0'), archsimd.BroadcastUint8x64(10)
	underscore := archsimd.BroadcastUint8x64('_')
	zero := archsimd.BroadcastUint8x64(0)
	for block := range letters {
		b := archsimd.LoadUint8x64(w.data[blockSize*block:][:blockSize])
		alpha := b.Or(lowerCase).Sub(firstAlpha).Less(alphas)
		digit := b.Sub(firstDigit).Less(digits)
		letters[block] = alpha.ToBits() | digit.ToBits() | b.Equal(underscore).ToBits()
		zeros[block] = b.Equal(zero).ToBits()
	}
	archsimd.ClearAVXUpperBits()
}

// markStartsAVX2 takes four blocks in a step. before holds the mask that precedes each of letters.
//
//go:noinline
func markStartsAVX2(before, letters *masks, stride uint64, starts *masks) (blocks uint64) {
	const lanes = 4
	zero, whole := archsimd.BroadcastUint64x4(0), archsimd.BroadcastUint64x4(blockSize)
	by1 := archsimd.BroadcastUint64x4(stride)
	by2 := by1.Add(by1)
	by3 := by2.Add(by1)
	by4 := by3.Add(by1)
	for i := 0; i < windowBlocks; i += lanes {
		m, next := archsimd.LoadUint64x4(letters[i:]), archsimd.LoadUint64x4(letters[i+1:])
		follows := m.ShiftLeft(by1).Or(archsimd.LoadUint64x4(before[i:]).ShiftRight(whole.Sub(by1)))
		found := m.AndNot(follows).
			And(m.ShiftRight(by1).Or(next.ShiftLeft(whole.Sub(by1)))).
			And(m.ShiftRight(by2).Or(next.ShiftLeft(whole.Sub(by2)))).
			And(m.ShiftRight(by3).Or(next.ShiftLeft(whole.Sub(by3)))).
			And(m.ShiftRight(by4).Or(next.ShiftLeft(whole.Sub(by4))))
		found.Store(starts[i:])
		blocks = blocks>>lanes | uint64(^found.Equal(zero).ToBits())<<(64-lanes)
	}
	archsimd.ClearAVXUpperBits()
	return blocks
}
