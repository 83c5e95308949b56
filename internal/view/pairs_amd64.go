//go:build goexperiment.simd

package view

import (
	"math/bits"
	"simd/archsimd"
)

// Increments of one counter wait on each other, so pairs are first counted in tallies: two for each cell,
// taken in turn, and one for each lane of a vector for cell 0, the commonest by far.
const (
	vectorLanes = 16
	tableLength = PairsSize + vectorLanes
)

type pairTallies struct {
	// tallies has a place for any 16-bit index, which spares the bounds checks. Only the first two tables are touched.
	tallies [1 << 16]uint32
	places  [tallyBatch]uint16
}

var laneTables, laneZeros = func() (tables, zeros [vectorLanes]uint16) {
	for lane := range uint16(vectorLanes) {
		tables[lane] = lane % 2 * tableLength
		zeros[lane] = PairsSize + lane
	}
	return tables, zeros
}()

const tallyBatch = 2048

// addVectors counts the pairs that start before rest, in at most a chunk. It leaves the tallies empty.
func (c *pairCounts) addVectors(p []byte, scratch *pairTallies) (rest []byte) {
	if !archsimd.X86.AVX2() {
		return p
	}
	find := c.findTalliesAVX2
	if archsimd.X86.AVX512VBMI2() {
		find = c.findTalliesAVX512
	}
	places, t := &scratch.places, &scratch.tallies
	for ; len(p) > tallyBatch; p = p[tallyBatch:] {
		n := find(places, (*[tallyBatch + 1]byte)(p))
		todo := places[:n]
		for ; len(todo) >= 8; todo = todo[8:] {
			t[todo[0]]++
			t[todo[1]]++
			t[todo[2]]++
			t[todo[3]]++
			t[todo[4]]++
			t[todo[5]]++
			t[todo[6]]++
			t[todo[7]]++
		}
		for _, place := range todo {
			t[place]++
		}
	}
	for cell := range c {
		c[cell] += int64(t[cell] + t[tableLength+cell])
	}
	for lane := range vectorLanes {
		c[0] += int64(t[laneTables[lane]+laneZeros[lane]])
	}
	clear(t[:2*tableLength])
	return p
}

// findTalliesAVX2 stores the tally of each pair in p, and returns their number, a multiple of 32. It counts runs itself.
//
//go:noinline
func (c *pairCounts) findTalliesAVX2(places *[tallyBatch]uint16, p *[tallyBatch + 1]byte) (n int) {
	topBits := archsimd.BroadcastUint8x32(0xfc)
	zero := archsimd.BroadcastUint16x16(0)
	tables, zeros := archsimd.LoadUint16x16Array(&laneTables), archsimd.LoadUint16x16Array(&laneZeros)
	for at := 0; at < tallyBatch; at += 32 {
		even := archsimd.LoadUint8x32(p[at:][:32]).And(topBits)
		odd := archsimd.LoadUint8x32(p[at+1:][:32]).And(topBits)
		if even.Equal(odd).ToBits() == 1<<32-1 {
			c[Cell(p[at], p[at])] += 32
			continue
		}
		a, b := cellsOf(even.ReshapeToUint16s()), cellsOf(odd.ReshapeToUint16s())
		to := places[n:][:32]
		a.Or(zeros.Masked(a.Equal(zero))).Add(tables).Store(to[:vectorLanes])
		b.Or(zeros.Masked(b.Equal(zero))).Add(tables).Store(to[vectorLanes:])
		n += 32
	}
	archsimd.ClearAVXUpperBits()
	return n
}

// findTalliesAVX512 is findTalliesAVX2 for any number of tallies. It counts cell 0 itself too.
//
//go:noinline
func (c *pairCounts) findTalliesAVX512(places *[tallyBatch]uint16, p *[tallyBatch + 1]byte) (n int) {
	topBits := archsimd.BroadcastUint8x64(0xfc)
	zero := archsimd.BroadcastUint16x32(0)
	tables := archsimd.BroadcastUint32x16(tableLength << 16).ReshapeToUint16s()
	counted := 0
	for at := 0; at < tallyBatch; at += 64 {
		even := archsimd.LoadUint8x64(p[at:][:64]).And(topBits)
		odd := archsimd.LoadUint8x64(p[at+1:][:64]).And(topBits)
		if even.Equal(odd).ToBits() == 1<<64-1 {
			c[Cell(p[at], p[at])] += 64
			counted += 64
			continue
		}
		a, b := even.ReshapeToUint16s(), odd.ReshapeToUint16s()
		a = a.ShiftAllLeft(8).ShiftAllRight(4).Or(a.ShiftAllRight(10))
		b = b.ShiftAllLeft(8).ShiftAllRight(4).Or(b.ShiftAllRight(10))
		keepA, keepB := a.NotEqual(zero), b.NotEqual(zero)
		a.Compress(keepA).Add(tables).Store(places[n:])
		n += bits.OnesCount32(keepA.ToBits())
		b.Compress(keepB).Add(tables).Store(places[n:])
		n += bits.OnesCount32(keepB.ToBits())
	}
	archsimd.ClearAVXUpperBits()
	c[0] += int64(tallyBatch - counted - n)
	return n
}

// cellsOf is Cell for lanes that hold the top bits of two bytes, the first one low.
func cellsOf(pairs archsimd.Uint16x16) archsimd.Uint16x16 {
	return pairs.ShiftAllLeft(8).ShiftAllRight(4).Or(pairs.ShiftAllRight(10))
}
