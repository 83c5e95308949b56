package lnk_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/malkin-project/malkin/internal/lnk"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/result"
)

var le = binary.LittleEndian

func numbers(values ...uint32) []byte { return kit.Must(binary.Append(nil, le, values)) }

func counted(count int, content ...[]byte) []byte {
	return slices.Concat(le.AppendUint16(nil, uint16(count)), slices.Concat(content...))
}

func text(s string) []byte { return counted(len(kit.Wide(s))/2, kit.Wide(s)) }

func item(content string) []byte { return counted(2+len(content), []byte(content)) }

func padded(p []byte, size int) []byte { return append(p, make([]byte, size-len(p))...) }

func examples() map[result.Shortcut][]byte {
	fileItem := "\x32" + strings.Repeat("\x00", 11)
	longName := "\x30\x00\x03\x00\x04\x00\xef\xbe" + strings.Repeat("\x00", 8) + "\x14\x00\x00\x00" + string(kit.Wide("Progrâm Files\x00"))
	items := slices.Concat(item("\x1f\x50"), item("\x2fC:\\\x00"), item(fileItem+"PROGRA~1\x00\x00"+longName), item(fileItem+"a.exe\x00"), []byte{0, 0})
	local := slices.Concat(numbers(38, 28, 1, 0, 28, 0, 37), []byte("D:\\b.exe\x00\x00"))
	network := slices.Concat(numbers(60, 28, 2, 0, 0, 28, 54), numbers(26, 0, 20, 0, 0), []byte("\\\\h\\s\x00c.exe\x00"))
	environment := slices.Concat(numbers(788, 0xa0000001), make([]byte, 260), padded(kit.Wide("%COMSPEC%"), 520))
	longDirectory := strings.Repeat("d", 260)
	return map[result.Shortcut][]byte{
		{Target: `C:\Progrâm Files\a.exe`, Arguments: "/c é"}:  kit.Shortcut(0xab, counted(len(items), items), local, text("decoy"), text("/c é")),
		{Target: `D:\b.exe`, Arguments: `caf\xe9`}:             kit.Shortcut(0x22, local, counted(4, []byte("caf\xe9"))),
		{Target: `\\h\s\c.exe`}:                                kit.Shortcut(0x82, network),
		{Target: "%COMSPEC%", Icon: "x.pdf"}:                   kit.Shortcut(0x2c0, text("x.pdf"), environment),
		{Target: `..\d.exe`, WorkingDirectory: "w"}:            kit.Shortcut(0x9c, text("name"), text(`..\d.exe`), text("w")),
		{WorkingDirectory: longDirectory, Arguments: "hidden"}: kit.Shortcut(0xb0, counted(9999, kit.Wide(longDirectory)), text("hidden")),
	}
}

func TestRead(t *testing.T) {
	for want, data := range examples() {
		if got, err := lnk.Read(bytes.NewReader(data)); got != want || err != nil || !lnk.Is(data) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
	cut := kit.Shortcut(0xa0, counted(100, kit.Wide("the start")))
	if got, err := lnk.Read(bytes.NewReader(cut)); got.Arguments != "the start" || err == nil {
		t.Errorf("a shortcut that is cut short gave %+v, %v", got, err)
	}
}

func FuzzRead(f *testing.F) {
	for _, data := range examples() {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s, _ := lnk.Read(bytes.NewReader(data))
		if all := s.Target + s.Arguments + s.WorkingDirectory + s.Icon; !utf8.ValidString(all) {
			t.Errorf("%q is not text", all)
		}
	})
}
