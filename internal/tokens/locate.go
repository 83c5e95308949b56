package tokens

import (
	"bytes"
	"io"
)

// Occurrence is one place in a file where a token lies.
type Occurrence struct {
	Kind           Kind
	Hash           uint32
	Offset, Length int64 // in bytes
	Wide           bool  // a word in UTF-16LE
}

// Letters returns the length of a word.
func (o Occurrence) Letters() int64 {
	if o.Wide {
		return o.Length / 2
	}
	return o.Length
}

// Text reads a word, or its first limit letters, from the file that it lies in.
func (o Occurrence) Text(file io.ReaderAt, limit int) (string, error) {
	raw := make([]byte, min(o.Length, 2*int64(limit)))
	if n, err := file.ReadAt(raw, o.Offset); n < len(raw) {
		return "", err
	}
	text := bytes.ReplaceAll(raw, []byte{0}, nil) // a wide word is ASCII with zeros between
	return string(text[:min(len(text), limit)]), nil
}

// Locate reads a file to its end, and calls found for every place where a wanted token occurs.
// Grams come in the order of their offsets, and so do ASCII words and wide words; the three are interleaved in no stated order.
func Locate(r io.Reader, wanted func(Kind, uint32) bool, found func(Occurrence)) error {
	return scan(r, func(w *workspace) {
		p := w.window.gramBytes()
		for at := 0; at+gramSize <= len(p); at++ {
			if hash := GramHash(p[at:]); wanted(Grams, hash) {
				found(Occurrence{Kind: Grams, Hash: hash, Offset: w.window.offset + int64(at), Length: gramSize})
			}
		}
		w.locateWords(func(hash uint32) bool { return wanted(Words, hash) }, found)
	})
}

// FindWords reads a file to its end, and returns a place of each of some words. That of a word which the file lacks has no length.
func FindWords(r io.Reader, hashes []uint32) ([]Occurrence, error) {
	const mask = 1<<16 - 1
	var filter [(mask + 1) / 64]uint64 // spares most words the map
	positions := make(map[uint32]int32, len(hashes))
	for i, hash := range hashes {
		filter[hash&mask/64] |= 1 << (hash % 64)
		positions[hash] = int32(i)
	}
	places := make([]Occurrence, len(hashes))
	mayBeWanted := func(hash uint32) bool { return filter[hash&mask/64]>>(hash%64)&1 == 1 }
	found := func(o Occurrence) {
		if i, wanted := positions[o.Hash]; wanted {
			places[i] = o
		}
	}
	return places, scan(r, func(w *workspace) { w.locateWords(mayBeWanted, found) })
}

// scan calls visit for each window of a file.
func scan(r io.Reader, visit func(*workspace)) error {
	w := borrowWorkspace()
	defer workspaces.Put(w)
	writer := windowWriter{&w.window, func() { visit(w) }}
	if _, err := io.CopyBuffer(writer, r, w.buffer[:]); err != nil {
		return err
	}
	w.window.end(writer.visit)
	return nil
}

type windowWriter struct {
	window *window
	visit  func()
}

func (w windowWriter) Write(p []byte) (int, error) {
	w.window.write(p, w.visit)
	return len(p), nil
}

func (w *workspace) locateWords(wanted func(uint32) bool, found func(Occurrence)) {
	w.finder.find(&w.window)
	for _, e := range [...]*encoding{&w.finder.ascii, &w.finder.wide} {
		wide := e == &w.finder.wide
		for _, word := range e.found {
			if wanted(word.hash) {
				found(Occurrence{Kind: Words, Hash: word.hash, Offset: word.offset, Length: word.end - word.offset, Wide: wide})
			}
		}
	}
}
