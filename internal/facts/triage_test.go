package facts_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/malkin-project/malkin/internal/facts"
	"github.com/malkin-project/malkin/internal/intake"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/result"
)

// put writes 32-bit numbers into a file.
func put(data []byte, at int, values ...uint32) {
	kit.Must(binary.Encode(data[at:], binary.LittleEndian, values))
}

// importsByOrdinal is a program that imports ordinals 1 to 600 and 1100 to 1150 of a library.
func importsByOrdinal(library string) []byte {
	data := program()
	put(data, 0x1400, 0x1000, 0, 0, 0x2200, 0x1000)
	copy(data[0x1600:], library+"\x00")
	// YARA 4.2, unlike pefile, leaves the extension on a name with two dots.
	copy(data[0x1620:], "mylib.DLL\x00")
	at := 0x400
	for ordinal := uint32(1); ordinal <= 1150; ordinal++ {
		if ordinal <= 600 || ordinal >= 1100 {
			put(data, at, 1<<31|ordinal)
			at += 4
		}
	}
	return data
}

func TestImphashIsThatOfYARA(t *testing.T) {
	programs := map[string][]byte{"real": kit.Program(t, "windows")}
	for _, library := range []string{"WS2_32.dll", "wsock32.dll", "OLEAUT32.DLL", "other.dll"} {
		programs[library] = importsByOrdinal(library)
	}
	dir := t.TempDir()
	for name, data := range programs {
		rule := fmt.Sprintf(`import "pe" rule same { condition: pe.imphash() == %q }`, read(data).Imphash)
		matched := kit.Run(t, dir, "yara", kit.Write([]byte(rule), dir, "rule.yar"), kit.Write(data, dir, name))
		if !bytes.HasPrefix(matched, []byte("same ")) {
			t.Errorf("%s: YARA has another imphash", name)
		}
	}
	// The list of imports has today's names, though the hash calls this one ioctlsocket.
	if got := read(programs["wsock32.dll"]).Imports[0].Functions[9]; got != "inet_addr" {
		t.Errorf("wsock32's ordinal 10 is listed as %s", got)
	}
}

// exporting is a DLL whose export table claims count names: "First", and then "Second" for as long as the section lasts.
func exporting(count uint32) []byte {
	data := program()
	data[0x97] |= 0x20
	put(data, 0xf8, 0x2300, 40)
	put(data, 0x1700+24, count, 0, 0x1000)
	copy(data[0x1740:], "First\x00Second\x00")
	for at := 0x400; at < 0x1400; at += 4 {
		put(data, at, 0x2346)
	}
	put(data, 0x400, 0x2340)
	return data
}

func TestExports(t *testing.T) {
	if r := read(exporting(2)); !slices.Equal(r.Exports, []string{"First", "Second"}) || r.Truncated != nil || r.Kind() != "PE DLL, x86" {
		t.Errorf("%s exports %q, truncated %q", r.Kind(), r.Exports, r.Truncated)
	}
	if r := read(exporting(1 << 31)); len(r.Exports) != 1024 || !slices.Equal(r.Truncated, []string{"exports"}) {
		t.Errorf("%d exports, truncated %q", len(r.Exports), r.Truncated)
	}
	dir := t.TempDir()
	kit.Write([]byte("static int hidden(void) { return 1; }\nint offered(void) { return hidden(); }\n"), dir, "a.c")
	kit.Run(t, dir, "gcc", "-shared", "-fPIC", "-o", "a.so", "a.c")
	exports := fmt.Sprint(read(kit.Must(os.ReadFile(dir + "/a.so"))).Exports)
	if !strings.Contains(exports, "offered") || strings.Contains(exports, "hidden") {
		t.Errorf("a library exports %s", exports)
	}
}

// managed is a .NET file with a module, two types and an assembly.
func managed() []byte {
	data := program()
	put(data, 0x168, 0x1000, 72)
	put(data, 0x400, 72, 0, 0x1100, 0x400)
	copy(data[0x500:], "BSJB\x01\x00\x01\x00\x00\x00\x00\x00\x04\x00\x00\x00v4\x00\x00\x00\x00\x02\x00")
	copy(data[0x518:], "\x00\x01\x00\x00\x00\x01\x00\x00#~\x00\x00\x00\x02\x00\x00\x00\x01\x00\x00#Strings\x00")
	put(data, 0x608, 1<<0|1<<2, 1, 0, 0, 1, 2, 1)
	rows := []uint16{0, 1, 0, 0, 0, 0, 0, 7, 0, 0, 1, 1, 0, 0, 16, 21, 0, 1, 1, 0, 0, 1, 2, 3, 4, 0, 0, 0, 21, 0}
	kit.Must(binary.Encode(data[0x624:], binary.LittleEndian, rows))
	copy(data[0x700:], "\x00a.exe\x00<Module>\x00Main\x00Tool\x00")
	return data
}

func TestDotNetNames(t *testing.T) {
	r := read(managed())
	if got := fmt.Sprint(r.Kind(), r.Assembly); got != ".NET program, x86&{Tool 1.2.3.4 a.exe [Tool.Main]}" {
		t.Error(got)
	}
}

func describe(name string, data []byte) *result.Result {
	r := result.New(name, int64(len(data)))
	facts.CheckName(r)
	facts.Read(intake.Literal(data), data[:min(len(data), 2048)], facts.Glance).Describe(r)
	return r
}

func TestNamesThatMislead(t *testing.T) {
	text, zip := []byte("some text"), []byte("PK\x03\x04"+strings.Repeat("\x00", 60))
	for _, c := range []struct {
		name string
		data []byte
		want string
	}{
		{"photo.JPG", program(), "ends in .jpg, but it is a program"},
		{"dir/notes.txt.", program(), "ends in .txt, but it is a program"},
		{"scan.pdf", kit.Shortcut(0), "it is a shortcut"},
		{"photo.png", zip, "it is an archive"},
		{"invoice.pdf.exe", program(), "poses as .pdf, but ends in .exe"},
		{"\xff.docx   .js", text, "poses as .docx"},
		{"invoice        .exe", program(), "push .exe out of sight"},
		{"photo\u202e!gpj.exe", program(), "direction of text"},
		{"a.exe ", program(), "ends in blanks"},
		{"setup-1.2.exe", program(), ""},
		{"a.pdf.exe/readme", program(), ""},
		{"System.Text.Json.dll", program(), ""},
		{"jquery.csv.js", text, ""},
		{"pdf.js", text, ""},
		{"report.docx", zip, ""},
		{"notes.txt", []byte("MZ is how these notes start"), ""},
		{"חשבונית.pdf", text, ""},
	} {
		r := describe(c.name, c.data)
		if r.MisleadingName != (c.want != "") || !strings.Contains(strings.Join(r.Warnings, ";"), c.want) {
			t.Errorf("%q: got %q, want %q", c.name, r.Warnings, c.want)
		}
	}
}

// collect writes data in pieces of a size.
func collect(data []byte, piece int) (f result.Facts) {
	w, finish := facts.Collect(intake.Literal(data))
	for chunk := range slices.Chunk(data, piece) {
		kit.Must(w.Write(chunk))
	}
	kit.Check(finish(&f))
	return f
}

const withAddresses = "(see http://a.example/x_(y)), 'HTTPS://b.example:8443/?q=1'; xftp://192.0.2.7/f. 198.51.100.9:443 and 203.0.113.5. " +
	"Not these: http://%s/ nope://c.example 4.0.0.0 Version=1.2.3.5 2.5.29.15 1.2.840.113549 10.1.2.3.4 v10.2.3.4 300.1.1.1 1192.0.2.1 "

func TestURLsAndAddressesAreFoundWhereverTheyLie(t *testing.T) {
	const want = "[http://a.example/x_(y) HTTPS://b.example:8443/?q=1 ftp://192.0.2.7/f] [192.0.2.7 198.51.100.9 203.0.113.5]"
	for _, text := range [][]byte{[]byte(withAddresses + withAddresses), kit.Wide(withAddresses)} {
		for offset := 0; offset < 36_000; offset += 13 {
			if offset == 130 {
				offset = 32_300 // around the end of the first search
			}
			f := collect(slices.Concat(make([]byte, offset), text, make([]byte, offset%2*3000)), 1+offset)
			if got := fmt.Sprint(f.URLs, f.Addresses); got != want {
				t.Fatalf("at %d: %s", offset, got)
			}
		}
	}
}

func TestURLsAndAddressesAreBounded(t *testing.T) {
	data := []byte("http://long.example/" + strings.Repeat("a", 100_000) + " ")
	for i := range 1000 {
		data = fmt.Appendf(data, "http://10.1.%d.%d/ ", i/200, 1+i%200)
	}
	f := collect(data, 4096)
	if len(f.URLs) != 200 || len(f.Addresses) != 200 || len(f.URLs[0]) > 1100 || !slices.Equal(f.Truncated, []string{"urls", "addresses"}) {
		t.Errorf("%d URLs, %d addresses, truncated %q", len(f.URLs), len(f.Addresses), f.Truncated)
	}
}

func FuzzAddresses(f *testing.F) {
	f.Add([]byte(withAddresses))
	f.Add(kit.Wide(withAddresses))
	f.Fuzz(func(t *testing.T, data []byte) {
		found := collect(data, 7)
		for _, address := range slices.Concat(found.URLs, found.Addresses) {
			if !bytes.Contains(data, []byte(address)) && !bytes.Contains(data, kit.Wide(address)) {
				t.Errorf("%q is not in the file", address)
			}
		}
	})
}
