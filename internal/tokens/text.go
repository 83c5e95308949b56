package tokens

import "iter"

// WordHash returns the hash of a word.
func WordHash(word string) uint32 { return extendHash(0, []byte(word)) }

// WordsIn yields the words of a short ASCII text, with their offsets.
func WordsIn(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		start := 0
		for end := 0; end <= len(text); end++ {
			if end < len(text) && isLetter(text[end]) {
				continue
			}
			if end-start >= minLetters && !yield(start, text[start:end]) {
				return
			}
			start = end + 1
		}
	}
}
