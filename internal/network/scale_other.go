//go:build !(goexperiment.simd && amd64)

package network

func scaleInVectors([]float32, []byte) (done int) { return 0 }
