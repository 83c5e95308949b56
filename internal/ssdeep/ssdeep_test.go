package ssdeep_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	reference "github.com/glaslos/ssdeep"

	"github.com/malkin-project/malkin/internal/ssdeep"
	kit "github.com/malkin-project/malkin/internal/testkit"
)

func compare(t *testing.T, data []byte) {
	t.Helper()
	want := reference.New()
	kit.Must(want.Write(data))
	if got := kit.Must(ssdeep.Digest(bytes.NewReader(data), int64(len(data)))); got != string(want.Sum(nil)) {
		t.Fatalf("%d bytes: got %q, want %q", len(data), got, want.Sum(nil))
	}
}

// The files mix noise, repeats and padding, so that the block size is often far below what their size suggests.
func TestDigestIsThatOfAnotherImplementation(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for i := range 400 {
		var data []byte
		for part := range 1 + rng.IntN(4) {
			noise := kit.Bytes(fmt.Sprint(i, part), 1+rng.IntN(1<<rng.IntN(17)))
			switch rng.IntN(3) {
			case 0:
				data = append(data, noise...)
			case 1:
				data = append(data, bytes.Repeat(noise, 20_000/len(noise))...)
			default:
				data = append(data, make([]byte, rng.IntN(40_000))...)
			}
		}
		compare(t, data)
	}
	for _, size := range []int{0, 4096, 4097, 6144, 6145, 32 << 10, 32<<10 + 7, 64 << 10, 1 << 20, 9<<20 + 1} {
		compare(t, kit.Bytes("edge", size))
	}
}

func TestAFileThatShrinksIsAnError(t *testing.T) {
	if digest, err := ssdeep.Digest(bytes.NewReader(make([]byte, 5000)), 6000); err == nil {
		t.Errorf("got %q", digest)
	}
}

func FuzzDigest(f *testing.F) {
	f.Add([]byte("a short unit that repeats"), uint16(300), uint16(9))
	f.Fuzz(func(t *testing.T, unit []byte, repeats, padding uint16) {
		compare(t, append(bytes.Repeat(unit, int(repeats%512)), make([]byte, padding)...))
	})
}
