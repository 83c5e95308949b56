package explain

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/view"
	"github.com/malkin-project/malkin/result"
)

// Reading the blanked file again is the reference for the tokens that are left of it.
func TestPlacesKnowWhichTokensOutlastBlanking(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for trial := range 30 {
		data := kit.Bytes(fmt.Sprint("file ", trial), 20_000)
		for i := range 40 {
			copy(data[rng.IntN(len(data)):], fmt.Sprintf(" word_number_%d ", i%15))
		}
		copy(data[rng.IntN(len(data)):], slices.Repeat(kit.Bytes("pattern", 32), 40))
		size := int64(len(data))
		whole := kit.Must(view.Read(bytes.NewReader(data), size, view.DefaultWidth, nil)).Tokens
		var regions []result.Region
		for range 3 {
			regions = append(regions, result.Region{Offset: rng.Int64N(size - 4000), Length: 1 + rng.Int64N(4000)})
		}
		blanked := spansOf(regions...)
		got := kit.Must(locate(bytes.NewReader(data), whole)).without(blanked)
		want := kit.Must(view.Read(blanking{bytes.NewReader(data), blanked}, size, view.DefaultWidth, nil)).Tokens
		lost, wronglyKept := 0, 0
		for kind, sketch := range whole {
			for _, hash := range sketch.Hashes {
				_, kept := slices.BinarySearch(got[kind].Hashes, hash)
				_, there := slices.BinarySearch(want[kind].Hashes, hash)
				if !there {
					lost++
				}
				if kept && !there {
					wronglyKept++
				}
				// A gram that starts or ends in a zero can outlast the edge of a region.
				if there && !kept && hash*gramInverse&0xff != 0 && hash*gramInverse>>24 != 0 {
					t.Errorf("trial %d: token %#x is still in the file", trial, hash)
				}
			}
		}
		if lost == 0 || wronglyKept > lost/100 {
			t.Errorf("trial %d: of %d lost tokens, %d were kept", trial, lost, wronglyKept)
		}
	}
}

// gramInverse turns a gram's hash back into its bytes.
const gramInverse = 0x0e8b2f51
