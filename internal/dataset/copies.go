package dataset

import (
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/malkin-project/malkin/internal/view"
)

// nearLimits are the squared distances between sketches within which two
// samples are near copies: plots that correlate at 0.998, which a patched file
// keeps, or pairs at 0.999, which survive bytes being added or moved.
var nearLimits = [2]float32{0.004, 0.002}

// A forest holds disjoint sets of samples, as each one's parent. A set's root is its first sample.
type forest []int

func newForest(size int) forest {
	f := make(forest, size)
	for i := range f {
		f[i] = i
	}
	return f
}

func (f forest) root(i int) int {
	for f[i] != i {
		f[i] = f[f[i]]
		i = f[i]
	}
	return i
}

func (f forest) join(a, b int) {
	a, b = f.root(a), f.root(b)
	f[max(a, b)] = min(a, b)
}

// group gives exact and near copies one Group, whatever their labels.
func (s *Set) group() {
	groups := newForest(len(s.Samples))
	first := map[uint64]int{}
	var distinct []int
	for i := range s.Samples {
		if earlier, ok := first[s.Samples[i].Digest]; ok {
			groups.join(earlier, i)
		} else {
			first[s.Samples[i].Digest] = i
			distinct = append(distinct, i)
		}
	}
	var near [len(nearLimits)]forest
	var searches sync.WaitGroup
	for which, limit := range nearLimits {
		sketches := make([][]float32, len(s.Samples))
		for _, i := range distinct {
			sketches[i] = s.Samples[i].sketches[which]
		}
		searches.Go(func() { near[which] = nearCopies(sketches, limit) })
	}
	searches.Wait()
	for _, copies := range near {
		for i, parent := range copies {
			groups.join(i, parent)
		}
	}
	for i := range s.Samples {
		s.Samples[i].Group = groups.root(i)
	}
}

// nearCopies joins the sketches that lie within limit of each other. A nil one stays alone.
func nearCopies(sketches [][]float32, limit float32) forest {
	copies := newForest(len(sketches))
	for cell := range cells(sketches, limit) {
		// One match joins a sample to a whole cluster, so a family of near copies takes linear time.
		var clusters [][]int
		for _, a := range cell {
			isNear := func(b int) bool { return view.SquaredDistance(sketches[a], sketches[b], limit) <= limit }
			var joined []int
			clusters = slices.DeleteFunc(clusters, func(cluster []int) bool {
				if copies.root(a) != copies.root(cluster[0]) && !slices.ContainsFunc(cluster, isNear) {
					return false
				}
				copies.join(a, cluster[0])
				if len(cluster) > len(joined) {
					joined, cluster = cluster, joined
				}
				joined = append(joined, cluster...)
				return true
			})
			clusters = append(clusters, append(joined, a))
		}
	}
	return copies
}

// cells yields sets of sketches that may lie within limit of each other, without comparing all with all.
//
// Each round lays a randomly shifted grid over eight coordinates. A pair at the
// limit shares a cell about half the time, so 16 rounds miss one in 50,000.
func cells(sketches [][]float32, limit float32) iter.Seq[[]int] {
	const coordinates = 8
	side := 10 * math.Sqrt(float64(limit)/view.SketchSize)
	return func(yield func([]int) bool) {
		rng := rand.New(rand.NewPCG(1, 1))
		keys := make([]uint64, len(sketches)) // a byte for each coordinate
		grid := map[uint64][]int{}
		for start := 0; start < view.SketchSize; start += coordinates {
			var shift [coordinates]float64
			for i := range shift {
				shift[i] = rng.Float64()
			}
			// The keys come first, so that the sketches' reads from memory do not wait for the map's.
			for sample, sketch := range sketches {
				for i := 0; i < coordinates && sketch != nil; i++ {
					place := int(math.Floor(float64(sketch[start+i])/side + shift[i]))
					keys[sample] = keys[sample]<<8 | uint64(byte(place))
				}
			}
			clear(grid)
			for sample, key := range keys {
				if sketches[sample] != nil {
					grid[key] = append(grid[key], sample)
				}
			}
			for _, cell := range grid {
				if len(cell) > 1 && !yield(cell) {
					return
				}
			}
		}
	}
}
