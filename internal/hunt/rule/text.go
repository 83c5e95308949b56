package rule

import (
	"hash/crc32"
	"iter"
	"regexp"
	"strings"
	"unicode"

	"github.com/malkin-project/malkin/internal/commonplace"
	"github.com/malkin-project/malkin/internal/facts"
	"github.com/malkin-project/malkin/internal/tokens"
)

var textPatterns = patternKind{plural: "strings", extract: extractText}

const (
	minText = keySize
	maxText = 80
	// noiseQuality is that of text that may be a key, but may be code or compressed data.
	noiseQuality = 0.2
)

var (
	// localeName matches the names of languages in Microsoft's C runtime, which are too rare in shared libraries to be in the table.
	localeName = regexp.MustCompile(`^(american|australian|belgian|canadian|chinese|dutch|english|french|german|irish|italian|norwegian|portuguese|spanish|swedish|swiss)[a-z -]*$`)
	// pushes matches what x86 code that saves registers spells.
	pushes = regexp.MustCompile(`A[TUVW]A[TUVW]|UVW|WVS|SVW|VWA[TUV]`)
)

// extractText proposes each string that has an uncommon word, and each such word by itself.
func extractText(piece []byte, to *proposals) {
	for offset, text := range facts.Strings(piece, minText) {
		if localeName.MatchString(text) {
			continue
		}
		encoding, stride := ASCII, 1
		if piece[offset+1] == 0 {
			encoding, stride = Wide, 2
		}
		// The letter before may end an ASCII string or begin this one, so the first word may be a scrap of a common one.
		if encoding == Wide && offset >= 2 && piece[offset-1] == 0 && unicode.IsLetter(rune(piece[offset-2])) {
			rest := strings.TrimLeftFunc(text, unicode.IsLetter)
			offset += stride * (len(text) - len(rest))
			text = rest
		}
		add := func(start, end int, quality float64) {
			if end-start < minText || end-start > maxText || distinctBytes(text[start:end]) < 5 {
				return
			}
			raw := piece[offset+start*stride : offset+end*stride]
			to.add(Pattern{string(raw), encoding}, crc32.ChecksumIEEE(raw), quality)
		}
		// A string that a programmer wrote usually lies between zeros; text in a table of data does not.
		end := offset + len(text)*stride
		whole := encoding == Wide || end < len(piece) && piece[end] == 0
		// Compressed data holds scraps of words, which are uncommon even where the words are a runtime's.
		if to.packed && (!whole || offset == 0 || piece[offset-1] != 0) {
			continue
		}
		best := 0.0
		for start, word := range uncommonWords(text) {
			quality := wordQuality(word)
			best = max(best, quality)
			if len(word) < len(text) {
				add(start, start+len(word), quality*0.8)
			}
		}
		switch {
		case best == 0:
		case whole:
			add(0, len(text), best)
		default:
			add(0, len(text), best*0.6)
		}
	}
}

// uncommonWords yields the words of a text that are not common in harmless programs, with their offsets.
func uncommonWords(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for start, word := range tokens.WordsIn(text) {
			if !commonplace.Has(tokens.Words, tokens.WordHash(word)) && !yield(start, word) {
				return
			}
		}
	}
}

// wordQuality prefers a long word that reads as a name.
func wordQuality(word string) float64 {
	if !readable(word) {
		return noiseQuality
	}
	return 0.7 + 0.3*float64(min(len(word), 12))/12
}

// readable reports whether most of a word is syllables: three or more letters in one case, with a vowel.
func readable(word string) bool {
	if pushes.MatchString(word) {
		return false
	}
	inSyllables := 0
	for _, letters := range [][2]rune{{'a', 'z'}, {'A', 'Z'}} {
		outside := func(r rune) bool { return r < letters[0] || r > letters[1] }
		for run := range strings.FieldsFuncSeq(word, outside) {
			if len(run) >= 3 && strings.ContainsAny(run, "aeiouyAEIOUY") {
				inSyllables += len(run)
			}
		}
	}
	return inSyllables >= 4 && 2*inSyllables >= len(word)
}

func distinctBytes[T string | []byte](p T) (n int) {
	var seen [256]bool
	for i := range len(p) {
		if !seen[p[i]] {
			seen[p[i]] = true
			n++
		}
	}
	return n
}

// glued reports whether a text's uncommon words may all be common ones that ran together.
// Rust and Go store strings with nothing between them, so their runtimes hold many such words.
func glued(text string) bool {
	for _, word := range uncommonWords(text) {
		if strings.Contains(word, "_") || 2*commonLetters(word) < len(word) {
			return false
		}
	}
	return true
}

// commonLetters returns how many letters of a word can be covered by common words that do not overlap.
func commonLetters(word string) int {
	const shortest = 5
	covered := make([]int, len(word)+1) // by the length of the prefix
	for end := 1; end <= len(word); end++ {
		covered[end] = covered[end-1]
		for start := 0; start+shortest <= end; start++ {
			if commonplace.Has(tokens.Words, tokens.WordHash(word[start:end])) {
				covered[end] = max(covered[end], covered[start]+end-start)
			}
		}
	}
	return covered[len(word)]
}
