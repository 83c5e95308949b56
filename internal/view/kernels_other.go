//go:build !(goexperiment.simd && amd64)

package view

// Without vectors, the callers' portable loops do all the work.

func (c *pairCounts) addVectors(p []byte) (rest []byte) { return p }

func sumColumns([]run, []byte, int) (done int) { return 0 }
