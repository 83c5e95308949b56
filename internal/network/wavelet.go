package network

import (
	"math"

	. "github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
)

const maxLevels = 4

// lowPass holds each wavelet's scaling filter.
var lowPass = map[string][]float64{
	"haar": {math.Sqrt2 / 2, math.Sqrt2 / 2},
	"db2":  {0.48296291314453416, 0.8365163037378079, 0.2241438680420134, -0.12940952255126037},
	"db3":  {0.33267055295008263, 0.8068915093110925, 0.45987750211849154, -0.13501102001025458, -0.08544127388202666, 0.03522629188570953},
}

// subBands is PyWavelets' dwt2 in "periodization" mode:
// [batch, 1, n, n] becomes [batch, 4, n/2, n/2], in the order cA, cH, cV, cD.
func (s Scope) subBands(x *Node, wavelet string) *Node {
	low := lowPass[wavelet]
	n := len(low)
	high := make([]float64, n)
	for i := range high {
		high[i] = low[n-1-i] * float64(1-i%2*2)
	}
	var kernel []float32
	for _, band := range [][2][]float64{{low, low}, {high, low}, {low, high}, {high, high}} {
		for _, down := range band[0] {
			for _, across := range band[1] {
				kernel = append(kernel, float32(down*across))
			}
		}
	}
	if wrap := n/2 - 1; wrap > 0 {
		for _, axis := range []int{2, 3} {
			x = Concatenate([]*Node{SliceAxis(x, axis, AxisRangeToEnd(-wrap)), x, SliceAxis(x, axis, AxisRangeFromStart(wrap))}, axis)
		}
	}
	filters := ConstTensor(x.Graph(), tensors.FromFlatDataAndDimensions(kernel, 4, 1, n, n))
	return s.convolve(x, filters, 2, 0)
}

// bands returns the centred plot's four sub-bands at 112×112. Each further level
// adds the three detail bands of the last approximation, repeated up to that size.
func (s Scope) bands(spec Spec, plot *Node) *Node {
	level := s.subBands(centred(plot), spec.Wavelet)
	all := []*Node{level}
	for k := 2; k < 1<<spec.Levels; k *= 2 {
		level = s.subBands(SliceAxis(level, 1, AxisRange(0, 1)), spec.Wavelet)
		b, _, h, w := dims4(level)
		details := Reshape(SliceAxis(level, 1, AxisRange(1, 4)), b, 3, h, 1, w, 1)
		all = append(all, Reshape(BroadcastToDims(details, b, 3, h, k, w, k), b, 3, h*k, w*k))
	}
	return Concatenate(all, 1)
}
