//go:build goexperiment.simd

package view

import "simd/archsimd"

// The AVX2 functions are never inlined, so that none of their instructions can be moved ahead of the check.
// What they leave undone, the callers' portable loops do.

// addVectors counts the pairs that start before rest.
func (c *pairCounts) addVectors(p []byte) (rest []byte) {
	if !archsimd.X86.AVX2() {
		return p
	}
	const mask = PairsSize - 1
	var cells cellBatch
	for len(p) > len(cells) {
		n := c.findCellsAVX2(&cells, (*[len(cells) + 1]byte)(p))
		for todo := cells[:n]; len(todo) >= 8; todo = todo[8:] {
			c[todo[0]&mask]++
			c[todo[1]&mask]++
			c[todo[2]&mask]++
			c[todo[3]&mask]++
			c[todo[4]&mask]++
			c[todo[5]&mask]++
			c[todo[6]&mask]++
			c[todo[7]&mask]++
		}
		p = p[len(cells):]
	}
	return p
}

type cellBatch [1024]uint16

// findCellsAVX2 stores the cells of the pairs in p, and returns their number, a multiple of 32.
// It counts runs itself, since increments of one cell would wait on each other.
//
//go:noinline
func (c *pairCounts) findCellsAVX2(cells *cellBatch, p *[len(cellBatch{}) + 1]byte) (n int) {
	topBits := archsimd.BroadcastUint8x32(0xfc)
	for at := 0; at < len(cells); at += 32 {
		even := archsimd.LoadUint8x32(p[at:][:32]).And(topBits)
		odd := archsimd.LoadUint8x32(p[at+1:][:32]).And(topBits)
		if even.Equal(odd).ToBits() == 1<<32-1 {
			c[Cell(p[at], p[at])] += 32
			continue
		}
		// Each 16-bit lane holds a pair, with the first byte low.
		a, b := even.AsUint16x16(), odd.AsUint16x16()
		to := cells[n:][:32]
		a.ShiftAllLeft(8).ShiftAllRight(4).Or(a.ShiftAllRight(10)).Store(to[:16])
		b.ShiftAllLeft(8).ShiftAllRight(4).Or(b.ShiftAllRight(10)).Store(to[16:])
		n += 32
	}
	archsimd.ClearAVXUpperBits()
	return n
}

// sumColumns sums the rows into the first runs, and returns how many it did.
func sumColumns(runs []run, rows []byte, width int) (done int) {
	if !archsimd.X86.AVX2() {
		return 0
	}
	return sumColumnsAVX2(runs, rows, width)
}

//go:noinline
func sumColumnsAVX2(runs []run, rows []byte, width int) (done int) {
	lowBytes := archsimd.BroadcastUint16x16(0xff)
	zero := archsimd.BroadcastUint16x16(0)
	var words [4][4]uint64
	for ; 8*done+32 <= width; done += 4 {
		even, odd, evenRamp, oddRamp := zero, zero, zero, zero
		for at := 8 * done; at < len(rows); at += width {
			pixels := archsimd.LoadUint8x32(rows[at : at+32]).AsUint16x16()
			evenRamp = evenRamp.Add(even)
			oddRamp = oddRamp.Add(odd)
			even = even.Add(pixels.And(lowBytes))
			odd = odd.Add(pixels.ShiftAllRight(8))
		}
		even.AsUint64x4().StoreArray(&words[0])
		odd.AsUint64x4().StoreArray(&words[1])
		evenRamp.AsUint64x4().StoreArray(&words[2])
		oddRamp.AsUint64x4().StoreArray(&words[3])
		for i := range 4 {
			s := &runs[done+i]
			s.even, s.odd, s.evenRamp, s.oddRamp = words[0][i], words[1][i], words[2][i], words[3][i]
		}
	}
	archsimd.ClearAVXUpperBits()
	return done
}
