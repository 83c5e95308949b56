package evaluate

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/tlsh"
)

func TestTheSearchFindsWhatComparingAllDigestsDoes(t *testing.T) {
	digest := rapid.Custom(func(t *rapid.T) tlsh.Digest {
		few := rapid.SampledFrom([]byte{0, 1, 2, 4, 15})
		d := tlsh.Digest{Valid: true, Checksum: few.Draw(t, "checksum"), Length: few.Draw(t, "length")}
		d.Ratios[0] = few.Draw(t, "ratio")
		d.Body[0] = rapid.Uint64().Draw(t, "body")
		return d
	})
	kit.Property(t, func(t *rapid.T) {
		known, own := rapid.SliceOfN(digest, 0, 60).Draw(t, "known"), digest.Draw(t, "own")
		allowed := func(position int) bool { return position%3 != 0 }
		least, want := math.MaxInt, -1
		for i := range known {
			if distance := tlsh.Distance(&own, &known[i]); allowed(i) && distance < least {
				least, want = distance, i
			}
		}
		if got := newTLSHSearch(known).nearest(&own, allowed); got != want {
			t.Errorf("found %d, want %d", got, want)
		}
	})
}
