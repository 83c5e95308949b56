package tlsh_test

import (
	"bytes"
	"slices"
	"testing"

	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/tlsh"
)

func digestInPieces(data []byte, size int) tlsh.Digest {
	var h tlsh.Hash
	for piece := range slices.Chunk(data, size) {
		kit.Must(h.Write(piece))
	}
	return h.Digest()
}

func TestAgainstPyTLSH(t *testing.T) {
	var digests []tlsh.Digest
	for _, c := range kit.JSON[[]struct {
		Size, Run int
		Mask      byte
		Digest    string
		Distances []int // to each earlier case
	}]("testdata/py-tlsh.json") {
		data := kit.Bytes("tlsh", c.Size)
		for i := range data {
			data[i] &= c.Mask
		}
		data = slices.Insert(data, c.Size/2, bytes.Repeat([]byte{byte(c.Run)}, c.Run)...)
		var digest tlsh.Digest
		for _, piece := range []int{1, 3, 4, 5, 4101, 1 << 30} {
			digest = digestInPieces(data, piece)
			if digest.String() != c.Digest {
				t.Errorf("%d bytes under mask %#x with a run of %d, in pieces of %d: got %v, want %s", c.Size, c.Mask, c.Run, piece, digest, c.Digest)
			}
		}
		for i, want := range c.Distances {
			if got := tlsh.Distance(&digest, &digests[i]); want >= 0 && got != want {
				t.Errorf("from %v to %v: got %d, want %d", digest, digests[i], got, want)
			}
		}
		digests = append(digests, digest)
	}
}

func BenchmarkHash(b *testing.B) {
	data := kit.Bytes("tlsh", 1<<20)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		digestInPieces(data, 256<<10)
	}
}
