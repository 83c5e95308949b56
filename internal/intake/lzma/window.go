package lzma

// shortMatch is the length up to which a match is copied in one move, with whatever follows it.
const shortMatch = 16

// A window holds the latest output, which matches copy from.
type window struct {
	data []byte
	at   int
	// reach is how far back a match may go once the window has wrapped round, and 0 until then.
	reach int
}

// newWindow returns a window that wraps round. Its size is a multiple of 16, so that a place in it has the low bits of the position.
func newWindow(dictionary int64) window {
	size := max(dictionary, MinDictionary) + shortMatch
	return window{data: make([]byte, (size+15)&^15)}
}

// wrap starts again at the beginning, if the window is full.
func (w *window) wrap() {
	if w.at == len(w.data) {
		w.at = 0
		w.reach = len(w.data) - shortMatch
	}
}

// back returns the byte at a distance, which the caller has checked. Before the start lies a zero.
func (w *window) back(distance int) byte {
	from := w.at - distance
	if from >= 0 {
		return w.data[from]
	}
	if w.reach == 0 {
		return 0
	}
	return w.data[from+len(w.data)]
}

// repeat copies a match, whose distance the caller has checked, as far as end. It returns the length that is left.
func (w *window) repeat(distance, length, end int) int {
	n := min(length, end-w.at)
	left := length - n
	if distance > w.at && n > 0 {
		copied := copy(w.data[w.at:w.at+n], w.data[w.at-distance+len(w.data):])
		w.at += copied
		n -= copied
	}
	if n > 0 {
		Repeat(w.data, w.at, distance, n)
		w.at += n
	}
	return left
}

// Repeat copies length bytes from distance bytes back to out[at:], and may spoil the 15 after them. The caller has checked the bounds.
func Repeat(out []byte, at, distance, length int) {
	from := at - distance
	if length <= min(shortMatch, distance) && at+shortMatch <= len(out) {
		*(*[shortMatch]byte)(out[at:]) = [shortMatch]byte(out[from:])
		return
	}
	for end := at + length; at < end; {
		at += copy(out[at:end], out[from:at])
	}
}
