//go:build !(goexperiment.simd && amd64)

package tlsh

func (h *Hash) addBatches(p []byte) []byte { return p }
