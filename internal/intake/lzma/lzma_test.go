package lzma_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"

	reference "github.com/ulikunitz/xz/lzma"

	"github.com/malkin-project/malkin/internal/intake/lzma"
	kit "github.com/malkin-project/malkin/internal/testkit"
)

var usual = lzma.Properties{LC: 3, PB: 2}

// madeUp returns text-like bytes, runs, and copies from near and far, around noise that LZMA2 stores as it is.
func madeUp(size int) []byte {
	rng := rand.New(rand.NewPCG(1, 2))
	data := []byte{1}
	var distances [4]int
	for len(data) < size {
		data = append(data, byte(rng.IntN(1<<rng.IntN(9))))
		distance := &distances[rng.IntN(len(distances))]
		if *distance == 0 || rng.IntN(2) == 0 {
			*distance = 1 + rng.IntN(min(len(data), 1<<rng.IntN(18)))
		}
		for range rng.IntN(1 << rng.IntN(10)) {
			data = append(data, data[len(data)-*distance])
		}
	}
	return slices.Concat(data, kit.Bytes("stored", size/3), data[:size/4])
}

// compress runs xz, which ends raw LZMA in a mark.
func compress(t testing.TB, data []byte, filter string) []byte {
	dir := t.TempDir()
	kit.Write(data, dir, "in")
	return kit.Run(t, dir, "xz", "--format=raw", filter, "--stdout", "in")
}

func decode(source io.Reader, p lzma.Properties, dictionary int64, size int) (content, rest []byte, err error) {
	buffered := bufio.NewReaderSize(source, 32)
	r, err := lzma.NewReader(buffered, p, dictionary, int64(size))
	if err != nil {
		return nil, nil, err
	}
	content, err = io.ReadAll(r)
	return content, kit.Must(io.ReadAll(buffered)), err
}

func TestWhatXZCompressedComesBack(t *testing.T) {
	const after = "what follows the stream"
	data := madeUp(400_000)
	for _, p := range []lzma.Properties{usual, {}, {LC: 4, PB: 4}, {LP: 4, PB: 1}, {LC: 1, LP: 2, PB: 3}} {
		for _, dictionary := range []int64{4096, 100_001, 1 << 20} {
			options := fmt.Sprintf("preset=1,lc=%d,lp=%d,pb=%d,dict=%d", p.LC, p.LP, p.PB, dictionary)
			packed := append(compress(t, data, "--lzma1="+options), after...)
			for _, size := range []int{-1, len(data)} {
				got, rest, err := decode(iotest.HalfReader(bytes.NewReader(packed)), p, dictionary, size)
				if err != nil || !bytes.Equal(got, data) || string(rest) != after {
					t.Errorf("LZMA with %s and size %d: %d bytes, and %d are left: %v", options, size, len(got), len(rest), err)
				}
			}
			out := make([]byte, len(data))
			if _, err := lzma.Decode(out, packed, p); err != nil || !bytes.Equal(out, data) {
				t.Errorf("LZMA in place with %s differs: %v", options, err)
			}

			source := bytes.NewBuffer(append(compress(t, data, "--lzma2="+options), after...))
			got, err := io.ReadAll(lzma.NewReader2(source, dictionary))
			if err != nil || !bytes.Equal(got, data) || source.String() != after {
				t.Errorf("LZMA2 with %s: %d bytes, and %d are left: %v", options, len(got), source.Len(), err)
			}
		}
	}
}

// 7-Zip's threads each write a stream that starts by emptying the dictionary.
func TestLZMA2MayStartAfresh(t *testing.T) {
	var packed, want []byte
	for _, data := range [][]byte{madeUp(10_001), kit.Bytes("stored", 999), madeUp(7000)} {
		stream := compress(t, data, "--lzma2=dict=4096")
		packed = append(packed, stream[:len(stream)-1]...)
		want = append(want, data...)
	}
	got, err := io.ReadAll(lzma.NewReader2(bytes.NewReader(append(packed, 0)), 4096))
	if err != nil || !bytes.Equal(got, want) {
		t.Errorf("%d bytes, not %d: %v", len(got), len(want), err)
	}
}

func TestAStreamThatIsCutShortGivesOnlyItsOwnBytes(t *testing.T) {
	data := madeUp(3000)
	check := func(name string, got []byte, err error) {
		if !errors.Is(err, io.ErrUnexpectedEOF) || !bytes.HasPrefix(data, got) {
			t.Fatalf("%s: %d bytes: %v", name, len(got), err)
		}
	}
	packed := compress(t, data, "--lzma1")
	for n := range packed {
		got, _, err := decode(bytes.NewReader(packed[:n]), usual, 1<<16, -1)
		check(fmt.Sprint("LZMA cut at ", n), got, err)
	}
	packed = compress(t, data, "--lzma2")
	for n := range packed {
		got, err := io.ReadAll(lzma.NewReader2(bytes.NewReader(packed[:n]), 1<<16))
		check(fmt.Sprint("LZMA2 cut at ", n), got, err)
	}
}

func TestAWrongSizeOrDictionaryIsAnError(t *testing.T) {
	data := madeUp(50_000)
	packed := compress(t, data, "--lzma1")
	for _, c := range []struct {
		dictionary int64
		size       int
	}{{1 << 20, len(data) - 1}, {1 << 20, len(data) + 1}, {1 << 20, 0}, {4096, -1}} {
		if _, _, err := decode(bytes.NewReader(packed), usual, c.dictionary, c.size); err == nil {
			t.Errorf("%+v was accepted", c)
		}
	}
}

// Whatever is accepted must be what another implementation makes of it.
func FuzzReaders(f *testing.F) {
	const dictionary, limit = 1 << 16, 1 << 16
	data := madeUp(600)
	var first, second bytes.Buffer
	for _, w := range []io.WriteCloser{kit.Must(reference.NewWriter(&first)), kit.Must(reference.NewWriter2(&second))} {
		kit.Must(w.Write(data))
		kit.Check(w.Close())
	}
	header := []byte("\x5d\x00\x00\x01\x00\xff\xff\xff\xff\xff\xff\xff\xff")
	f.Add(first.Bytes()[len(header):])
	f.Add(second.Bytes())
	f.Fuzz(func(t *testing.T, packed []byte) {
		compare := func(ours io.Reader, theirs func() (io.Reader, error)) {
			got, err := io.ReadAll(io.LimitReader(ours, limit))
			if err != nil || len(got) == limit {
				return
			}
			want, err := io.ReadAll(kit.Must(theirs()))
			if !bytes.Equal(got, want) {
				t.Errorf("got %d bytes, want %d: %v", len(got), len(want), err)
			}
		}
		compare(lzma.NewReader2(bytes.NewReader(packed), dictionary), func() (io.Reader, error) {
			return reference.Reader2Config{DictCap: dictionary}.NewReader2(bytes.NewReader(packed))
		})
		if r, err := lzma.NewReader(bufio.NewReader(bytes.NewReader(packed)), usual, dictionary, -1); err == nil {
			compare(r, func() (io.Reader, error) { return reference.NewReader(bytes.NewReader(slices.Concat(header, packed))) })
		}
		_, _ = lzma.Decode(make([]byte, 5000), packed, usual) // it must not panic
	})
}
