//go:build goexperiment.simd

package view

import (
	"encoding/binary"
	"simd/archsimd"
)

// The AVX2 functions are never inlined, so that none of their instructions can be moved ahead of the check.
// What they leave undone, the callers' portable loops do.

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
	for ; 8*done+32 <= width; done += 4 {
		even, odd, evenRamp, oddRamp := zero, zero, zero, zero
		for at := 8 * done; at < len(rows); at += width {
			pixels := archsimd.LoadUint8x32(rows[at : at+32]).ReshapeToUint16s()
			evenRamp = evenRamp.Add(even)
			oddRamp = oddRamp.Add(odd)
			even = even.Add(pixels.And(lowBytes))
			odd = odd.Add(pixels.ShiftAllRight(8))
		}
		// Word i of each of the four goes to run i.
		e, o, er, or := even.ReshapeToUint64s(), odd.ReshapeToUint64s(), evenRamp.ReshapeToUint64s(), oddRamp.ReshapeToUint64s()
		sums02, ramps02 := e.InterleaveLoGrouped(o), er.InterleaveLoGrouped(or)
		sums13, ramps13 := e.InterleaveHiGrouped(o), er.InterleaveHiGrouped(or)
		to := runs[done:][:4]
		sums02.ConcatPermute128Scalars(0, 2, ramps02).Store(to[0][:])
		sums13.ConcatPermute128Scalars(0, 2, ramps13).Store(to[1][:])
		sums02.ConcatPermute128Scalars(1, 3, ramps02).Store(to[2][:])
		sums13.ConcatPermute128Scalars(1, 3, ramps13).Store(to[3][:])
	}
	archsimd.ClearAVXUpperBits()
	return done
}

// weighRuns adds the first runs to the sums, and returns how many it did.
func weighRuns(sums []uint64, runs []run, last, step uint64) (done int) {
	if !archsimd.X86.AVX2() {
		return 0
	}
	weighRunsAVX2(sums, runs, uint32(last), uint32(step))
	return len(runs)
}

//go:noinline
func weighRunsAVX2(sums []uint64, runs []run, last, step uint32) {
	lowHalves := archsimd.BroadcastUint32x8(0xffff)
	lasts, steps := archsimd.BroadcastUint32x8(last), archsimd.BroadcastUint32x8(step)
	for i := range runs {
		words := archsimd.LoadUint64x4(runs[i][:]).ReshapeToUint32s()
		low, high := words.And(lowHalves), words.ShiftAllRight(16)
		plain, ramps := low.ConcatPermute128Scalars(0, 2, high), low.ConcatPermute128Scalars(1, 3, high)
		to := sums[4*i : 4*i+4]
		archsimd.LoadUint64x4(to).Add(plain.Mul(lasts).Add(ramps.Mul(steps)).ReshapeToUint64s()).Store(to)
	}
	archsimd.ClearAVXUpperBits()
}

// resizeBandVectors makes the band of the plot that starts at row y.
func (r *resizer) resizeBandVectors(band *[bandRows * PlotSide]byte, y int) (done bool) {
	if !archsimd.X86.AVX2() {
		return false
	}
	r.loadBandAVX2(y)
	r.resizeBandAVX2(band)
	return true
}

// loadBandAVX2 turns the sums of eight rows into columns, eight at a time.
//
//go:noinline
func (r *resizer) loadBandAVX2(y int) {
	words := r.words
	for i := 0; i < words; i += 4 {
		sums := r.sums[y*words+i:]
		a0, a1, a2, a3 := transposeRows(sums, words)
		b0, b1, b2, b3 := transposeRows(sums[4*words:], words)
		// A row's lanes hold columns 0, 4, 1, 5, 2, 6, 3 and 7.
		to := r.columns[2*i:][:8]
		a0.ConcatPermute128Scalars(0, 2, b0).Store(to[0][:])
		a1.ConcatPermute128Scalars(0, 2, b1).Store(to[4][:])
		a2.ConcatPermute128Scalars(0, 2, b2).Store(to[1][:])
		a3.ConcatPermute128Scalars(0, 2, b3).Store(to[5][:])
		a0.ConcatPermute128Scalars(1, 3, b0).Store(to[2][:])
		a1.ConcatPermute128Scalars(1, 3, b1).Store(to[6][:])
		a2.ConcatPermute128Scalars(1, 3, b2).Store(to[3][:])
		a3.ConcatPermute128Scalars(1, 3, b3).Store(to[7][:])
	}
	archsimd.ClearAVXUpperBits()
}

// transposeRows reads eight sums from each of four rows. Result i holds their pixels of lane i, and then those of lane i+4.
func transposeRows(sums []uint64, stride int) (_, _, _, _ archsimd.Uint64x4) {
	r0 := archsimd.LoadUint64x4(sums).ReshapeToUint32s().ShiftAllRight(droppedBits)
	r1 := archsimd.LoadUint64x4(sums[stride:]).ReshapeToUint32s().ShiftAllRight(droppedBits)
	r2 := archsimd.LoadUint64x4(sums[2*stride:]).ReshapeToUint32s().ShiftAllRight(droppedBits)
	r3 := archsimd.LoadUint64x4(sums[3*stride:]).ReshapeToUint32s().ShiftAllRight(droppedBits)
	low01, high01 := r0.InterleaveLoGrouped(r1).ReshapeToUint64s(), r0.InterleaveHiGrouped(r1).ReshapeToUint64s()
	low23, high23 := r2.InterleaveLoGrouped(r3).ReshapeToUint64s(), r2.InterleaveHiGrouped(r3).ReshapeToUint64s()
	return low01.InterleaveLoGrouped(low23), low01.InterleaveHiGrouped(low23), high01.InterleaveLoGrouped(high23), high01.InterleaveHiGrouped(high23)
}

//go:noinline
func (r *resizer) resizeBandAVX2(band *[bandRows * PlotSide]byte) {
	half, white := archsimd.BroadcastUint32x8(1<<22), archsimd.BroadcastUint32x8(255)
	weights := r.weights
	for x := 0; x < PlotSide; x += 4 {
		pixels := white // four of each row, shifted in one by one
		for next := range 4 {
			t := &r.across.taps[x+next]
			columns := r.columns[t.first:t.end]
			sum := half
			for i, w := range weights[:len(columns)] {
				sum = sum.Add(archsimd.LoadUint64x4(columns[i][:]).ReshapeToUint32s().Mul(archsimd.BroadcastUint32x8(uint32(w))))
			}
			weights = weights[len(columns):]
			pixels = pixels.ShiftAllRight(8).Or(sum.ShiftAllRight(23).Min(white).ShiftAllLeft(24))
		}
		var rows [bandRows]uint32
		pixels.StoreArray(&rows)
		for y := range rows {
			binary.LittleEndian.PutUint32(band[y*PlotSide+x:][:4], rows[y])
		}
	}
	archsimd.ClearAVXUpperBits()
}
