package filekind

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/view"
)

func TestKinds(t *testing.T) {
	noise := kit.Bytes("noise", 3000)
	starting := func(mark string) []byte { return slices.Concat([]byte(mark), noise) }
	cases := []struct {
		data []byte
		want Kind
	}{
		{noise, Data},
		{starting("MZ"), PE},
		{starting("\x7fELF\x02\x01\x01"), ELF},
		{starting("\xcf\xfa\xed\xfe\x07\x00\x00\x01"), MachO},
		{starting("L\x00\x00\x00\x01\x14\x02\x00"), "application/x-ms-shortcut"},
		{starting("%PDF-1.7\n"), "application/pdf"},
		{starting("PK\x03\x04"), "application/zip"},
		{starting("\x78\x9c"), Data},
		{starting(strings.Repeat("A", 2000)), Data},
		{[]byte(strings.Repeat("@echo off\r\n", 8)), Text},
		{[]byte("<html>" + strings.Repeat("<p>a page</p>", 200)), Text},
		{[]byte("\xff\xfe" + strings.Repeat("a\x00", 100)), Text},
	}
	for _, c := range cases {
		v := kit.Must(view.Render(bytes.NewReader(c.data), int64(len(c.data)), view.DefaultWidth, nil))
		if got := Of(v); got != c.want {
			t.Errorf("%q: got %s, want %s", c.data[:10], got, c.want)
		}
	}
}
