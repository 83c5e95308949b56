package train

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"

	"github.com/malkin-project/malkin/internal/attack"
	"github.com/malkin-project/malkin/internal/view"
)

// A distortion turns, mirrors, stretches, moves and lights a plot.
type distortion struct {
	sin, cos, mirror     float64
	stretch, shift       float64
	brightness, contrast float64
}

func (s Settings) randomDistortion(rng *rand.Rand) distortion {
	within := func(limit float64) float64 { return limit * (2*rng.Float64() - 1) }
	d := distortion{mirror: 1}
	d.sin, d.cos = math.Sincos(within(s.Rotate) * math.Pi / 180)
	d.stretch = 1 + within(s.Stretch)
	d.shift = within(s.Shift) * view.PlotSide
	if s.Flip && rng.IntN(2) == 1 {
		d.mirror = -1
	}
	d.brightness = 1 + within(s.Brightness)
	d.contrast = 1 + within(s.Contrast)
	return d
}

// levels returns what becomes of each grey level of a plot.
func (d distortion) levels(plot []byte) (levels [256]float32) {
	mean := 0.0
	if d.contrast != 1 {
		for _, p := range plot {
			mean += d.brightness * float64(p) / view.PlotSize
		}
	}
	for p := range levels {
		lit := min(d.brightness*float64(p), 255)
		levels[p] = float32(min(max(mean+d.contrast*(lit-mean), 0), 255) / 255)
	}
	return levels
}

// apply writes the distorted plot to dst.
func (d distortion) apply(dst []float32, plot []byte) {
	const side, centre = view.PlotSide, (view.PlotSide - 1) / 2.0
	level := d.levels(plot)
	for y := range side {
		row, dy := dst[y*side:][:side], float64(y)-centre
		fromX := centre + d.mirror*(-centre*d.cos+dy*d.sin) + 0.5
		// A file grows from its start, so the stretch holds the top row in place.
		fromY := (centre+centre*d.sin+dy*d.cos)*d.stretch + d.shift + 0.5
		if d.sin == 0 && d.mirror == 1 && fromY >= 0 && fromY < side {
			for x, p := range plot[int(fromY)*side:][:side] {
				row[x] = level[p]
			}
			continue
		}
		for x := range row {
			row[x] = 0
			if fromX >= 0 && fromX < side && fromY >= 0 && fromY < side {
				row[x] = level[plot[int(fromY)*side+int(fromX)]]
			}
			fromX += d.mirror * d.cos
			fromY -= d.sin * d.stretch
		}
	}
}

// maxEdited is the largest file that is rendered afresh for an edit; above it, that would dominate a step.
const maxEdited = 4 << 20

// A drawing makes a sample's images. Its random choices have been made, so it may run on any core. It must be called once.
type drawing func() (*view.Views, error)

// drawEdited returns the drawing of a file with bytes added.
func drawEdited(path string, size int64, e attack.Edit, width view.RowWidth, rng *rand.Rand) (drawing, error) {
	if size == 0 {
		return nil, fmt.Errorf("%s: %w", path, view.ErrShrunk)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	edited := e.Apply(io.NewSectionReader(f, 0, size), rng)
	length := edited.Size()
	if e.Place == attack.Pad { // the views see no more of it, and would only read the rest to find where it starts
		length = min(length, size+view.KeptPadding)
	}
	return func() (*view.Views, error) {
		defer f.Close()
		return view.Render(edited, length, width, nil)
	}, nil
}

// randomEdit picks bytes to add: noise, something with the repetition of code, or the start of another file.
func randomEdit(other string, rng *rand.Rand) attack.Edit {
	places := []attack.Place{attack.Append, attack.Append, attack.Insert, attack.Insert, attack.Insert, attack.Pad, attack.Pad, attack.Shift}
	e := attack.Edit{Place: places[rng.IntN(len(places))], Rate: 0.2 * rng.Float64()}
	if e.Place == attack.Pad {
		e.Rate *= 50
		return e
	}
	switch rng.IntN(4) {
	case 0:
		words := make([]byte, 64<<rng.IntN(5))
		for i := range words {
			words[i] = byte(rng.UintN(256)) * byte(min(1, rng.UintN(4)))
		}
		for len(e.Filler) < 4096 {
			e.Filler = append(e.Filler, words[rng.IntN(1+rng.IntN(len(words)-8)):][:1+rng.IntN(8)]...)
		}
	case 1:
		if f, err := os.Open(other); err == nil { // without it, the filler is noise
			defer f.Close()
			e.Filler, _ = io.ReadAll(io.LimitReader(f, 32<<10))
		}
	}
	return e
}
