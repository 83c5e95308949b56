package tokens

import "io"

// Occurrence is one place in a file where a token lies.
type Occurrence struct {
	Kind           Kind
	Hash           uint32
	Offset, Length int64 // in bytes
	Wide           bool  // a word in UTF-16LE
}

// Locate reads a file to its end, and calls found for every place where a wanted token occurs.
// Grams come in the order of their offsets, and so do ASCII words and wide words; the three are interleaved in no stated order.
func Locate(r io.Reader, wanted func(Kind, uint32) bool, found func(Occurrence)) error {
	l := &locator{wanted: wanted, found: found}
	if _, err := io.Copy(l, r); err != nil {
		return err
	}
	l.window.end(l.locate)
	return nil
}

type locator struct {
	wanted func(Kind, uint32) bool
	found  func(Occurrence)
	window window
	finder wordFinder
}

func (l *locator) Write(p []byte) (int, error) {
	l.window.write(p, l.locate)
	return len(p), nil
}

func (l *locator) locate() {
	p := l.window.gramBytes()
	for at := 0; at+gramSize <= len(p); at++ {
		if hash := gramHash(p[at:]); l.wanted(Grams, hash) {
			l.found(Occurrence{Kind: Grams, Hash: hash, Offset: l.window.offset + int64(at), Length: gramSize})
		}
	}
	l.finder.find(&l.window)
	l.locateWords(l.finder.ascii.found, false)
	l.locateWords(l.finder.wide.found, true)
}

func (l *locator) locateWords(words []word, wide bool) {
	for _, w := range words {
		if l.wanted(Words, w.hash) {
			l.found(Occurrence{Kind: Words, Hash: w.hash, Offset: w.offset, Length: w.end - w.offset, Wide: wide})
		}
	}
}
