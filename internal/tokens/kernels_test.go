package tokens_test

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/tokens"
)

func TestKernelsEqualThePortableOnes(t *testing.T) {
	kit.Property(t, func(t *rapid.T) {
		noise := kit.Bytes(rapid.String().Draw(t, "seed"), rapid.IntRange(0, 5000).Draw(t, "size"))
		data := slices.Concat([]byte("gram\x00\x00\x00\x00"), noise)
		if got, want := tokens.Marks(data); got != want {
			t.Fatal("the letters or the zeros differ")
		}
		own := occurrences(data[:4])[0].Hash
		for _, limit := range []uint32{0, own - 1, own, 1 << 26, 1 << 31, math.MaxUint32} {
			got, want := tokens.SmallGrams(data, limit)
			slices.Sort(got)
			slices.Sort(want)
			if !slices.Equal(got, want) {
				t.Fatalf("the grams up to %d differ", limit)
			}
		}
	})
}
