package facts

import "iter"

// Strings yields each run of at least minLength printable ASCII characters in p, narrow or UTF-16, with its offset.
func Strings(p []byte, minLength int) iter.Seq2[int, string] {
	printable := func(i int) bool { return i < len(p) && p[i] >= ' ' && p[i] <= '~' }
	wide := func(i int) bool { return printable(i) && i+1 < len(p) && p[i+1] == 0 }
	return func(yield func(int, string) bool) {
		var text []byte
		for i := 0; i < len(p); {
			start, step, more := i, 1, printable
			if wide(i) {
				step, more = 2, wide
			}
			for text = text[:0]; more(i); i += step {
				text = append(text, p[i])
			}
			if len(text) >= minLength && !yield(start, string(text)) {
				return
			}
			i = max(i, start+1)
		}
	}
}
