package train

import (
	"io"
	"math"
	"math/rand/v2"
	"os"

	"github.com/malkin-project/malkin/internal/attack"
	"github.com/malkin-project/malkin/internal/view"
)

// augment writes to dst a plot that is turned, mirrored, stretched, moved and lit at random.
func (s Settings) augment(dst []float32, plot []byte, rng *rand.Rand) {
	const side, centre = view.PlotSide, (view.PlotSide - 1) / 2.0
	within := func(limit float64) float64 { return limit * (2*rng.Float64() - 1) }
	sin, cos := math.Sincos(within(s.Rotate) * math.Pi / 180)
	stretch, shift, mirror := 1+within(s.Stretch), within(s.Shift)*side, 1.0
	if s.Flip && rng.IntN(2) == 1 {
		mirror = -1
	}
	brightness, contrast, mean := 1+within(s.Brightness), 1+within(s.Contrast), 0.0
	if s.Contrast > 0 {
		for _, p := range plot {
			mean += brightness * float64(p) / view.PlotSize
		}
	}
	var level [256]float32
	for p := range level {
		level[p] = float32(min(max(mean+contrast*(min(brightness*float64(p), 255)-mean), 0), 255) / 255)
	}
	for y := range side {
		row, dy := dst[y*side:][:side], float64(y)-centre
		// A file grows from its start, so the stretch holds the top row in place.
		fromX, fromY := centre+mirror*(-centre*cos+dy*sin)+0.5, (centre+centre*sin+dy*cos)*stretch+shift+0.5
		if sin == 0 && mirror == 1 && fromY >= 0 && fromY < side {
			for x, p := range plot[int(fromY)*side:][:side] {
				row[x] = level[p]
			}
			continue
		}
		for x := range row {
			if row[x] = 0; fromX >= 0 && fromX < side && fromY >= 0 && fromY < side {
				row[x] = level[plot[int(fromY)*side+int(fromX)]]
			}
			fromX, fromY = fromX+mirror*cos, fromY-sin*stretch
		}
	}
}

// maxEdited is the largest file that is rendered afresh for an edit; above it, that would dominate a step.
const maxEdited = 4 << 20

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
