package tokens

const (
	// A block is the bytes that one bit mask covers.
	blockSize    = 64
	windowBlocks = 64
	windowSize   = windowBlocks * blockSize
)

// A window holds a stretch of a file, and the block after it, which shows how the tokens that start in it go on.
// Cutting a file into windows makes the work the same however the file was written.
type window struct {
	data   [windowSize + blockSize]byte
	filled int   // bytes of data that are the file's
	offset int64 // of data in the file
}

// write takes the file's next bytes, and calls visit for each window that they complete.
func (w *window) write(p []byte, visit func()) {
	for len(p) > 0 {
		n := copy(w.data[w.filled:], p)
		p = p[n:]
		w.filled += n
		if w.filled == len(w.data) {
			visit()
			w.advance()
		}
	}
}

// end calls visit for the last windows. They are filled up with spaces, which end any word.
func (w *window) end(visit func()) {
	for w.filled >= 0 {
		for i := w.filled; i < len(w.data); i++ {
			w.data[i] = ' '
		}
		visit()
		w.advance()
	}
}

func (w *window) advance() {
	copy(w.data[:], w.data[windowSize:])
	w.filled -= windowSize
	w.offset += windowSize
}

// gramBytes returns the bytes of the grams that start in the window.
func (w *window) gramBytes() []byte {
	return w.data[:min(w.filled, windowSize+gramSize-1)]
}
