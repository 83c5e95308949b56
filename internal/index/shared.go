package index

import (
	"slices"

	"github.com/malkin-project/malkin/internal/tokens"
)

// SharedToken is a token that a file and some known samples both hold.
type SharedToken struct {
	Kind tokens.Kind
	Hash uint32
	// Similarity is its weight in the cosine. Evidence, up to 1, is above 0 if it belongs to one class alone.
	Similarity, Evidence float64

	holders []uint32
}

// HeldBy reports whether a known sample holds the token.
func (t *SharedToken) HeldBy(sample int) bool {
	_, held := slices.BinarySearch(t.holders, uint32(sample))
	return held
}

// Known lists a file's tokens of one kind that any known sample holds, in ascending order of their hashes.
func (ix *Index) Known(file *tokens.Tokens, kind tokens.Kind) []SharedToken {
	s := ix.borrowScratch()
	defer ix.scratch.Put(s)
	t := ix.tables[kind]
	hits := ix.lookUp(s, t, file[kind].Hashes)
	known := make([]SharedToken, len(hits))
	for i, h := range hits {
		w := t.weightsOf(h.token, h.classes, len(h.holders), h.firstClass)
		known[i] = SharedToken{kind, t.hashes[h.token], float64(w.similarity), float64(w.evidence), h.holders}
	}
	return known
}

// Shared lists the tokens that a file shares with a known sample.
func (ix *Index) Shared(file *tokens.Tokens, sample int) []SharedToken {
	known := slices.Concat(ix.Known(file, tokens.Grams), ix.Known(file, tokens.Words))
	return slices.DeleteFunc(known, func(t SharedToken) bool { return !t.HeldBy(sample) })
}
