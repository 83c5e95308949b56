package tokens_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/tokens"
)

// zeroWord has a CRC-32 of 0.
const zeroWord = "bbcbccbbcccbbcbbccccbbcbccccbcbcbbbbbbbbbbbbbbbb"

var (
	asciiWord = regexp.MustCompile(`[A-Za-z0-9_]{5,}`)
	wideWord  = regexp.MustCompile(`(?:[A-Za-z0-9_]\x00){5,}`)
)

// occurrences states the definition plainly: the grams, the ASCII words and then the wide words.
func occurrences(data []byte) (all []tokens.Occurrence) {
	for i := 0; i+4 <= len(data); i++ {
		hash := binary.LittleEndian.Uint32(data[i:]) * 0x9E3779B1
		all = append(all, tokens.Occurrence{Kind: tokens.Grams, Hash: hash, Offset: int64(i), Length: 4})
	}
	for _, pattern := range []*regexp.Regexp{asciiWord, wideWord} {
		for _, at := range pattern.FindAllIndex(data, -1) {
			hash := crc32.ChecksumIEEE(bytes.ReplaceAll(data[at[0]:at[1]], []byte{0}, nil))
			all = append(all, tokens.Occurrence{Kind: tokens.Words, Hash: hash, Offset: int64(at[0]), Length: int64(at[1] - at[0]), Wide: pattern == wideWord})
		}
	}
	return all
}

func smallestOf(all []tokens.Occurrence, grams, words int) *tokens.Tokens {
	var t tokens.Tokens
	for _, o := range all {
		t[o.Kind].Hashes = append(t[o.Kind].Hashes, o.Hash)
	}
	for kind, keep := range []int{grams, words} {
		slices.Sort(t[kind].Hashes)
		hashes := slices.Compact(t[kind].Hashes)
		t[kind] = tokens.Sketch{Hashes: hashes, Limit: math.MaxUint32}
		if len(hashes) >= keep {
			t[kind] = tokens.Sketch{Hashes: hashes[:keep], Limit: hashes[keep-1]}
		}
	}
	return &t
}

func collect(data []byte, chunkSize int) *tokens.Tokens {
	c := tokens.NewCollector(int64(len(data)))
	for chunk := range slices.Chunk(data, chunkSize) {
		kit.Must(c.Write(chunk))
	}
	return c.Tokens()
}

func wide(s string) (out string) {
	return strings.Join(strings.Split(s, ""), "\x00") + "\x00"
}

func numberedWords(n int) (text []byte) {
	for i := range n {
		text = fmt.Appendf(text, "word_%d ", i)
	}
	return text
}

// check compares everything that the package says of a file of under 1 MiB with the definition.
func check(t rapid.TB, data []byte, chunkSize int) {
	t.Helper()
	all := occurrences(data)
	got := collect(data, chunkSize)
	if !reflect.DeepEqual(got, smallestOf(all, 2048, 4096)) {
		t.Fatalf("the collector's tokens of %d bytes differ from the definition", len(data))
	}
	if !reflect.DeepEqual(got.Smallest(), smallestOf(all, 1024, 2048)) || !reflect.DeepEqual(got.Smallest(), kit.Must(tokens.Decode(got.Encode()))) {
		t.Fatalf("the stored tokens of %d bytes differ from the definition", len(data))
	}
	wanted := func(kind tokens.Kind, hash uint32) bool { return kind == tokens.Words || hash%3 == 0 }
	var grams, ascii, wides []tokens.Occurrence
	kit.Check(tokens.Locate(iotest.HalfReader(bytes.NewReader(data)), wanted, func(o tokens.Occurrence) {
		switch {
		case o.Kind == tokens.Grams:
			grams = append(grams, o)
		case o.Wide:
			wides = append(wides, o)
		default:
			ascii = append(ascii, o)
		}
	}))
	all = slices.DeleteFunc(all, func(o tokens.Occurrence) bool { return !wanted(o.Kind, o.Hash) })
	if !slices.Equal(slices.Concat(grams, ascii, wides), all) {
		t.Fatalf("the occurrences in %d bytes differ from the definition", len(data))
	}
	read, sum, err := tokens.Read(bytes.NewReader(data), int64(len(data)))
	if err != nil || !reflect.DeepEqual(read, got) || sum != sha256.Sum256(data) {
		t.Fatalf("reading %d bytes gives other tokens or another hash: %v", len(data), err)
	}
	hashes := got[tokens.Words].Hashes
	for i, place := range kit.Must(tokens.FindWords(bytes.NewReader(data), hashes)) {
		text := kit.Must(place.Text(bytes.NewReader(data), len(data)))
		if crc32.ChecksumIEEE([]byte(text)) != hashes[i] || int64(len(text)) != place.Letters() {
			t.Fatalf("%+v holds %q, and not the word with hash %x", place, text, hashes[i])
		}
	}
}

func TestTokensFollowTheDefinition(t *testing.T) {
	piece := rapid.Custom(func(t *rapid.T) []byte {
		letters := rapid.StringMatching(`[A-Za-z0-9_]{1,20}`).Draw(t, "letters")
		n := rapid.IntRange(0, 9000).Draw(t, "n")
		switch rapid.IntRange(0, 7).Draw(t, "kind") {
		case 0:
			return []byte(letters)
		case 1:
			return []byte(wide(letters))
		case 2:
			return bytes.Repeat([]byte(letters), n)[:n]
		case 3:
			return bytes.Repeat([]byte(wide(letters)), n)[:n]
		case 4:
			return bytes.Repeat(rapid.SliceOfN(rapid.Byte(), 1, 300).Draw(t, "pattern"), n)[:n]
		case 5:
			return kit.Bytes(letters, n)
		case 6:
			return numberedWords(n)
		}
		return rapid.SliceOf(rapid.SampledFrom([]byte("\x00\x00\x00azAZ09_@[`{/:\xc1"))).Draw(t, "near letters")
	})
	kit.Property(t, func(t *rapid.T) {
		data := slices.Concat(rapid.SliceOfN(piece, 0, 10).Draw(t, "pieces")...)
		check(t, data, rapid.IntRange(1, 10000).Draw(t, "chunk size"))
	})
}

func TestWordsAtEveryPlaceAroundAWindowsEnd(t *testing.T) {
	texts := []string{"four", "fiver", zeroWord, wide("four") + "x", wide("fiver"), wide(zeroWord), "abcd" + wide("efghi") + "jklmn", "\x00\x00\x00\x00"}
	for _, text := range texts {
		for start := 4096 - len(text) - 2; start < 4096+3; start++ {
			data := append(bytes.Repeat([]byte{'.'}, start), text...)
			check(t, data, 1000)
			check(t, append(data, strings.Repeat("\x00", 70)...), 4096)
		}
	}
}

func TestDensestWords(t *testing.T) {
	for start := range 6 {
		check(t, bytes.Repeat([]byte("fiver "), 3000)[start:], 1<<20)
		check(t, bytes.Repeat([]byte(wide("fiver")+" "), 2000)[start:], 1<<20)
	}
}

// Hashes that fall, lie close together or come round again defeat the collector's short cuts.
func TestCraftedGrams(t *testing.T) {
	const inverse = 0x0E8B2F51 // of the grams' factor
	var data []byte
	for hash := uint32(20000); hash > 0; hash-- {
		data = binary.LittleEndian.AppendUint32(data, hash*inverse)
	}
	check(t, data, 1<<20)
	if got := collect(data, 1<<20)[tokens.Grams].Limit; got > 2048 {
		t.Errorf("the limit is %d", got)
	}
	check(t, bytes.Repeat(kit.Bytes("round", 2040), 100), 1<<20)
}

// The hashes are those of the files that a separate implementation, in NumPy, writes for these made-up inputs.
func TestReferenceVectors(t *testing.T) {
	var noise []byte
	for i := range 1 << 15 {
		sum := sha256.Sum256(fmt.Append(nil, i))
		noise = append(noise, sum[:]...)
	}
	for _, c := range []struct{ name, data, want string }{
		{"empty", "", "af5570f5a1810b7af78caf4bc70a660f0df51e42baf91d4de5b2328de0e83dfc"},
		{"three bytes", "abc", "af5570f5a1810b7af78caf4bc70a660f0df51e42baf91d4de5b2328de0e83dfc"},
		{"one gram", "abcd", "727cb89b0e27ac06fe5e3e32c4a0397f197fdc660e4a98322e50c6ee860287ee"},
		{"mixed", "four fiver " + wide("wide_word") + "!" + wide("odd_1") + "abcd" + wide("efghi") + "j", "6e0df80fa3c69b5a08f9de88634290ab190d064f4db9cd94d30ef5148a50accd"},
		{"noise", string(noise), "dab6b29cb39716c5d6d3ded78b95d9aaf63d04e6b23b21af0f12794d37e1f26c"},
		{"text", string(numberedWords(9000)), "360f362bf8865f8717eab16bf65315aa067cc20dff79fda1cb10074bd308fd9f"},
		{"long words", strings.Repeat("x", 70000) + " " + wide(strings.Repeat("y", 70000)), "b63455061cd2cfb2cb0e1ed6f7407ae59ce43b785edb4a0c6f7b74fc6aec84c2"},
	} {
		if got := fmt.Sprintf("%x", sha256.Sum256(collect([]byte(c.data), 1<<16).Encode())); got != c.want {
			t.Errorf("%s: the tokens file has hash %s, want %s", c.name, got, c.want)
		}
	}
}

func TestALargerFileKeepsMore(t *testing.T) {
	data := numberedWords(150000)
	all := occurrences(data)
	for _, c := range []struct {
		size         int64
		grams, words int
	}{{2 << 20, 4096, 8192}, {1 << 40, 32768, 65536}} {
		collector := tokens.NewCollector(c.size)
		kit.Must(collector.Write(data))
		if !reflect.DeepEqual(collector.Tokens(), smallestOf(all, c.grams, c.words)) {
			t.Errorf("a file of %d bytes does not keep its smallest %d grams and %d words", c.size, c.grams, c.words)
		}
	}
}

func TestMemoryIsBounded(t *testing.T) {
	chunks := [][]byte{bytes.Repeat([]byte("w"), 1<<20), kit.Bytes("noise", 1<<20), numberedWords(90000)}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	c := tokens.NewCollector(1 << 40)
	for i := range 96 {
		kit.Must(c.Write(chunks[i/32]))
	}
	c.Tokens()
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 16<<20 {
		t.Errorf("allocated %d bytes", allocated)
	}
}

func TestLocateReportsAFailedRead(t *testing.T) {
	broken := errors.New("broken")
	if err := tokens.Locate(iotest.ErrReader(broken), nil, nil); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}

func TestDecodeSaysWhatIsWrong(t *testing.T) {
	file := func(numbers ...uint32) []byte { return kit.Must(binary.Append(nil, binary.LittleEndian, numbers)) }
	for want, data := range map[string][]byte{
		"it has 4 bytes":          file(0),
		"claims 1025 grams":       file(1025, 0),
		"claims 4294967295 words": file(0, math.MaxUint32),
		"take 16 bytes, not 12":   file(1, 1, 7),
		"take 8 bytes, not 12":    file(0, 0, 7),
		"grams are not distinct":  file(2, 0, 7, 7),
		"words are not distinct":  file(0, 2, 7, 6),
	} {
		if _, err := tokens.Decode(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(collect([]byte("a few words"), 5).Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		decoded, err := tokens.Decode(data)
		if err == nil && !bytes.Equal(decoded.Encode(), data) {
			t.Error("an accepted file does not encode to itself")
		}
	})
}

func BenchmarkCollector(b *testing.B) {
	const size = 1 << 20
	for name, pattern := range map[string][]byte{
		"noise": kit.Bytes("noise", size), "text": numberedWords(size / 8), "zeros": {0}, "letter": {'a'},
		"wide letter": {'a', 0}, "pattern": kit.Bytes("pattern", 13), "long pattern": kit.Bytes("pattern", 1000), "word": []byte("fiver "),
	} {
		data := bytes.Repeat(pattern, size/len(pattern)+1)[:size]
		b.Run(name, func(b *testing.B) {
			b.SetBytes(size)
			for b.Loop() {
				collect(data, size)
			}
		})
	}
}
