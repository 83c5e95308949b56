package dataset

import (
	"iter"
	"math"
	"math/rand/v2"
	"slices"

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
		for cell := range cells(distinct, sketch, limit) {
			// One match joins a sample to a whole cluster, so a family of near copies takes linear time.
			var clusters [][]int
			for _, a := range cell {
				var joined []int
				clusters = slices.DeleteFunc(clusters, func(cluster []int) bool {
					ra, rb := find(a), find(cluster[0])
					if ra != rb && !slices.ContainsFunc(cluster, func(b int) bool { return view.SquaredDistance(sketch(a), sketch(b), limit) <= limit }) {
						return false
					}
					if parent[max(ra, rb)] = min(ra, rb); len(cluster) > len(joined) {
						joined, cluster = cluster, joined
					}
					joined = append(joined, cluster...)
					return true
				})
				clusters = append(clusters, append(joined, a))
			}
		}
	}
	for i := range s.Samples {
		s.Samples[i].Group = find(i)
	}
}

// cells yields sets of samples that may lie within limit of each other, without comparing all with all.
//
// Each round lays a randomly shifted grid over eight coordinates. A pair at the
// limit shares a cell about half the time, so 16 rounds miss one in 50,000.
func cells(samples []int, sketch func(int) []float32, limit float32) iter.Seq[[]int] {
	const coordinates = 8
	side := 10 * math.Sqrt(float64(limit)/view.SketchSize)
	return func(yield func([]int) bool) {
		rng := rand.New(rand.NewPCG(1, 1))
		for start := 0; start < view.SketchSize; start += coordinates {
			var shift [coordinates]float64
			for i := range shift {
				shift[i] = rng.Float64()
			}
			grid := map[[coordinates]int16][]int{}
			for _, sample := range samples {
				if sketch(sample) == nil {
					continue
				}
				var key [coordinates]int16
				for i := range key {
					key[i] = int16(math.Floor(float64(sketch(sample)[start+i])/side + shift[i]))
				}
				grid[key] = append(grid[key], sample)
			}
			for _, cell := range grid {
				if len(cell) > 1 && !yield(cell) {
					return
				}
			}
		}
	}
}
