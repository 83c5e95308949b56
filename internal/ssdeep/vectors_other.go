//go:build !(goexperiment.simd && amd64)

package ssdeep

func skip([]byte, int) int { return 0 }
