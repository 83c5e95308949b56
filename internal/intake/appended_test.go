package intake_test

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/png"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/malkin-project/malkin/internal/intake"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/testkit/nest"
)

func TestAnArchiveBehindACarrierIsOpened(t *testing.T) {
	var picture bytes.Buffer
	kit.Check(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 99, 99))))
	member := nest.Member{Name: "a.exe", Data: content}
	zip := made(t, "zip out.zip sub/a.exe")
	archives := map[string][]byte{
		"zip": zip, "streamed zip": nest.Zip(member), "zip with no directory": zip[:bytes.LastIndex(zip, []byte("PK\x01\x02"))],
		"7z": made(t, "7z a -mhe -pinfected out.7z sub/a.exe"), "RAR 4": nest.RAR(member), "RAR 5": rar5(content),
		"cab": made(t, "gcab -cz out.cab sub/a.exe"),
	}
	carriers := map[string][]byte{"a line end": []byte("\r\n"), "a picture": picture.Bytes(), "PE": kit.Program(t, "windows"), "ELF": kit.Program(t, "linux")}
	for carrierName, carrier := range carriers {
		for name, archive := range archives {
			// The noise stands for a signature, which is the carrier's own.
			data := slices.Concat(carrier, nest.Zip(note), archive, kit.Bytes("signature", 900))
			if strings.Contains(name, "no directory") {
				data = slices.Concat(carrier, archive)
			}
			if all := walkBytes(data, intake.Options{}); !holds(all, content) || !allOK(all) {
				t.Errorf("%s behind %s:\n%s", name, carrierName, describe(all))
			}
		}
	}
	for name, data := range map[string][]byte{
		"offsets that count the prefix": made(t, "zip one.zip sub/a.exe; cat b.txt one.zip >out.zip; zip -A out.zip"),
		"past the window":               slices.Concat([]byte("x"), make([]byte, 33<<20), zip),
		"a program after the zip":       slices.Concat(picture.Bytes(), nest.Zip(note), content),
	} {
		if all := walkBytes(data, intake.Options{}); !holds(all, content) || !allOK(all) {
			t.Errorf("%s:\n%s", name, describe(all))
		}
	}
}

func TestMarksWithNoArchive(t *testing.T) {
	marks := "PK\x03\x04 PK\x05\x06 Rar!\x1a\x07\x00 Rar!\x1a\x07\x01\x00 7z\xbc\xaf\x27\x1c MSCF\x00\x00\x00\x00"
	for count, want := range map[int]string{10: "ok", 5000: "partial"} {
		if all := walkBytes([]byte("?"+strings.Repeat(marks, count)), intake.Options{}); statuses(all) != want {
			t.Errorf("%d times:\n%s", count, describe(all))
		}
	}
}

type countingReaderAt struct {
	io.ReaderAt
	count int
}

func (c *countingReaderAt) ReadAt(p []byte, offset int64) (int, error) {
	c.count += len(p)
	return c.ReaderAt.ReadAt(p, offset)
}

func TestOnlyAProgramsOverlayIsSearched(t *testing.T) {
	for _, system := range []string{"windows", "linux"} {
		plain := kit.Program(t, system)
		for _, data := range [][]byte{plain, slices.Concat(plain, nest.Zip(note))} {
			source := &countingReaderAt{ReaderAt: bytes.NewReader(data)}
			var input *intake.File
			kit.Check(intake.Bytes("in", source, int64(len(data)), intake.Options{})(t.Context(), func(f *intake.File) error {
				input = f
				f.Close()
				return nil
			}))
			if input.Package != (len(data) > len(plain)) || source.count > len(plain)/8 {
				t.Errorf("%s: package is %v, after reading %d of %d bytes", system, input.Package, source.count, len(data))
			}
		}
	}
}

func TestAWrongDirectorySizeIsNoDamage(t *testing.T) {
	right := nest.Zip(note, nest.Member{Name: "note.exe", Data: program})
	size := binary.LittleEndian.Uint32(right[len(right)-10:])
	for _, wrong := range []uint32{1, size - 1, size / 2, size + 1, 1 << 30} {
		data := slices.Clone(right)
		binary.LittleEndian.PutUint32(data[len(data)-10:], wrong)
		if all := walkBytes(data, intake.Options{}); statuses(all) != "ok ok ok" || !holds(all, program) {
			t.Errorf("%d for %d:\n%s", wrong, size, describe(all))
		}
	}
}
