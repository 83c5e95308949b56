//go:build goexperiment.simd

package view

import "simd/archsimd"

// squaredDistanceInVectors sums over the first done coordinates, and stops early once the sum is above limit.
func squaredDistanceInVectors(a, b []float32, limit float32) (sum float32, done int) {
	if !archsimd.X86.AVX2() {
		return 0, 0
	}
	return squaredDistanceAVX2(a, b, limit)
}

//go:noinline
func squaredDistanceAVX2(a, b []float32, limit float32) (sum float32, done int) {
	const step = 32
	for ; done+step <= min(len(a), len(b)) && sum <= limit; done += step {
		x, y := (*[step]float32)(a[done:]), (*[step]float32)(b[done:])
		d0 := archsimd.LoadFloat32x8(x[0:]).Sub(archsimd.LoadFloat32x8(y[0:]))
		d1 := archsimd.LoadFloat32x8(x[8:]).Sub(archsimd.LoadFloat32x8(y[8:]))
		d2 := archsimd.LoadFloat32x8(x[16:]).Sub(archsimd.LoadFloat32x8(y[16:]))
		d3 := archsimd.LoadFloat32x8(x[24:]).Sub(archsimd.LoadFloat32x8(y[24:]))
		eight := d0.Mul(d0).Add(d1.Mul(d1)).Add(d2.Mul(d2).Add(d3.Mul(d3)))
		four := eight.GetLo().Add(eight.GetHi())
		sum += (four.GetElem(0) + four.GetElem(1)) + (four.GetElem(2) + four.GetElem(3))
	}
	archsimd.ClearAVXUpperBits()
	return sum, done
}
