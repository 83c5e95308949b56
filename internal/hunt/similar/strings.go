package similar

import (
	"io"
	"slices"

	"github.com/malkin-project/malkin/internal/index"
	"github.com/malkin-project/malkin/internal/tokens"
)

const (
	shownStrings    = 5
	maxStringLength = 80
	// longEnough is the length from which a word says no more. Short ones are often chance runs of machine code.
	longEnough = 24
)

// tellingWords are those of a file's words that the index knows, and that are not common in other programs.
type tellingWords struct {
	file   *io.SectionReader
	words  []index.SharedToken
	places []tokens.Occurrence
	// texts holds the words that have been read, by their position.
	texts map[int]string
}

func findTellingWords(file *io.SectionReader, known []index.SharedToken) (t *tellingWords, err error) {
	t = &tellingWords{file: file, texts: map[int]string{}}
	t.words = slices.DeleteFunc(known, func(word index.SharedToken) bool { return word.Evidence == 0 })
	if len(t.words) == 0 {
		return t, nil
	}
	hashes := make([]uint32, len(t.words))
	for i := range t.words {
		hashes[i] = t.words[i].Hash
	}
	t.places, err = tokens.FindWords(file, hashes)
	return t, err
}

func (t *tellingWords) worth(word int) float64 {
	return t.words[word].Evidence * float64(min(t.places[word].Letters(), longEnough))
}

// sharedWith returns the few words that say most, of those that a known sample holds.
func (t *tellingWords) sharedWith(sample int) ([]string, error) {
	best := make([]int, 0, shownStrings+1)
	for word := range t.words {
		at := len(best)
		for at > 0 && t.worth(word) > t.worth(best[at-1]) {
			at--
		}
		if at < shownStrings && t.words[word].HeldBy(sample) {
			best = slices.Insert(best, at, word)
			best = best[:min(len(best), shownStrings)]
		}
	}
	shown := []string{}
	for _, word := range best {
		if t.texts[word] == "" {
			text, err := t.places[word].Text(t.file, maxStringLength)
			if err != nil {
				return shown, err
			}
			t.texts[word] = text
		}
		shown = append(shown, t.texts[word])
	}
	return shown, nil
}
