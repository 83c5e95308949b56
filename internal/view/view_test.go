package view_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"image"
	"image/png"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/tokens"
	"github.com/malkin-project/malkin/internal/view"
)

func render(data []byte, width view.RowWidth) *view.Views {
	return kit.Must(view.Render(bytes.NewReader(data), int64(len(data)), width, nil))
}

func greyFile(path string) *image.Gray {
	return kit.Must(png.Decode(bytes.NewReader(kit.Must(os.ReadFile(path))))).(*image.Gray)
}

func TestRenderAgainstPillow(t *testing.T) {
	paths := kit.Must(filepath.Glob("testdata/render/*.png"))
	if len(paths) == 0 {
		t.Fatal("no reference vectors")
	}
	for _, path := range paths {
		var size, padding int
		var text string
		var width view.RowWidth
		kit.Must(fmt.Sscan(strings.NewReplacer("_", " ", ".png", "").Replace(filepath.Base(path)), &size, &padding, &text))
		kit.Check(width.UnmarshalText([]byte(text)))
		data := kit.Bytes("file", size)
		for i := range data {
			data[i] &= []byte{255, 15, 0, 0xf0, 127}[i/700%5]
		}
		v, want := render(append(data, bytes.Repeat([]byte{0xcc}, padding)...), width), greyFile(path).Pix
		for i, p := range v.Plot {
			if gap := int(p) - int(want[i]); gap < -1 || gap > 1 {
				t.Fatalf("%s: pixel %d of the plot is %d, and Pillow's %d", path, i, p, want[i])
			}
		}
		if !bytes.Equal(slices.Concat(v.Head, v.Pairs), want[view.PlotSize:]) {
			t.Errorf("%s: the head or the pairs differ from NumPy's", path)
		}
	}
}

// A few bright rows on black show any single weight that is wrong.
func TestEveryRowHasItsWeightInTheTriangleFilter(t *testing.T) {
	kit.Property(t, func(t *rapid.T) {
		rows, width := rapid.IntRange(1, 60_000).Draw(t, "rows"), rapid.IntRange(1, 17).Draw(t, "width")
		gap, pixels := rapid.IntRange(1, 700).Draw(t, "gap"), make([]byte, rows*width)
		for y := 0; y < rows; y += gap {
			copy(pixels[y*width:], bytes.Repeat([]byte{255}, width))
		}
		plot, scale := view.Resize(pixels, width), float64(rows)/view.PlotSide
		for y := range view.PlotSide {
			var sum, total float64
			centre, support := (float64(y)+0.5)*scale, max(scale, 1)
			for row := max(0, int(centre-support)); row < min(rows, int(centre+support)+1); row++ {
				weight := max(0, 1-math.Abs(float64(row)+0.5-centre)/support)
				sum, total = sum+weight*float64(pixels[row*width]), total+weight
			}
			if got := plot[y*view.PlotSide+100]; math.Abs(float64(got)-sum/total) > 0.6 {
				t.Fatalf("row %d is %d, want %.2f", y, got, sum/total)
			}
		}
	})
}

func TestEveryKindOfImageGivesPillowsGrey(t *testing.T) {
	for _, name := range []string{"rgb", "rgba", "grey-alpha", "palette", "16-bit", "1-bit"} {
		data, want := kit.Must(os.ReadFile("testdata/decode/"+name+".png")), greyFile("testdata/decode/"+name+".want.png")
		var v view.Views
		kit.Check(v.Decode(view.Plot, bytes.NewReader(data), int64(len(data))))
		if !bytes.Equal(v.Plot, view.Resize(want.Pix, want.Stride)) {
			t.Errorf("%s: the grey values differ", name)
		}
	}
}

func TestPaddingChangesNothingAndTheTeeGetsEveryByte(t *testing.T) {
	kit.Property(t, func(t *rapid.T) {
		body := kit.Bytes(rapid.String().Draw(t, "seed"), rapid.IntRange(0, 300_000).Draw(t, "size"))
		fill, width := []byte{rapid.Byte().Draw(t, "fill")}, view.RowWidth(rapid.SampledFrom([]int{-1, 1, 7, 256, 1000}).Draw(t, "width"))
		padded := slices.Concat(body, bytes.Repeat(fill, rapid.IntRange(4097, 600_000).Draw(t, "padding")))
		var tee bytes.Buffer
		v := kit.Must(view.Render(bytes.NewReader(padded), int64(len(padded)), width, &tee))
		if v.Digest() != render(slices.Concat(body, bytes.Repeat(fill, 4096)), width).Digest() || !bytes.Equal(tee.Bytes(), padded) {
			t.Fatal("the views or the tee depend on the padding")
		}
	})
}

type stripes struct{}

func (stripes) ReadAt(p []byte, offset int64) (int, error) {
	clear(p)
	p[len(p)-1] = byte(offset>>20) | 1
	return len(p), nil
}

func TestMemoryDoesNotGrowWithTheFile(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	kit.Must(view.Render(stripes{}, 256<<20, view.DefaultWidth, io.Discard))
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 2<<20 {
		t.Errorf("256 MiB took %d bytes to render", after.TotalAlloc-before.TotalAlloc)
	}
}

func TestAPlotKeepsItsRowWidth(t *testing.T) {
	for _, width := range []view.RowWidth{view.Nataraj, 16384} {
		v := render(kit.Bytes("a", 9000), width)
		var back view.Views
		for kind := range view.Pairs + 1 {
			data := v.Encode()[kind]
			kit.Check(back.Decode(kind, bytes.NewReader(data), int64(len(data))))
		}
		if back.Width != width || back.Digest() != v.Digest() {
			t.Errorf("views at width %v came back changed, at width %v", width, back.Width)
		}
	}
}

func TestAnImageThatClaimsToBeHugeIsRefused(t *testing.T) {
	data := render(kit.Bytes("a", 100), 8).Encode()[view.Plot]
	binary.BigEndian.PutUint64(data[16:], 60_000<<32|60_000)
	binary.BigEndian.PutUint32(data[29:], crc32.ChecksumIEEE(data[12:29]))
	if err := new(view.Views).Decode(view.Plot, bytes.NewReader(data), int64(len(data))); !errors.Is(err, view.ErrHuge) {
		t.Errorf("got %v", err)
	}
}

// Models store what these pixels led to, so no build and no processor may draw them differently.
func TestPixelsAreTheSameEverywhere(t *testing.T) {
	for _, c := range []struct {
		size   int
		width  view.RowWidth
		digest uint64
	}{
		{100, 256, 0x32fd00a3e384f010},
		{70001, 256, 0x8014a44b6820d7f4},
		{700003, 256, 0x8f4c06907fa17358},
		{700003, -1, 0xbb4b3ca7aadf7d63},
		{300000, 7, 0x131d38cfb76bcc98},
		{300000, 33, 0xf04986e4022e35b4},
		{300000, 1000, 0x262c131e89745803},
		{900000, 16384, 0xdd5cec5bd9513ffa},
	} {
		data := kit.Bytes("file", c.size)
		for i := range data {
			data[i] &= []byte{255, 15, 0, 0xf0, 127}[i/700%5]
			data[i] |= []byte{0, 0, 255}[i/20000%3]
		}
		if got := render(data, c.width).Digest(); got != c.digest {
			t.Errorf("%d bytes at width %v have digest %#x, want %#x", c.size, c.width, got, c.digest)
		}
	}
}

func TestReadSeesThePaddingThatTheImagesLeaveOut(t *testing.T) {
	data := append(kit.Bytes("a", 9000), bytes.Repeat([]byte{'p'}, 600_000)...)
	var tee bytes.Buffer
	v := kit.Must(view.Read(bytes.NewReader(data), int64(len(data)), view.DefaultWidth, &tee))
	collector := tokens.NewCollector(int64(len(data)))
	kit.Must(collector.Write(data))
	if !reflect.DeepEqual(v.Tokens, collector.Tokens()) || v.SHA256 != sha256.Sum256(data) || !bytes.Equal(tee.Bytes(), data) {
		t.Error("the tokens, the hash or the tee are not the whole file's")
	}
	if v.Digest() != render(data, view.DefaultWidth).Digest() {
		t.Error("the digest is not that of the images alone")
	}
}
