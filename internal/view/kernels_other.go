//go:build !(goexperiment.simd && amd64)

package view

// Without vectors, the callers' portable loops do all the work.

type pairTallies struct{}

func (c *pairCounts) addVectors(p []byte, _ *pairTallies) (rest []byte) { return p }

func sumColumns([]run, []byte, int) (done int) { return 0 }

func weighRuns(_ []uint64, _ []run, _, _ uint64) (done int) { return 0 }

func (r *resizer) resizeBandVectors(*[bandRows * PlotSide]byte, int) (done bool) { return false }

func squaredDistanceInVectors(_, _ []float32, _ float32) (sum float32, done int) { return 0, 0 }
