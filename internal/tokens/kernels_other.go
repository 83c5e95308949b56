//go:build !(goexperiment.simd && amd64)

package tokens

func smallGrams(out []uint32, p []byte, limit uint32) int { return smallGramsPortable(out, p, limit) }

func markBytes(w *window, letters, zeros *masks) { markBytesPortable(w, letters, zeros) }

func markStarts(e *encoding, stride uint, starts *masks) (blocks uint64) {
	return markStartsPortable(e, stride, starts)
}
