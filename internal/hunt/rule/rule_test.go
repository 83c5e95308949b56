package rule

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/malkin-project/malkin/internal/progress"
	kit "github.com/malkin-project/malkin/internal/testkit"
)

// A heap is a corpus of made-up files in memory.
type heap struct {
	samples      []Sample
	files, clean [][]byte
	families     []string
}

func (h *heap) add(family string, content []byte) {
	h.samples = append(h.samples, Sample{Name: fmt.Sprint(len(h.files)), Family: family, Group: len(h.files)})
	h.files = append(h.files, content)
	if !slices.Contains(h.families, family) {
		h.families = append(h.families, family)
	}
}

func section(p []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(p), 0, int64(len(p)))
}

func (h *heap) Samples() []Sample { return h.samples }

func (h *heap) Read(_ context.Context, indexes []int, visit func(int, *io.SectionReader) error) error {
	for _, i := range indexes {
		kit.Check(visit(i, section(h.files[i])))
	}
	return nil
}

func (h *heap) ReadClean(_ context.Context, visit func(string, *io.SectionReader) error) error {
	for i, content := range h.clean {
		kit.Check(visit(fmt.Sprint("clean", i), section(content)))
	}
	return nil
}

func (h *heap) report() Report {
	return kit.Must(Make(context.Background(), h, h.families, progress.Reporter{}))
}

// names returns n made-up identifiers that depend on the seed alone, each between zeros.
func names(seed string, n int) []byte {
	text := []byte{0}
	for i := range n {
		noise := kit.Bytes(fmt.Sprint(seed, i), 12)
		for j := 0; j < len(noise); j += 2 {
			text = append(text, "bcdfgklmnprstvz"[noise[j]%15], "aeiou"[noise[j+1]%5])
		}
		text = append(text, 0)
	}
	return text
}

// file returns noise of its own around some content.
func file(seed any, content ...[]byte) []byte {
	return slices.Concat(kit.Bytes(fmt.Sprint("before", seed), 500), slices.Concat(content...), kit.Bytes(fmt.Sprint("after", seed), 500))
}

// matches returns the rules that the real yara matches with each file. A warning fails the test.
func matches(t *testing.T, rules []Rule, files [][]byte) [][]string {
	t.Helper()
	dir := t.TempDir()
	var source bytes.Buffer
	kit.Check(Write(&source, rules))
	kit.Write(source.Bytes(), dir, "rules.yar")
	for i, content := range files {
		kit.Write(content, dir, "files", fmt.Sprint(i))
	}
	found := make([][]string, len(files))
	for line := range strings.Lines(string(kit.Run(t, dir, "yara", "--fail-on-warnings", "rules.yar", "files"))) {
		var name string
		var i int
		kit.Must(fmt.Sscanf(line, "%s files/%d", &name, &i))
		found[i] = append(found[i], name)
	}
	return found
}

func wantMatches(t *testing.T, rules []Rule, want []string, files ...[]byte) {
	t.Helper()
	for i, found := range matches(t, rules, files) {
		if got := strings.Join(found, " "); got != want[i] {
			t.Errorf("file %d matches %q, want %q", i, got, want[i])
		}
	}
}

func TestSharedAndCleanContentIsAvoided(t *testing.T) {
	library, harmless := names("library", 40), names("harmless", 40)
	runtime := []byte("\x00GetProcAddress\x00QueryPerformanceCounter\x00IsDebuggerPresent\x00spanish-dominican republic\x00english-caribbean\x00german-lichtenstein\x00")
	runtime = append(runtime, "ErrorNulError\x00NoneSomeTryFromIntError\x00builtinsinternal\x00RUNNINGlibrary\x00"...)
	for _, word := range []string{"Microsoft", "GetProcAddress", "IsDebuggerPresent", "QueryPerformanceCounter"} {
		// .NET puts a length before each string.
		runtime = slices.Concat(runtime, []byte("\x01%"), wide([]byte(word)))
	}
	h := &heap{clean: [][]byte{file("clean", harmless)}}
	for i := range 3 {
		h.add("A", file(i, library, harmless, names("A", 8)))
		h.add("B", file(i+10, library, names("B", 8)))
		h.add("only harmless", file(i+20, harmless))
		h.add("only runtime", file(i+30, runtime))
	}
	report := h.report()
	if len(report.Rules) != 2 || len(report.Skipped) != 2 {
		t.Fatalf("got %+v", report)
	}
	wantMatches(t, report.Rules, []string{"Malkin_A", "Malkin_B", ""},
		file("new", names("A", 6)), file("new", names("B", 6)), file("new", library, harmless, runtime))
}

func TestHeldOutSamplesHaveNoSay(t *testing.T) {
	build := func(newest []byte) Rule {
		h := new(heap)
		h.add("A", newest)
		h.add("A", append(newest, "a near copy"...))
		h.samples[1].Group = 0
		h.samples[0].Date = time.Unix(1e9, 0)
		h.samples[1].Date = time.Unix(1e9, 0)
		for i := range 4 {
			h.add("A", file(i, names("A", 30)))
		}
		return h.report().Rules[0]
	}
	whole, poorer := build(file("x", names("A", 30), names("extra", 9))), build(file("y", names("A", 25)))
	if !reflect.DeepEqual(whole.Patterns, poorer.Patterns) || whole.Needed != poorer.Needed {
		t.Errorf("a held-out sample changed the rule:\n%v\n%v", whole, poorer)
	}
	if !slices.Equal(whole.HeldOutNames, []string{"0", "1"}) || whole.HeldOut != (Hits{2, 2}) || whole.Chosen != (Hits{4, 4}) {
		t.Errorf("got %+v", whole)
	}
}

func TestEachVariantGetsStrings(t *testing.T) {
	h := new(heap)
	for i := range 10 {
		h.add("A", file(i, names(fmt.Sprint("variant", i%3/2), 50)))
	}
	wantMatches(t, h.report().Rules, []string{"Malkin_A", "Malkin_A"}, file("new", names("variant0", 50)), file("new", names("variant1", 50)))
}

func TestAPlantedBlockGivesByteRuns(t *testing.T) {
	h := new(heap)
	for i := range 5 {
		for _, family := range []string{"Alpha", "Beta"} {
			h.add(family, file(fmt.Sprint(family, i), kit.Bytes(family, 400)))
		}
		h.add("unrelated", file(i))
	}
	h.add("lone", kit.Bytes("lone", 100_000))
	report := h.report()
	if len(report.Rules) != 2 || report.Rules[0].Patterns[0].Encoding != Hex {
		t.Fatalf("got %+v", report)
	}
	wantMatches(t, report.Rules, []string{"Malkin_Beta", ""}, file("new", kit.Bytes("Beta", 400)), file("new"))
}

// program returns a made-up PE file of two sections, whose entry point is in the second, and an overlay.
// The first section starts with a table that exports one name, if there is one.
func program(codeName, export string, data, code, overlay []byte) []byte {
	const headerSize, sectionSize = 0x400, 0x2000
	p := make([]byte, headerSize+2*sectionSize)
	put := func(at int, values ...uint32) {
		for i, value := range values {
			binary.LittleEndian.PutUint32(p[at+4*i:], value)
		}
	}
	copy(p, "MZ")
	put(0x3c, 0x80)
	put(0x80, 0x4550, 2<<16|0x14c, 0, 0, 0, 0xe0, 0x10b)
	put(0x98+16, 0x3000)
	put(0x98+32, 0x1000, 0x200)
	put(0x98+60, headerSize)
	put(0x98+92, 16)
	copy(p[0x178:], ".data")
	put(0x178+8, sectionSize, 0x1000, sectionSize, headerSize)
	copy(p[0x1a0:], codeName)
	put(0x1a0+8, sectionSize, 0x3000, sectionSize, headerSize+sectionSize)
	if export != "" {
		put(0x98+96, 0x1000, 0x100)
		put(headerSize+24, 1, 0, 0x1028, 0, 0x1030)
		copy(p[headerSize+0x30:], export)
	}
	copy(p[headerSize+0x100:], data)
	copy(p[headerSize+sectionSize:], code)
	return append(p, overlay...)
}

func TestAStubMakesNoRule(t *testing.T) {
	stub := func(name string) []byte { return append(names(name, 20), kit.Bytes(name, 2000)...) }
	h := new(heap)
	for i := range 4 {
		payload := kit.Bytes(fmt.Sprint(i), 2000)
		h.add("packed", program(".aspack", "", payload, stub("packer"), nil))
		h.add("installer", program(".text", "", nil, stub("installer"), append([]byte("idska32\x1a"), payload...)))
		h.add("plain", program(".text", "", payload, stub("plain"), nil))
	}
	if rules := h.report().Rules; len(rules) != 1 || rules[0].Family != "plain" {
		t.Errorf("got %+v", rules)
	}
}

func TestAnEntryPointTellsAFamilyFromItsLibrary(t *testing.T) {
	own, library := names("own", 6), names("library", 14)
	for _, export := range []string{"StartZorblaxNow", "DllRegisterServer"} {
		h := new(heap)
		for i := range 3 {
			h.add("A", program(".text", export, slices.Concat(own, library), file(i), nil))
		}
		wantMatches(t, h.report().Rules, []string{"Malkin_A", "Malkin_A", "", ""},
			program(".text", export, library, nil, nil),
			program(".text", "Renamed", slices.Concat(own, library), nil, nil),
			program(".text", "Stranger", library, nil, nil),
			program(".text", export, nil, nil, nil))
	}
}

func TestSearchFindsPatternsAcrossPieces(t *testing.T) {
	pattern := string(kit.Bytes("pattern", overlap))
	s := newSearcher([]string{"absent!!", pattern})
	for _, at := range []int{0, pieceSize - overlap, pieceSize - 1, pieceSize, pieceSize + 1} {
		found := kit.Must(s.search(section(append(make([]byte, at), pattern...))))
		if len(found) != 1 || !found[1] {
			t.Errorf("at %d: found %v", at, found)
		}
	}
}

func TestALargeFileProposesBoundedPatterns(t *testing.T) {
	for kind, content := range map[*patternKind][]byte{&textPatterns: names("many", 3*maxProposals), &runPatterns: kit.Bytes("large", 3*pieceSize)} {
		if n := len(kit.Must(extract(section(content), *kind)).found); n > maxProposals || n < maxProposals/4 {
			t.Errorf("%d %s", n, kind.plural)
		}
	}
}
