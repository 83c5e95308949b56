package upx_test

import (
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"debug/pe"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/malkin-project/malkin/internal/intake/upx"
	kit "github.com/malkin-project/malkin/internal/testkit"
)

// A vector is a made-up program that the real UPX has packed, with the hash of what "upx -d" made of it. See testdata/make.sh.
type vector struct {
	name, sum string
	packed    []byte
}

func vectors() (all []vector) {
	for line := range strings.Lines(string(kit.Must(os.ReadFile("testdata/SHA256SUMS")))) {
		fields := strings.Fields(line)
		name := strings.TrimSuffix(fields[1], ".unpacked")
		all = append(all, vector{name, fields[0], packed(name)})
	}
	return all
}

func packed(name string) []byte { return kit.Must(os.ReadFile(filepath.Join("testdata", name))) }

func open(data []byte) ([]byte, *io.SectionReader) {
	return data[:min(len(data), 2048)], io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

var errLimit = errors.New("over the limit")

// unpack returns the content, and the error or the reason why it is incomplete.
func unpack(t testing.TB, data []byte) ([]byte, error) {
	const limit = 8 << 20
	start, whole := open(data)
	program, err := upx.Unpack(start, whole, func(size int64) error {
		if size > limit {
			return errLimit
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if program.Size > limit {
		return nil, errLimit
	}
	content := kit.Must(io.ReadAll(program))
	if int64(len(content)) != program.Size {
		t.Fatalf("it has %d bytes, and says %d", len(content), program.Size)
	}
	return content, program.Incomplete
}

// restoreInit does what is left for "upx -d" to do to a shared library, whose DT_INIT still points to UPX's loader.
func restoreInit(library []byte) {
	f := kit.Must(elf.NewFile(bytes.NewReader(library)))
	symbols := kit.Must(f.Symbols())
	init := symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "_init" })]
	entry := library[f.Section(".dynamic").Offset:]
	for elf.DynTag(binary.LittleEndian.Uint64(entry)) != elf.DT_INIT {
		entry = entry[16:]
	}
	binary.LittleEndian.PutUint64(entry[8:], init.Value)
}

func (v vector) check(t *testing.T, data []byte) {
	t.Helper()
	content, err := unpack(t, data)
	if err != nil {
		t.Errorf("%s: %v", v.name, err)
		return
	}
	if strings.HasPrefix(v.name, "library") {
		restoreInit(content)
	}
	if fmt.Sprintf("%x", sha256.Sum256(content)) != v.sum {
		t.Errorf("%s differs from what upx -d gives", v.name)
	}
}

func TestTheContentIsWhatUPXRestores(t *testing.T) {
	for _, v := range vectors() {
		v.check(t, v.packed)
	}
}

func TestImportsComeBack(t *testing.T) {
	f := kit.Must(pe.NewFile(bytes.NewReader(kit.Must(unpack(t, packed("pe64-lzma"))))))
	imports := kit.Must(f.Section(".idata").Data())
	for _, name := range []string{"madeup.dll", "GetTickCount"} {
		if !bytes.Contains(imports, []byte(name)) {
			t.Errorf("%s is missing", name)
		}
	}
}

func TestChangedMarksDoNotMatter(t *testing.T) {
	for _, v := range vectors() {
		v.check(t, bytes.ReplaceAll(v.packed, []byte("UPX"), []byte("abc")))
		v.check(t, bytes.ReplaceAll(v.packed, []byte("UPX!"), make([]byte, 4)))
	}
}

func TestWipedHeadersDoNotMatter(t *testing.T) {
	for _, v := range vectors() {
		data := slices.Clone(v.packed)
		mark := bytes.Index(data, []byte("UPX!"))
		switch {
		case v.name == "pe32-filter16": // only the header tells this filter
			continue
		case strings.HasPrefix(v.name, "pe"):
			clear(data[mark:][:32])
			data = bytes.ReplaceAll(data, []byte("UPX"), []byte("abc"))
		default:
			clear(data[mark+8:][:12]) // the sizes of the file and of its blocks
		}
		v.check(t, data)
	}
}

func TestAppendedBytesFollowTheContent(t *testing.T) {
	appended := kit.Bytes("appended", 5000)
	for _, name := range []string{"pe32-nrv2b", "elf64-lzma", "elf32-nrv2e"} {
		got, err := unpack(t, slices.Concat(packed(name), appended))
		if want := slices.Concat(kit.Must(unpack(t, packed(name))), appended); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s: %d bytes, not %d: %v", name, len(got), len(want), err)
		}
	}
}

func TestAFileThatIsCutShortIsPackedAndSaysSo(t *testing.T) {
	for _, name := range []string{"pe32-nrv2e", "pe64-lzma", "elf64-nrv2b"} {
		data := packed(name)[:1200]
		_, err := unpack(t, data)
		if !upx.IsPacked(open(data)) || err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAnUnpackedProgramIsNotPacked(t *testing.T) {
	for _, v := range vectors() {
		if upx.IsPacked(open(kit.Must(unpack(t, v.packed)))) {
			t.Errorf("the content of %s is taken for packed", v.name)
		}
	}
}

func FuzzUnpack(f *testing.F) {
	for _, v := range vectors() {
		f.Add(v.packed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if content, _ := unpack(t, data); content != nil && !upx.IsPacked(open(data)) {
			t.Error("it was unpacked, and is not packed")
		}
	})
}
