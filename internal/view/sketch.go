package view

import (
	"math"
	"sync"
)

// SketchSize is the length of a sketch.
const SketchSize = 128

// slots holds the coordinate that each pixel is taken from or, plus SketchSize, added to.
var slots = sync.OnceValue(func() []uint8 {
	table := make([]uint8, PlotSize)
	for i := range table {
		h := Mix(uint64(i))
		table[i] = uint8(h%SketchSize + h>>63*SketchSize)
	}
	return table
})

// Sketch projects a view, centred and scaled to unit length, onto a few
// fixed random directions. The squared distance between two sketches is about
// 2·(1 − r), where r is the correlation of the images. Models store sketches,
// so the projection is part of their format.
func Sketch(pixels []byte) []float32 {
	var sum, squares int64
	var totals, counts [2 * SketchSize]int64
	for i, slot := range slots()[:len(pixels)] {
		p := int64(pixels[i])
		sum, squares = sum+p, squares+p*p
		totals[slot] += p
		counts[slot]++
	}
	mean := float64(sum) / float64(len(pixels))
	norm := math.Sqrt(max(1, float64(squares)-mean*float64(sum)))
	sketch := make([]float32, SketchSize)
	for i := range sketch {
		sketch[i] = float32((float64(totals[SketchSize+i]-totals[i]) - mean*float64(counts[SketchSize+i]-counts[i])) / norm)
	}
	return sketch
}

// Mix is the SplitMix64 hash of x.
func Mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// SquaredDistance returns the squared Euclidean distance between two vectors,
// or any value above limit once it is known to be that far.
func SquaredDistance(a, b []float32, limit float32) float32 {
	sum, done := squaredDistanceInVectors(a, b, limit)
	for a, b = a[done:], b[done:]; len(a) >= 8 && len(b) >= 8 && sum <= limit; a, b = a[8:], b[8:] {
		d0, d1, d2, d3 := a[0]-b[0], a[1]-b[1], a[2]-b[2], a[3]-b[3]
		d4, d5, d6, d7 := a[4]-b[4], a[5]-b[5], a[6]-b[6], a[7]-b[7]
		sum += (d0*d0 + d1*d1 + (d2*d2 + d3*d3)) + (d4*d4 + d5*d5 + (d6*d6 + d7*d7))
	}
	for i := 0; i < len(a) && sum <= limit; i++ {
		sum += (a[i] - b[i]) * (a[i] - b[i])
	}
	return sum
}
