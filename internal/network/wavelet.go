package network

import (
	"math"

	. "github.com/gomlx/gomlx/core/graph"
)

const maxLevels = 4

// lowPass holds each wavelet's scaling filter.
var lowPass = map[string][]float64{
	"haar": {math.Sqrt2 / 2, math.Sqrt2 / 2},
	"db2":  {0.48296291314453416, 0.8365163037378079, 0.2241438680420134, -0.12940952255126037},
	"db3":  {0.33267055295008263, 0.8068915093110925, 0.45987750211849154, -0.13501102001025458, -0.08544127388202666, 0.03522629188570953},
}

// subBands is PyWavelets' dwt2 in "periodization" mode:
// [batch, n, n, 1] becomes [batch, n/2, n/2, 4], in the order cA, cH, cV, cD.
func subBands(x *Node, wavelet string) *Node {
	low := lowPass[wavelet]
	n := len(low)
	high := make([]float64, n)
	for i := range high {
		high[i] = low[n-1-i] * float64(1-i%2*2)
	}
	// Vector code needs channels, so up to eight pixels of a row count as one cell, which gives half as many of each band.
	b, side, wrap := dim(x, 0), dim(x, 1), n/2-1
	cell := min(8, side&-side)
	outputs := 4 * cell / 2
	x, margin := Reshape(x, b, side, side/cell, cell), min(wrap, 1)
	if wrap > 0 {
		for i, by := range []int{wrap, margin} {
			x = Concatenate([]*Node{SliceAxis(x, 1+i, AxisRangeToEnd(-by)), x, SliceAxis(x, 1+i, AxisRangeFromStart(by))}, 1+i)
		}
	}
	// The last row stays zero: GoMLX shifts the gradient of a convolution whose kernel has an even side.
	kernel := NewTensor(n+1, 1+2*margin, cell, outputs)
	for band, filters := range [][2][]float64{{low, low}, {high, low}, {low, high}, {high, high}} {
		for row, down := range filters[0] {
			for column, across := range filters[1] {
				for pixel := range cell / 2 {
					kernel.Row(row)[(margin*cell+2*pixel+column-wrap)*outputs+4*pixel+band] = float32(down * across)
				}
			}
		}
	}
	x = ConvGeneral(x, ConstTensor(x.Graph(), kernel.ToEngine()), nhwc, []int{2, 1}, [][2]int{{0, 1}, {0, 0}}, nil, nil, 1, 1)
	return Reshape(x, b, side/2, side/2, 4)
}

// bands returns the centred plot's four sub-bands at 112×112. Each further level
// adds the three detail bands of the last approximation, repeated up to that size.
func (spec Spec) bands(plot *Node) *Node {
	level := subBands(centred(plot), spec.Wavelet)
	all := []*Node{level}
	for k := 2; k < 1<<spec.Levels; k *= 2 {
		level = subBands(SliceAxis(level, 3, AxisRange(0, 1)), spec.Wavelet)
		b, h, w, _ := dims4(level)
		details := Reshape(SliceAxis(level, 3, AxisRange(1, 4)), b, h, 1, w, 1, 3)
		all = append(all, Reshape(BroadcastToDims(details, b, h, k, w, k, 3), b, h*k, w*k, 3))
	}
	return Concatenate(all, 3)
}

// bandsConvNorm is a 3×3 convNorm at a stride of 2 on the plot's bands.
//
// Haar bands are sums within blocks of 2×2 pixels, so with trained weights the whole is one 6×6
// convolution of the plot at a stride of 4. It gives two pixels at a time, to fill the CPU's vectors.
func (s Scope) bandsConvNorm(norm Scope, spec Spec, plot *Node, out int) *Node {
	if !s.Constant || s.Gradients || spec.Wavelet != "haar" || spec.Levels != 1 {
		return s.convNorm(norm, spec.bands(plot), out, 3, 2)
	}
	folded := s.once(func(g *Graph) []*Node {
		kernel, shift := s.on(g).normedKernel(norm.on(g), out, 4, 3)
		// [pixel of a block, band], doubled so that centring the plot is one pass
		haar := Reshape(subBands(Reshape(DiagonalWithValue(Const(g, float32(2)), 4), 4, 2, 2, 1), spec.Wavelet), 4, 4)
		kernel = Reshape(Einsum("obyx,pb->yxpo", kernel, haar), 3, 3, 2, 2, out)
		kernel = Reshape(TransposeAllAxes(kernel, 0, 2, 1, 3, 4), 6, 6, 1, out)
		gap := ConstTensor(g, zeros(6, 4, 1, out))
		left, right := Concatenate([]*Node{kernel, gap}, 1), Concatenate([]*Node{gap, kernel}, 1)
		return []*Node{Concatenate([]*Node{left, right}, 3), shift}
	})
	x := ConvGeneral(AddScalar(plot, -0.5), folded[0], nhwc, []int{4, 8}, [][2]int{{2, 0}, {2, 0}}, nil, nil, 1, 1)
	b, side, _, _ := dims4(x)
	return Add(Reshape(x, b, side, side, out), folded[1])
}
