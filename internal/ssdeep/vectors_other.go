//go:build !(goexperiment.simd && amd64)

package ssdeep

func skip([]byte, int) int { return 0 }

func hashWords(p []byte, first, second uint32) ([]byte, uint32, uint32) { return p, first, second }
