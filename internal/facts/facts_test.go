package facts_test

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/malkin-project/malkin/internal/facts"
	"github.com/malkin-project/malkin/internal/intake"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/result"
)

func read(data []byte) *facts.Report {
	return facts.Read(intake.Literal(data), data[:min(len(data), 2048)], facts.Structure)
}

// program is a 32-bit PE file with no code: two sections, named and ordinal imports, and a delayed one.
func program() []byte {
	data := make([]byte, 0x1800)
	copy(data, "MZ")
	put(data, 0x3c, 0x80)
	put(data, 0x80, 0x4550, 0x2014c, 0, 0, 0, 0x10200e0, 0x10b, 0, 0, 0, 0x1000, 0, 0, 0x400000, 0x1000, 0x200, 4, 0, 4, 0, 0x3000, 0x400)
	put(data, 0xf4, 16, 0, 0, 0x2000, 60)
	put(data, 0x160, 0x2060, 64)
	copy(data[0x178:], ".text")
	put(data, 0x180, 0x1000, 0x1000, 0x1000, 0x400, 0, 0, 0, 0x60000020)
	copy(data[0x1a0:], ".idata")
	put(data, 0x1a8, 0x400, 0x2000, 0x400, 0x1400, 0, 0, 0, 0xc0000040)
	put(data, 0x1400, 0x2100, 0, 0, 0x2200, 0x2100, 0x2110, 0, 0, 0x2220, 0x2110)
	put(data, 0x1460, 1, 0x2240, 0x2300, 0x2120, 0x2120)
	put(data, 0x1500, 0x80000017, 0x80007777, 0, 0, 0x2260, 0, 0, 0, 0x2280)
	for at, text := range map[int]string{0x1600: "WS2_32.dll", 0x1620: "my.lib.DLL", 0x1640: "late.dll", 0x1662: "Named", 0x1682: "Later"} {
		copy(data[at:], text)
	}
	return data
}

func TestImportsAndImphashAreThoseOfPefile(t *testing.T) {
	r := read(program())
	// What pefile 2024.8.26 gives for this file.
	if got := fmt.Sprint(r.Imports, " ", r.Imphash); got != "[{WS2_32.dll [socket ord30583] false} {my.lib.DLL [Named] false} {late.dll [Later] true}] 0c4f77dfb65663efd8f425d881618cc2" || r.Warnings != nil {
		t.Errorf("%s %q", got, r.Warnings)
	}
	if r.Entry != 0x400 || r.SectionAt(0x10) != "headers" || r.SectionAt(0x1400) != ".idata" || r.Machine != "x86" {
		t.Errorf("%+v", r.Facts)
	}
}

func TestWarnings(t *testing.T) {
	changed := func(at int, with string) []byte {
		data := program()
		copy(data[at:], with)
		return data
	}
	for want, data := range map[string][]byte{
		"a section is called UPX0":  changed(0x178, "UPX0\x00"),
		"nearly random":             changed(0x400, string(kit.Bytes("packed", 0x1000))),
		"claims 65535 sections":     changed(0x86, "\xff\xff"),
		"import table lies outside": changed(0x100, "\xff\xff\xff\x7f"),
		"its imports tell little":   changed(0x168, "\x00\x10"),
		".NET metadata is damaged":  changed(0x168, "\x00\x10"),
		"no PE header":              changed(0x3c, "\xff\xff\xff\xff"),
		"may be cut short":          program()[:0x500],
		"NSIS installer":            append(program(), "\x00\x00\x00\x00\xef\xbe\xad\xdeNullsoftInst"...),
		"overlay of 3.0 MiB":        append(program(), make([]byte, 3<<20)...),
		"its header is damaged":     []byte("\x7fELF" + strings.Repeat("\x09", 80)),
	} {
		if warnings := strings.Join(read(data).Warnings, "; "); !strings.Contains(warnings, want) {
			t.Errorf("got %q, want %q", warnings, want)
		}
	}
}

func TestRealPrograms(t *testing.T) {
	for system, want := range map[string]string{"windows": "pe .text kernel32.dll WriteFile", "darwin": "macho __TEXT,__text libSystem _write", "linux": "elf .text"} {
		r := read(kit.Program(t, system))
		for word := range strings.FieldsSeq(want + " x86-64") {
			if !strings.Contains(fmt.Sprint(r.Facts), word) || r.Warnings != nil {
				t.Errorf("%s: no %s in %.400v; %q", system, word, r.Facts, r.Warnings)
			}
		}
	}
	if shell := read(kit.Must(os.ReadFile("/bin/sh"))); shell.Format == "elf" && !strings.Contains(fmt.Sprint(shell.Imports), "libc.") {
		t.Errorf("the shell imports %v", shell.Imports)
	}
}

func TestHashesAndEntropy(t *testing.T) {
	var f result.Facts
	data := kit.Bytes("hashed", 9000)
	w, finish := facts.Collect(intake.Literal(data))
	kit.Must(io.Copy(w, bytes.NewReader(data)))
	kit.Check(finish(&f))
	// From hashlib and ppdeep.
	if got := fmt.Sprint(f.MD5, " ", f.SHA1, " ", f.SSDeep); got != "4a86a23285bf21f136101b4bba7390cc f2ec6ba5e0530ad2048a0e8bc5591ed7c579d935 192:lf3IN4unDc0vEOH+K6lXstQvZjYGnpFuOQPo:lvu4unDvcBblXsOS2WOQPo" {
		t.Error(got)
	}
	if f.TLSH != "T16302AF1B64C007A57C050A93EE73D942CFE1AE12F199EBA1A50C0E93511B8729E3A6F5" { // from py-tlsh
		t.Error(f.TLSH)
	}
	if got := facts.Entropy(strings.NewReader("xxabcdabcd"), 2, 8); got != 2 {
		t.Errorf("entropy %v", got)
	}
}

func TestStrings(t *testing.T) {
	got := maps.Collect(facts.Strings([]byte("\x01narrow\x00\x00ab\x00\xffw\x00i\x00d\x00e\x00\x00\x00"), 4))
	if !maps.Equal(got, map[int]string{1: "narrow", 13: "wide"}) {
		t.Error(got)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(slices.Concat(program()[:0x400], program()[0x1400:]))
	f.Add(program())
	f.Add(managed())
	f.Add(exporting(2))
	f.Add([]byte("\x7fELF\x02\x01\x01" + strings.Repeat("\x00", 9) + "\x02\x00\x3e\x00\x01" + strings.Repeat("\x00", 99)))
	f.Add([]byte("\xcf\xfa\xed\xfe\x07\x00\x00\x01" + strings.Repeat("\x00", 99)))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := read(data)
		for _, s := range r.Sections {
			if s.Offset < 0 || s.Size < 0 || s.Offset+s.Size > int64(len(data)) {
				t.Errorf("%+v lies outside the file", s)
			}
		}
		if r.PE != nil && (len(r.PE.Fields(1024)) == 0 || strings.Contains(fmt.Sprint(r.Warnings), "runtime error")) {
			t.Errorf("%q", r.Warnings)
		}
	})
}
