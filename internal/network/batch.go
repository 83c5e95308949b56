package network

import (
	"slices"
	"sync"

	. "github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"

	"github.com/malkin-project/malkin/internal/view"
)

// Sample is one sample's views as the networks take them. Training and attacks change it in place.
type Sample struct {
	Plot, Pairs []float32 // in 0..1; Pairs is empty for a sample known only by its plot
	Head        []byte
}

// NewSample scales a sample's views.
func NewSample(v *view.Views) *Sample {
	s := new(Sample)
	s.Set(v)
	return s
}

var unitPixel = func() (table [256]float32) {
	for i := range table {
		table[i] = float32(i) / 255
	}
	return table
}()

// Set fills the sample from views, reusing its memory.
func (s *Sample) Set(v *view.Views) {
	scale := func(dst []float32, src []byte) []float32 {
		dst = slices.Grow(dst[:0], len(src))[:len(src)]
		for i := scaleInVectors(dst, src); i < len(src); i++ {
			dst[i] = unitPixel[src[i]]
		}
		return dst
	}
	s.Plot, s.Pairs, s.Head = scale(s.Plot, v.Plot), scale(s.Pairs, v.Pairs), v.Head
}

// Clone returns a copy whose pixels can be changed.
func (s *Sample) Clone() *Sample {
	return &Sample{Plot: slices.Clone(s.Plot), Pairs: slices.Clone(s.Pairs), Head: s.Head}
}

// Batch is the input tensors of a network, for a fixed number of samples.
type Batch []*tensors.Tensor

// NewBatch allocates the spec's inputs.
func (spec Spec) NewBatch(size int) Batch {
	b := Batch{zeros(size, view.PlotSide, view.PlotSide, 1)}
	if spec.AllViews {
		b = append(b, zeros(size, HeadFeatures), zeros(size, view.PairsSize))
	}
	return b
}

// Fill copies samples into the batch's first rows.
func (b Batch) Fill(samples []*Sample) {
	fill := func(t *tensors.Tensor, width int, row func([]float32, *Sample)) {
		tensors.MustMutableFlatData(t, func(flat []float32) {
			for i, s := range samples {
				row(flat[i*width:(i+1)*width], s)
			}
		})
	}
	fill(b[0], view.PlotSize, func(row []float32, s *Sample) { copy(row, s.Plot) })
	if len(b) > 1 {
		fill(b[1], HeadFeatures, func(row []float32, s *Sample) { encodeHead(row, s.Head) })
		fill(b[2], view.PairsSize, func(row []float32, s *Sample) { copy(row, s.Pairs) })
	}
}

// Args returns the batch, followed by more, as the arguments of a graph.
func (b Batch) Args(more ...any) []any {
	args := make([]any, 0, len(b)+len(more))
	for _, t := range b {
		args = append(args, t)
	}
	return append(args, more...)
}

// Input splits the parameters of a graph called with [Batch.Args].
func (spec Spec) Input(params []*Node) (in Input, more []*Node) {
	if spec.AllViews {
		return Input{Plot: params[0], Head: params[1], Pairs: params[2]}, params[3:]
	}
	return Input{Plot: params[0]}, params[1:]
}

var spareSamples = sync.Pool{New: func() any { return new(Sample) }}

// Borrow scales views into recycled samples, which are the caller's until it calls release.
func Borrow(views []*view.Views) (samples []*Sample, release func()) {
	for _, v := range views {
		s := spareSamples.Get().(*Sample)
		s.Set(v)
		samples = append(samples, s)
	}
	return samples, func() {
		for _, s := range samples {
			spareSamples.Put(s)
		}
	}
}
