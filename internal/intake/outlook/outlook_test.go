package outlook_test

import (
	"bufio"
	"bytes"
	"io"
	"testing"

	"github.com/malkin-project/malkin/internal/intake/outlook"
)

func FuzzReaders(f *testing.F) {
	f.Add([]byte(outlook.TNEFMagic + "\x01\x00\x01\x03\x90\x06\x00\x14\x00\x00\x00\x01\x00\x00\x00\x1e\x00\x37\x00\x01\x00\x00\x00\x02\x00\x00\x00a\x00\x00\x00\x00\x00"))
	f.Add([]byte("\x00\x00\x00\x00\x00\x00\x00\x00LZFu\x00\x00\x00\x00\x03\x00\x0a\x00rcpg125"))
	f.Fuzz(func(t *testing.T, data []byte) {
		size := int64(len(data))
		var total int64
		end, _ := outlook.ReadTNEF(io.NewSectionReader(bytes.NewReader(data), 0, size), func(p outlook.Property) error {
			total += p.Data.Size()
			return nil
		})
		if end > size || total > size {
			t.Fatalf("%d bytes give %d of properties, and end at %d", size, total, end)
		}
		if rtf, err := outlook.DecompressRTF(bufio.NewReader(bytes.NewReader(data))); err == nil {
			if n, err := io.Copy(io.Discard, rtf); err != nil || n > 9*size {
				t.Fatalf("%d bytes give %d of RTF: %v", size, n, err)
			}
		}
	})
}
