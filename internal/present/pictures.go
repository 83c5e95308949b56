package present

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"html/template"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"io"
	"slices"

	"golang.org/x/image/font"
	"golang.org/x/image/font/basicfont"
	"golang.org/x/image/math/fixed"

	"github.com/malkin-project/malkin/internal/explain"
	"github.com/malkin-project/malkin/internal/view"
)

// ramp runs from cold to hot, and grows lighter all the way, so that it reads without colour too.
var ramp = [][3]float32{{10, 10, 50}, {110, 25, 110}, {215, 70, 65}, {250, 160, 20}, {255, 250, 170}}

// overlay shows heat over a grey image.
func overlay(grey *image.Gray, heat []float32) image.Image {
	out := image.NewRGBA(grey.Rect)
	for i, h := range heat {
		at := h * float32(len(ramp)-1) * 0.999
		low, high, share := ramp[int(at)], ramp[int(at)+1], at-float32(int(at))
		for c := range 3 {
			out.Pix[4*i+c] = uint8(0.62*(low[c]+share*(high[c]-low[c])) + 0.38*float32(grey.Pix[i]))
		}
		out.Pix[4*i+3] = 255
	}
	return out
}

// heatKey shows the colours of heat, from none to the most, over mid grey.
func heatKey() image.Image {
	const steps = 64
	grey := image.NewGray(image.Rect(0, 0, steps, 1))
	heat := make([]float32, steps)
	for i := range heat {
		grey.Pix[i] = 128
		heat[i] = float32(i) / (steps - 1)
	}
	return overlay(grey, heat)
}

func isEmpty(heat []float32) bool {
	return !slices.ContainsFunc(heat, func(h float32) bool { return h > 0 })
}

// noteEmpty adds to a map's title that the map has no heat, if so.
func noteEmpty(title string, heat []float32) string {
	if isEmpty(heat) {
		return title + " (empty)"
	}
	return title
}

func heatTitle(h explain.Heat) string {
	return noteEmpty(fmt.Sprintf("%s, stage %d", h.Branch, h.Stage), h.Values)
}

func dataURL(img image.Image) template.URL {
	var b bytes.Buffer
	_ = (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&b, img) // into memory
	return template.URL("data:image/png;base64," + base64.StdEncoding.EncodeToString(b.Bytes()))
}

// gridRows counts a sample's rows. A taught class has no maps, and gets one for its plot.
func gridRows(e *explain.Explanation) int { return max(1, len(e.Heat)/explain.Stages) }

// HeatGrid draws each sample's plot beside its Grad-CAM maps: a row for each branch, and a column for each stage.
func HeatGrid(w io.Writer, all []*explain.Explanation) error {
	const gap, caption, side = 8, 20, view.PlotSide
	rows := 0
	for _, e := range all {
		rows += gridRows(e)
	}
	out := image.NewRGBA(image.Rect(0, 0, gap+(1+explain.Stages)*(side+gap), gap+rows*(caption+side+gap)))
	draw.Draw(out, out.Rect, image.White, image.Point{}, draw.Src)
	place := func(row, column int, title string, img image.Image) {
		at := image.Pt(gap+column*(side+gap), gap+caption+row*(caption+side+gap))
		draw.Draw(out, img.Bounds().Add(at), img, image.Point{}, draw.Src)
		letters := []rune(title)
		pen := font.Drawer{Dst: out, Src: image.NewUniform(color.Black), Face: basicfont.Face7x13, Dot: fixed.P(at.X, at.Y-6)}
		pen.DrawString(string(letters[max(0, len(letters)-side/7):]))
	}
	row := 0
	for _, e := range all {
		plot := e.Images.Gray(view.Plot)
		place(row, 0, e.Path+": "+e.Class, plot)
		for i, h := range e.Heat {
			place(row+i/explain.Stages, h.Stage, heatTitle(h), overlay(plot, h.Values))
		}
		row += gridRows(e)
	}
	return png.Encode(w, out)
}
