package rule

import (
	"github.com/malkin-project/malkin/internal/commonplace"
	"github.com/malkin-project/malkin/internal/tokens"
)

var runPatterns = patternKind{plural: "byte runs", extract: extractRuns}

const runSize = 20

// extractRuns proposes the runs that start with an uncommon gram of a small hash,
// so that the same content gives the same runs wherever it lies.
func extractRuns(piece []byte, to *proposals) {
	for at := 0; at+runSize <= len(piece); at++ {
		run := piece[at : at+runSize]
		hash := tokens.GramHash(run)
		if hash > to.limit || commonplace.Has(tokens.Grams, hash) {
			continue
		}
		if quality := runQuality(run); quality > 0 {
			to.add(Pattern{string(run), Hex}, hash, quality)
		}
	}
}

// runQuality is the share of a run's grams that are uncommon, of those that the table covers.
// It is 0 for a run that may be a runtime's code, padding or text.
func runQuality(run []byte) float64 {
	textual := 0
	for _, b := range run {
		if b == 0 || b == '\t' || b == '\n' || b == '\r' || ' ' <= b && b <= '~' {
			textual++
		}
	}
	if textual > runSize-3 || distinctBytes(run) < runSize/2 {
		return 0
	}
	covered, uncommon := 0, 0
	for at := 0; at+4 <= len(run); at++ {
		hash := tokens.GramHash(run[at:])
		if hash > commonplace.GramLimit {
			continue
		}
		covered++
		if !commonplace.Has(tokens.Grams, hash) {
			uncommon++
		}
	}
	share := float64(uncommon) / float64(covered)
	if uncommon < 4 || share < 0.75 {
		return 0
	}
	return share
}
