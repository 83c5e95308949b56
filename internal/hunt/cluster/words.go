package cluster

import (
	"slices"

	"github.com/malkin-project/malkin/internal/tokens"
)

const (
	// maxWords is how many words a group keeps, from which the most readable are shown.
	maxWords = 48
	// insidersPerOutsider is how many members must hold a word for each file outside the group that does.
	insidersPerOutsider = 10
)

// Word is a word that sets a group apart.
type Word struct {
	Hash uint32
	// Holders counts the members whose profile has it.
	Holders int
}

// findWords gives each group the words that most of its members hold, and hardly any other file.
func findWords(parts []Part, profiles []*Profile) {
	everywhere := map[uint32]int{}
	for i := range parts {
		parts[i].Words = majorityWords(parts[i].Members, profiles)
		for _, word := range parts[i].Words {
			everywhere[word.Hash] = 0
		}
	}
	for _, p := range profiles {
		countWords(everywhere, p)
	}
	for i := range parts {
		words := slices.DeleteFunc(parts[i].Words, func(word Word) bool {
			outsiders := everywhere[word.Hash] - word.Holders
			return outsiders*insidersPerOutsider > word.Holders
		})
		slices.SortStableFunc(words, func(a, b Word) int { return b.Holders - a.Holders })
		parts[i].Words = slices.Clone(words[:min(len(words), maxWords)])
	}
}

// majorityWords returns the first member's words that more than half of the members hold.
func majorityWords(members []Member, profiles []*Profile) []Word {
	hashes := profiles[members[0].Index].hashes[tokens.Words]
	counts := make(map[uint32]int, len(hashes))
	for _, hash := range hashes {
		counts[hash] = 0
	}
	for _, m := range members {
		countWords(counts, profiles[m.Index])
	}
	var words []Word
	for _, hash := range hashes {
		if 2*counts[hash] > len(members) {
			words = append(words, Word{hash, counts[hash]})
		}
	}
	return words
}

// countWords counts a file as a holder of those words that counts already has.
func countWords(counts map[uint32]int, p *Profile) {
	for _, hash := range p.hashes[tokens.Words] {
		if count, wanted := counts[hash]; wanted {
			counts[hash] = count + 1
		}
	}
}
