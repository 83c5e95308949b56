// Package commonplace knows the tokens that are common in harmless programs.
//
// Such a token may come from a runtime, a compiler, an installer or a packer,
// so it is never evidence for a family. `make commonplace` writes the table.
package commonplace

import (
	_ "embed"
	"strings"
	"sync"

	"github.com/FastFilter/xorfilter"

	"github.com/malkin-project/malkin/internal/tokens"
)

// GramLimit is the largest hash of a gram that the table covers.
const GramLimit = 1 << 30

var (
	//go:embed grams.bin
	gramsFile string
	//go:embed words.bin
	wordsFile string
)

var filters = sync.OnceValue(func() *[tokens.Kinds]*xorfilter.BinaryFuse8 {
	return &[tokens.Kinds]*xorfilter.BinaryFuse8{
		tokens.Grams: mustLoad(gramsFile),
		tokens.Words: mustLoad(wordsFile),
	}
})

func mustLoad(file string) *xorfilter.BinaryFuse8 {
	filter, err := xorfilter.LoadBinaryFuse8(strings.NewReader(file))
	if err != nil {
		panic("commonplace: the built-in table is damaged: " + err.Error())
	}
	return filter
}

// Has reports whether a token is common in harmless programs. It is true too for
// a gram above GramLimit, about which nothing is known, and for one in 256 of all other tokens.
func Has(kind tokens.Kind, hash uint32) bool {
	if kind == tokens.Grams && hash > GramLimit {
		return true
	}
	return filters()[kind].Contains(uint64(hash))
}
