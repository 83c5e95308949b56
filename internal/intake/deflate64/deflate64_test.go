package deflate64_test

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"testing"

	"github.com/malkin-project/malkin/internal/intake/deflate64"
	kit "github.com/malkin-project/malkin/internal/testkit"
)

// packed returns the stream that 7-Zip writes for data.
func packed(t testing.TB, data []byte) []byte {
	dir := t.TempDir()
	kit.Write(data, dir, "a")
	kit.Run(t, dir, "7z", "a", "-tzip", "-mm=Deflate64", "a.zip", "a")
	z := kit.Must(zip.OpenReader(filepath.Join(dir, "a.zip")))
	defer z.Close()
	return kit.Must(io.ReadAll(kit.Must(z.File[0].OpenRaw())))
}

func TestWhatSevenZipWritesIsReadToItsEnd(t *testing.T) {
	far := kit.Bytes("far", 60_000) // repeated past deflate's window
	for _, data := range [][]byte{bytes.Repeat([]byte("ab"), 40), slices.Concat(far, far, kit.Bytes("stored", 200_000), make([]byte, 100_000))} {
		stream := packed(t, data)
		source := bytes.NewReader(append(stream, "after"...))
		got, err := io.ReadAll(deflate64.NewReader(source))
		if err != nil || !bytes.Equal(got, data) || source.Len() != len("after") {
			t.Errorf("%d of %d bytes, with %d left: %v", len(got), len(data), source.Len(), err)
		}
		if _, err := io.ReadAll(deflate64.NewReader(bytes.NewReader(stream[:len(stream)-1]))); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("cut short: %v", err)
		}
	}
}

// 7-Zip writes no match of over 257 bytes, so this stream is made up. unzip reads it the same way.
func TestTheLastLengthCodeHasSixteenExtraBits(t *testing.T) {
	got, err := io.ReadAll(deflate64.NewReader(bytes.NewReader([]byte{0x4b, 0x1c, 0xfd, 0xff, 0x07, 0x00})))
	if err != nil || !bytes.Equal(got, bytes.Repeat([]byte("a"), 1+3+0xffff)) {
		t.Errorf("%d bytes: %v", len(got), err)
	}
}

func FuzzReader(f *testing.F) {
	f.Add(packed(f, bytes.Repeat(kit.Bytes("seed", 30), 5)))
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := io.ReadAll(io.LimitReader(deflate64.NewReader(bytes.NewReader(data)), 1<<20))
		// Without a match of 258 bytes, deflate means the same.
		want, wantErr := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(data)), 258))
		if wantErr == nil && len(want) < 258 && (err != nil || !bytes.Equal(got, want)) {
			t.Errorf("got %q (%v), want %q", got, err, want)
		}
	})
}
