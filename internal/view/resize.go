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
// filter but for rounding, and does for each input byte only what can be done
// for four pixels in one addition.
type resizer struct {
	down, across axis
	width        int
	words        int      // of sums in one output row
	sums         []uint64 // word j of each four holds columns j and j+4 of eight, in 32 bits each
	runs         []run
	row          int64
	top          int // first output row that still takes input

	weights []uint64 // of across, tap after tap
	columns []column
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
		r.columns, r.runs = make([]column, 2*r.words), make([]run, r.words/4)
	}
	clear(r.sums)
	r.row, r.top = 0, 0
}

// maxRun is how many rows can be summed twice over in 16 bits.
const maxRun = 22

// add takes the next rows, and ignores a partial one.
//
// Between the centres of two output rows, every weight changes by a fixed step from row to row.
// A run of such rows so needs only its sum and its sum of sums, which take no multiplication.
func (r *resizer) add(rows []byte) {
	for len(rows) >= r.width {
		for r.down.taps[r.top].end <= r.row {
			r.top++
		}
		bottom, end := r.top, min(r.down.taps[r.top].end, r.row+int64(min(maxRun, len(rows)/r.width)))
		for bottom < PlotSide && r.down.taps[bottom].first <= r.row {
			bottom++
		}
		if bottom < PlotSide {
			end = min(end, r.down.taps[bottom].first)
		}
		n := int(end - r.row)
		r.sumRun(rows[:n*r.width])
		for y := r.top; y < bottom; y++ {
			first, last := r.down.weight(&r.down.taps[y], r.row), r.down.weight(&r.down.taps[y], end-1)
			step := math.Round((first - last) / float64(max(1, n-1)))
			rise := step * float64(n-1)
			// A negative step wraps around, which is harmless as long as no weight is rounded to below zero.
			r.addRun(r.sums[y*r.words:][:r.words], uint64(max(0, -rise, math.Round((first+last-rise)/2))), uint64(int64(step)))
		}
		r.row, rows = end, rows[n*r.width:]
	}
}

// A run holds, for eight columns in 16-bit lanes, the sum of some rows, and their sum with each counted once for every later row.
// Its words are the sums of the even and of the odd columns, and then their ramps.
type run [4]uint64

func (r *resizer) sumRun(rows []byte) {
	const lanes = 0x00ff00ff00ff00ff
	width := r.width
	for i := sumColumns(r.runs, rows, width); i < len(r.runs); i++ {
		var even, odd, evenRamp, oddRamp uint64
		for at := 8 * i; at < len(rows); at += width {
			var w uint64 // past the row's end it holds columns that no tap reads
			if at+8 <= len(rows) {
				w = binary.LittleEndian.Uint64(rows[at : at+8])
			} else {
				for j, b := range rows[at:] {
					w |= uint64(b) << (8 * j)
				}
			}
			evenRamp += even
			oddRamp += odd
			even += w & lanes
			odd += w >> 8 & lanes
		}
		r.runs[i] = run{even, odd, evenRamp, oddRamp}
	}
}

func (r *resizer) addRun(sums []uint64, last, step uint64) {
	const lanes = 0x0000ffff0000ffff
	done := weighRuns(sums, r.runs, last, step)
	sums = sums[4*done:]
	for i := done; i < len(r.runs); i++ {
		s := &r.runs[i]
		even, odd, evenRamp, oddRamp := s[0], s[1], s[2], s[3]
		_ = sums[3]
		sums[0] += even&lanes*last + evenRamp&lanes*step
		sums[1] += odd&lanes*last + oddRamp&lanes*step
		sums[2] += even>>16&lanes*last + evenRamp>>16&lanes*step
		sums[3] += odd>>16&lanes*last + oddRamp>>16&lanes*step
		sums = sums[4:]
	}
}

// bandRows is how many rows of the plot are resized across at a time.
const bandRows = 8

// droppedBits is what a sum loses to become a pixel of a column.
const droppedBits = weightBits - 7

// A column holds a band's pixels at one place, two rows to a word: 8.7-bit pixels times 16-bit weights fill a lane.
type column [bandRows / 2]uint64

// finish resizes across.
func (r *resizer) finish() []byte {
	plot := make([]byte, PlotSize)
	for y := 0; y < PlotSide; y += bandRows {
		band := (*[bandRows * PlotSide]byte)(plot[y*PlotSide:])
		if r.resizeBandVectors(band, y) {
			continue
		}
		for pair := range bandRows / 2 {
			r.loadRows(y+2*pair, pair)
		}
		r.resizeBand(band)
	}
	return plot
}

// loadRows puts rows y and y+1 in one word of each column.
func (r *resizer) loadRows(y, pair int) {
	const (
		keep = 0x0001ffff0001ffff
		low  = 0xffffffff
	)
	upper, lower := r.sums[y*r.words:][:r.words], r.sums[(y+1)*r.words:][:r.words]
	columns := r.columns
	pair &= len(column{}) - 1 // spares a bounds check for every pixel
	for i := range upper {
		a, b := upper[i]>>droppedBits&keep, lower[i]>>droppedBits&keep
		x := i&^3*2 + i&3
		columns[x+4][pair] = a>>32 | b&^low
		columns[x][pair] = a&low | b<<32
	}
}

func (r *resizer) resizeBand(band *[bandRows * PlotSide]byte) {
	const half = 1<<22 | 1<<54
	weights := r.weights
	for x := range PlotSide {
		t := &r.across.taps[x]
		columns := r.columns[t.first:t.end]
		var s0, s1, s2, s3 uint64 = half, half, half, half
		for i, w := range weights[:len(columns)] {
			c := &columns[i]
			s0 += c[0] * w
			s1 += c[1] * w
			s2 += c[2] * w
			s3 += c[3] * w
		}
		weights = weights[len(columns):]
		band[x], band[x+PlotSide] = twoPixels(s0)
		band[x+2*PlotSide], band[x+3*PlotSide] = twoPixels(s1)
		band[x+4*PlotSide], band[x+5*PlotSide] = twoPixels(s2)
		band[x+6*PlotSide], band[x+7*PlotSide] = twoPixels(s3)
	}
}

// twoPixels cuts the two lanes of a sum to whole grey levels, of at most 255.
func twoPixels(sum uint64) (upper, lower byte) {
	const lanes = 0x0000000100000001
	levels := sum>>23 | sum>>31&lanes*0xff
	return byte(levels), byte(levels >> 32)
}

// Resize makes a plot of a grey image of any size, given row by row.
func Resize(pixels []byte, width int) []byte {
	if width == PlotSide && len(pixels) == PlotSize {
		return pixels
	}
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	w.resizer.reset(width, int64(len(pixels)/width))
	w.resizer.add(pixels)
	return w.resizer.finish()
}
