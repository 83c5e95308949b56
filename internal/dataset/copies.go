package dataset

import (
	"math"
	"math/rand/v2"

	"github.com/malkin-project/malkin/internal/view"
)

// nearLimits are the squared distances between sketches within which two
// samples are near copies: plots that correlate at 0.998, which a patched file
// keeps, or pairs at 0.999, which survive bytes being added or moved.
var nearLimits = [2]float32{0.004, 0.002}

// group gives exact and near copies one Group, whatever their labels.
func (s *Set) group() {
	parent := make([]int, len(s.Samples))
	find := func(i int) int {
		for ; parent[i] != i; i = parent[i] {
			parent[i] = parent[parent[i]]
		}
		return i
	}
	first := map[uint64]int{}
	var distinct []int
	for i, x := range s.Samples {
		if _, ok := first[x.Digest]; !ok {
			first[x.Digest], distinct = i, append(distinct, i)
		}
		parent[i] = first[x.Digest]
	}
	for which, limit := range nearLimits {
		sketch := func(i int) []float32 { return s.Samples[i].sketches[which] }
		candidates(distinct, sketch, limit, func(a, b int) {
			if ra, rb := find(a), find(b); ra != rb && view.SquaredDistance(sketch(a), sketch(b), limit) <= limit {
				parent[max(ra, rb)] = min(ra, rb)
			}
		})
	}
	for i := range s.Samples {
		s.Samples[i].Group = find(i)
	}
}

// candidates calls f with the pairs that may lie within limit, without comparing all with all.
//
// Each round lays a randomly shifted grid over eight coordinates. A pair at the
// limit shares a cell about half the time, so 16 rounds miss one in 50,000.
func candidates(samples []int, sketch func(int) []float32, limit float32, f func(a, b int)) {
	const coordinates = 8
	cell := 10 * math.Sqrt(float64(limit)/view.SketchSize)
	rng := rand.New(rand.NewPCG(1, 1))
	for start := 0; start < view.SketchSize; start += coordinates {
		var shift [coordinates]float64
		for i := range shift {
			shift[i] = rng.Float64()
		}
		cells := map[[coordinates]int16][]int{}
		for _, sample := range samples {
			if sketch(sample) == nil {
				continue
			}
			var key [coordinates]int16
			for i := range key {
				key[i] = int16(math.Floor(float64(sketch(sample)[start+i])/cell + shift[i]))
			}
			for _, other := range cells[key] {
				f(other, sample)
			}
			cells[key] = append(cells[key], sample)
		}
	}
}
