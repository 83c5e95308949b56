package network

import (
	. "github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/ml/layers/activation"
)

// triview is Malkin's own small network: one short branch for each view, and a classifier over all three.
func triview(s Scope, spec Spec, in Input) (out Output) {
	widths := []int{16, 32, 64, 96, 128}
	if spec.AllViews || spec.Narrow { // beside the other views, a wider branch costs time and adds nothing
		widths = []int{16, 16, 32, 32, 32}
	}
	x := relu(s.In("plot", 0, "conv").bandsConvNorm(s.In("plot", 0, "bn"), spec, in.Plot, widths[0]))
	for i := 1; i < len(widths); i++ {
		x = relu(s.In("plot", i, "conv").convNorm(s.In("plot", i, "bn"), x, widths[i], 3, 2))
		out.Stages = append(out.Stages, Stage{Node: x})
	}
	// Height is position in the file and is kept; width is only position in a row.
	b, h, _, c := dims4(x)
	plot := s.In("plot", "fc").linear(Reshape(Transpose(ReduceMean(x, 2), 1, 2), b, c*h), widths[4], activation.TypeRelu)
	if !spec.AllViews {
		out.Features = plot
		out.Logits = s.In("fc").linear(s.dropout(plot, 0.2), spec.Classes)
		return out
	}

	head := s.In("head", "fc").linear(in.Head, pick(spec, 64, 16), activation.TypeRelu)
	pairs := Sub(in.Pairs, ReduceAndKeep(in.Pairs, ReduceMean, 1))
	pairs = Mul(pairs, Rsqrt(AddScalar(ReduceAndKeep(Square(pairs), ReduceMean, 1), 1e-4)))
	width := pick(spec, 128, 16)
	pairs = s.dense(pairs, s.In("pairs", "fc").param("weight", normal(0.03), width, dim(pairs, 1)), nil)
	pairs = relu(s.In("pairs", "bn").batchNorm(pairs))

	// On a small set the plot and the pairs are soon learnt by heart, and at full size they would drown the head.
	views := []*Node{MulScalar(plot, 0.25), head, MulScalar(pairs, 0.5)}
	out.Features = Concatenate(views, 1)
	for i, name := range []string{"plot", "head", "pairs"} {
		views[i] = s.dropout(views[i], 0.2)
		out.Aux = append(out.Aux, Aux{name, s.In(name, "aux").linear(views[i], spec.Classes)})
	}
	out.Logits = s.In("fc").linear(Concatenate(views, 1), spec.Classes)
	return out
}
