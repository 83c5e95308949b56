package view

import (
	"encoding/binary"
	"math"
	"slices"
)

// weightBits is the precision of Pillow's fixed-point filter weights.
const weightBits = 22

// tap is the triangle filter of one output pixel along one axis.
type tap struct {
	first, end int64
	centre     float64
	gain       float64 // makes the weights sum to 1<<weightBits
}

// axis is Pillow's antialiased bilinear filter from some length to PlotSide.
type axis struct {
	taps  [PlotSide]tap
	slope float64
}

func (a *axis) reset(length int64) {
	scale := float64(length) / PlotSide
	support := max(scale, 1)
	a.slope = 1 / support
	for i := range a.taps {
		centre := (float64(i) + 0.5) * scale
		t := tap{first: max(0, int64(centre-support+0.5)), end: min(length, int64(centre+support+0.5)), centre: centre, gain: 1}
		sum := 0.0
		for x := t.first; x < t.end; x++ {
			sum += a.weight(&t, x)
		}
		t.gain = (1 << weightBits) / sum
		a.taps[i] = t
	}
}

func (a *axis) weight(t *tap, x int64) float64 {
	return max(0, 1-math.Abs(float64(x)+0.5-t.centre)*a.slope) * t.gain
}

// resizer shrinks or stretches a stream of rows to a plot.
//
// Pillow resizes each row and then the columns. Columns first is the same
// filter but for rounding, and does per input byte only what can be done for
// two pixels in one multiplication.
type resizer struct {
	down, across axis
	width        int
	words        int      // of sums in one output row
	sums         []uint64 // word j of each four holds columns j and j+4 of eight, in 32 bits each
	row          int64
	top          int // first output row that still takes input

	weights []uint64 // of across, tap after tap
	columns []uint64
}

func (r *resizer) reset(width int, rows int64) {
	r.down.reset(rows)
	if width != r.width {
		r.width, r.words = width, (width+7)/8*4
		r.across.reset(int64(width))
		r.weights = r.weights[:0]
		for i := range r.across.taps {
			t := &r.across.taps[i]
			for x := t.first; x < t.end; x++ {
				r.weights = append(r.weights, uint64(r.across.weight(t, x)/(1<<(weightBits-16))+0.5))
			}
		}
		r.sums = slices.Grow(r.sums[:0], PlotSide*r.words)[:PlotSide*r.words]
		r.columns = make([]uint64, 2*r.words)
	}
	clear(r.sums)
	r.row, r.top = 0, 0
}

func (r *resizer) addRow(row []byte) {
	for r.top < PlotSide && r.down.taps[r.top].end <= r.row {
		r.top++
	}
	for y := r.top; y < PlotSide && r.down.taps[y].first <= r.row; y++ {
		addScaled(r.sums[y*r.words:(y+1)*r.words], row, uint64(r.down.weight(&r.down.taps[y], r.row)+0.5))
	}
	r.row++
}

func addScaled(sums []uint64, row []byte, weight uint64) {
	const lanes = 0x000000ff000000ff
	for ; len(row) >= 8 && len(sums) >= 4; row, sums = row[8:], sums[4:] {
		w := binary.LittleEndian.Uint64(row)
		sums[0] += (w & lanes) * weight
		sums[1] += (w >> 8 & lanes) * weight
		sums[2] += (w >> 16 & lanes) * weight
		sums[3] += (w >> 24 & lanes) * weight
	}
	for i, b := range row {
		sums[i&3] += uint64(b) * weight << (i & 4 * 8)
	}
}

// finish resizes across, two rows at a time: 8.7-bit pixels times 16-bit weights fill a lane.
func (r *resizer) finish() []byte {
	const (
		drop = weightBits - 7
		keep = 0x0001ffff0001ffff
		low  = 0xffffffff
	)
	plot := make([]byte, PlotSize)
	for y := 0; y < PlotSide; y += 2 {
		upper, lower := r.sums[y*r.words:][:r.words], r.sums[(y+1)*r.words:][:r.words]
		for i := range upper {
			a, b := upper[i]>>drop&keep, lower[i]>>drop&keep
			x := i&^3*2 + i&3
			r.columns[x], r.columns[x+4] = a&low|b<<32, a>>32|b&^low
		}
		weights, out := r.weights, plot[y*PlotSide:][:2*PlotSide]
		for x := range r.across.taps {
			t := &r.across.taps[x]
			columns := r.columns[t.first:t.end]
			sum := uint64(1<<22 | 1<<54)
			for i, w := range weights[:len(columns)] {
				sum += columns[i] * w
			}
			weights = weights[len(columns):]
			out[x], out[PlotSide+x] = byte(min(255, sum&low>>23)), byte(min(255, sum>>55))
		}
	}
	return plot
}

// Resize makes a plot of a grey image of any size, given row by row.
func Resize(pixels []byte, width int) []byte {
	if width == PlotSide && len(pixels) == PlotSize {
		return pixels
	}
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	w.resizer.reset(width, int64(len(pixels)/width))
	for row := range slices.Chunk(pixels, width) {
		w.resizer.addRow(row)
	}
	return w.resizer.finish()
}
