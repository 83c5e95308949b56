package tokens

// Marks returns the letters and the zeros of a window by this processor's kernel, and by the portable one.
func Marks(data []byte) (got, portable [2]masks) {
	var w window
	copy(w.data[:], data)
	markBytes(&w, &got[0], &got[1])
	markBytesPortable(&w, &portable[0], &portable[1])
	return got, portable
}

// SmallGrams returns the hashes up to limit by this processor's kernel, and by the portable one.
func SmallGrams(data []byte, limit uint32) (got, portable []uint32) {
	got = make([]uint32, len(data)+gramSlack)
	portable = make([]uint32, len(data))
	return got[:smallGrams(got, data, limit)], portable[:smallGramsPortable(portable, data, limit)]
}
