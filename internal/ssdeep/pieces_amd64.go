//go:build goexperiment.simd

package ssdeep

import (
	"math"
	"simd/archsimd"

	"golang.org/x/sys/cpu"
)

// Only six bits of a piece's hash reach the digest, and no bit depends on a higher one. So the hash after each of 64 bytes
// can be worked out one bit at a time, with a word for each bit: at each byte, lower bits decide whether that bit flips.

const wordSize = 64

// planes holds six bits of 64 values: a word for each bit, and in it a bit for each value.
type planes [6]uint64

// hashWords advances two hashes over as much of p as it can do quickly, and returns the rest.
func hashWords(p []byte, first, second uint32) ([]byte, uint32, uint32) {
	if !archsimd.X86.AVX2() || !cpu.X86.HasPCLMULQDQ {
		return p, first, second
	}
	var batch [64]planes
	for len(p) >= wordSize {
		words := batch[:min(len(batch), len(p)/wordSize)]
		splitAVX2(words, p)
		first, second = hashPlanes(words, first, second)
		p = p[len(words)*wordSize:]
	}
	return p, first, second
}

// splitAVX2 is never inlined, so that none of its instructions can be moved ahead of the check.
//
//go:noinline
func splitAVX2(words []planes, p []byte) {
	var zero archsimd.Int8x32
	for i := range words {
		block := (*[wordSize]byte)(p[i*wordSize:])
		low := archsimd.LoadUint8x32(block[:]).ReshapeToUint16s().ShiftAllLeft(2).ReshapeToUint8s().BitsToInt8()
		high := archsimd.LoadUint8x32(block[32:]).ReshapeToUint16s().ShiftAllLeft(2).ReshapeToUint8s().BitsToInt8()
		for bit := 5; bit >= 0; bit-- {
			words[i][bit] = uint64(zero.Greater(low).ToBits()) | uint64(zero.Greater(high).ToBits())<<32
			low, high = low.Add(low), high.Add(high)
		}
	}
	archsimd.ClearAVXUpperBits()
}

// A pair has a word for each of the two hashes.
type pair = archsimd.Uint64x2

// hashPlanes multiplies by the prime, 19, as h + 2h + 16h. It is never inlined, as splitAVX2 is not.
//
//go:noinline
func hashPlanes(words []planes, first, second uint32) (uint32, uint32) {
	var last [6][2]uint64
	for bit := range last {
		last[bit] = [2]uint64{-uint64(first >> bit & 1), -uint64(second >> bit & 1)}
	}
	ones := archsimd.BroadcastUint64x2(math.MaxUint64)
	for i := range words {
		b := &words[i]
		h0 := follow(&last[0], ones, archsimd.BroadcastUint64x2(b[0]))
		h1 := follow(&last[1], ones, archsimd.BroadcastUint64x2(b[1]).Xor(h0))
		carry := h1.And(h0)
		h2 := follow(&last[2], ones, archsimd.BroadcastUint64x2(b[2]).Xor(h1).Xor(carry))
		carry = majority(h2, h1, carry)
		h3 := follow(&last[3], ones, archsimd.BroadcastUint64x2(b[3]).Xor(h2).Xor(carry))
		carry = majority(h3, h2, carry)
		h4 := follow(&last[4], ones, archsimd.BroadcastUint64x2(b[4]).Xor(h0).Xor(h3).Xor(carry))
		carryOf16h := h4.Xor(h3).Xor(carry).And(h0)
		carry = majority(h4, h3, carry)
		follow(&last[5], ones, archsimd.BroadcastUint64x2(b[5]).Xor(h1).Xor(h4).Xor(carry).Xor(carryOf16h))
	}
	first, second = 0, 0
	for bit, word := range last {
		first |= uint32(word[0]&1) << bit
		second |= uint32(word[1]&1) << bit
	}
	return first, second
}

// follow returns what one bit of the hashes is before each byte, given where it flips. last is that bit so far, in every place of a word.
func follow(last *[2]uint64, ones, flips pair) pair {
	// A carry-less product with all ones gives each place the sum of the flips up to it.
	after := flips.CarrylessMultiplyEven(ones).InterleaveLo(flips.CarrylessMultiplyOdd(ones)).Xor(archsimd.LoadUint64x2Array(last))
	archsimd.Int64x2{}.Greater(after.BitsToInt64()).ToInt64x2().ToBits().StoreArray(last)
	return after.Xor(flips)
}

func majority(a, b, c pair) pair { return a.And(b.Xor(c)).Xor(b.And(c)) }
