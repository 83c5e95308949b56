package dataset

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	kit "github.com/malkin-project/malkin/internal/testkit"
)

// withSection returns noise under the header of a PE file, whose one section holds code that may be written to.
func withSection(seed, name string) []byte {
	header := make([]byte, 1024)
	copy(header, "MZ")
	header[0x3c] = 64
	copy(header[64:], "PE\x00\x00\x4c\x01\x01")
	header[64+20] = 224
	section := header[64+24+224:]
	copy(section, name)
	for at, value := range map[int]uint32{8: 8192, 12: 4096, 16: 2048, 20: 1024, 36: 0xe0000020} {
		binary.LittleEndian.PutUint32(section[at:], value)
	}
	return append(header, kit.Bytes(seed, 8192)...)
}

func TestPackedFamiliesAndConflictingLabelsAreReported(t *testing.T) {
	dir := t.TempDir()
	for name, section := range map[string]string{"A/a": "UPX1", "A/b": ".text", "A/c": ".text", "B/d": "UPX1", "B/e": ".aspack", "C/f": ".text"} {
		kit.Write(withSection(name, section), dir, name)
	}
	kit.Write(withSection("A/b", ".text"), dir, "C", "g")
	for _, path := range []string{dir, render(t, dir)} {
		a := load(path).Audit("")
		if got := fmt.Sprint(a.Packed); got != "[{B 2 2} {A 1 3}]" {
			t.Errorf("%s: %s", path, got)
		}
		if w := a.Warnings(); len(w) != 2 || !strings.Contains(w[0], "packed in B (2 of 2), A (1 of 3):") || !strings.Contains(w[1], "conflicting labels, in A, C;") {
			t.Errorf("%s: %q", path, w)
		}
	}
}
