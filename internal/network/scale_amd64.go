//go:build goexperiment.simd

package network

import "simd/archsimd"

// scaleInVectors stores the first done pixels, divided by 255.
func scaleInVectors(dst []float32, pixels []byte) (done int) {
	if !archsimd.X86.AVX2() {
		return 0
	}
	return scaleAVX2(dst, pixels)
}

//go:noinline
func scaleAVX2(dst []float32, pixels []byte) (done int) {
	white := archsimd.BroadcastFloat32x8(255)
	for ; done+16 <= len(pixels); done += 8 {
		eight := archsimd.LoadUint8x16(pixels[done:]).ExtendLo8ToUint32()
		eight.BitsToInt32().ConvertToFloat32().Div(white).Store(dst[done:])
	}
	archsimd.ClearAVXUpperBits()
	return done
}
