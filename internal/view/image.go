package view

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"image"
	"image/color"
	_ "image/jpeg" // Virus-MNIST
	"image/png"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	_ "golang.org/x/image/bmp" // plots from other tools
)

// Limits on an image, checked before it is decoded: the pixels of a 64 MB file at a byte each.
const (
	MaxPixels = 64 << 20
	maxSide   = 1 << 20
)

// ErrHuge reports an image past MaxPixels.
var ErrHuge = errors.New("the image is too large")

// Kind says which of the three views an image file holds.
type Kind int

// The views, in the order of [Views.Images].
const (
	Plot Kind = iota
	Head
	Pairs
)

var (
	infixes = [...]string{"", ".head", ".pairs"}
	sides   = [...]int{PlotSide, HeadSide, PairsSide}
)

// FileName returns the name under which a view of the sample id is stored.
func (k Kind) FileName(id string) string { return id + infixes[k] + ".png" }

// Identify splits the name of an image file into its sample and its view.
func Identify(name string) (id string, kind Kind) {
	ext := path.Ext(name)
	if !slices.Contains([]string{".png", ".jpg", ".jpeg", ".bmp"}, strings.ToLower(ext)) {
		return name, Plot
	}
	id = strings.TrimSuffix(name, ext)
	for _, k := range []Kind{Head, Pairs} {
		if ext := path.Ext(id); strings.EqualFold(ext, infixes[k]) {
			return strings.TrimSuffix(id, ext), k
		}
	}
	return id, Plot
}

// Images returns the views by Kind.
func (v *Views) Images() [3]*[]byte { return [3]*[]byte{&v.Plot, &v.Head, &v.Pairs} }

// Gray returns one view as an image that shares its pixels.
func (v *Views) Gray(k Kind) *image.Gray {
	return &image.Gray{Pix: *v.Images()[k], Stride: sides[k], Rect: image.Rect(0, 0, sides[k], sides[k])}
}

// A plot carries its row width in a text chunk straight after the PNG header,
// so that no one has to remember how a folder of views was rendered.
const (
	pngHeaderSize = 33
	widthKeyword  = "tEXtmalkin row width\x00"
)

// Encode returns the three views as PNG files, by Kind.
func (v *Views) Encode() (files [][]byte) {
	for k := range Pairs + 1 {
		var b bytes.Buffer
		_ = encoder.Encode(&b, v.Gray(k)) // into memory
		files = append(files, b.Bytes())
	}
	text := []byte(widthKeyword + v.Width.String())
	chunk := append(binary.BigEndian.AppendUint32(nil, uint32(len(text)-4)), text...)
	chunk = binary.BigEndian.AppendUint32(chunk, crc32.ChecksumIEEE(text))
	files[Plot] = slices.Insert(files[Plot], pngHeaderSize, chunk...)
	return files
}

// A fresh compressor takes longer to set up than a view takes to compress.
var encoder = png.Encoder{CompressionLevel: png.BestSpeed, BufferPool: new(compressors)}

type compressors struct{ pool sync.Pool }

func (c *compressors) Get() *png.EncoderBuffer {
	b, _ := c.pool.Get().(*png.EncoderBuffer)
	return b
}

func (c *compressors) Put(b *png.EncoderBuffer) { c.pool.Put(b) }

func statedWidth(src io.ReaderAt) RowWidth {
	var chunk [4 + len(widthKeyword) + 8]byte
	_, _ = src.ReadAt(chunk[:], pngHeaderSize) // a short file just has no such chunk
	value, found := bytes.CutPrefix(chunk[4:], []byte(widthKeyword))
	n := int64(binary.BigEndian.Uint32(chunk[:])) + 4 - int64(len(widthKeyword))
	var w RowWidth
	if !found || n < 0 || n > int64(len(value)) || w.UnmarshalText(value[:n]) != nil {
		return UnknownWidth
	}
	return w
}

// IsImage reports whether a file that starts with these bytes is one that Decode reads.
func IsImage(start []byte) bool {
	return bytes.HasPrefix(start, []byte("\x89PNG\r\n\x1a\n")) || bytes.HasPrefix(start, []byte("\xff\xd8\xff")) ||
		len(start) > 10 && string(start[:2]) == "BM" && string(start[6:10]) == "\x00\x00\x00\x00"
}

// LooksRendered reports whether a file that starts with these bytes is a grey PNG, as views are.
func LooksRendered(start []byte) bool {
	if !IsImage(start) {
		return false
	}
	config, err := png.DecodeConfig(bytes.NewReader(start))
	return err == nil && (config.ColorModel == color.GrayModel || config.ColorModel == color.Gray16Model)
}

// Decode reads an image file into one view. A plot may have any size and colours.
func (v *Views) Decode(k Kind, src io.ReaderAt, size int64) error {
	config, _, err := image.DecodeConfig(io.NewSectionReader(src, 0, size))
	if err != nil {
		return fmt.Errorf("not a PNG, JPEG or BMP image: %w", err)
	}
	w, h := config.Width, config.Height
	switch {
	case w > int(maxWidth) || h > maxSide || w*h > MaxPixels:
		return fmt.Errorf("%w: it claims %d×%d pixels; the limits are %d across and %d in all", ErrHuge, w, h, maxWidth, MaxPixels)
	case w*h == 0:
		return errors.New("the image has no pixels")
	case k != Plot && (w != sides[k] || h != sides[k]):
		return fmt.Errorf("a %s view is %d×%[2]d, not %d×%d", infixes[k][1:], sides[k], w, h)
	}
	img, _, err := image.Decode(io.NewSectionReader(src, 0, size))
	if err != nil {
		return fmt.Errorf("damaged image: %w", err)
	}
	pixels := grey(img)
	if k == Plot {
		pixels, v.Width = Resize(pixels, w), statedWidth(src)
	}
	*v.Images()[k] = pixels
	return nil
}

// grey converts as Pillow's convert("L") does, which ignores alpha; 16-bit samples keep their high byte.
func grey(img image.Image) []byte {
	b := img.Bounds()
	if g, ok := img.(*image.Gray); ok && g.Stride == b.Dx() {
		return g.Pix[:b.Dx()*b.Dy()]
	}
	at := func(x, y int) (r, g, b byte) {
		if c, ok := img.At(x, y).(color.NRGBA64); ok {
			return byte(c.R >> 8), byte(c.G >> 8), byte(c.B >> 8)
		}
		c := color.NRGBAModel.Convert(img.At(x, y)).(color.NRGBA)
		return c.R, c.G, c.B
	}
	if rgb, ok := img.(*image.RGBA); ok { // MaleVis and Dumpware10: spare them an allocation a pixel
		at = func(x, y int) (r, g, b byte) { c := rgb.RGBAAt(x, y); return c.R, c.G, c.B }
	}
	pixels := make([]byte, 0, b.Dx()*b.Dy())
	for y := b.Min.Y; y < b.Max.Y; y++ {
		for x := b.Min.X; x < b.Max.X; x++ {
			r, g, b := at(x, y)
			pixels = append(pixels, byte((19595*uint32(r)+38470*uint32(g)+7471*uint32(b)+1<<15)>>16))
		}
	}
	return pixels
}

// Siblings returns the files on disk that hold the views of the same sample as the named one, itself included.
func Siblings(name string) []string {
	id, own := Identify(name)
	var names []string
	for kind := range Pairs + 1 {
		if kind == own {
			names = append(names, name)
		} else if _, err := os.Stat(kind.FileName(id)); err == nil && id != name {
			names = append(names, kind.FileName(id))
		}
	}
	return names
}
