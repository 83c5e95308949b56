package network

import . "github.com/gomlx/gomlx/core/graph"

const convNeXtEpsilon = 1e-6

// ImageNet's channel statistics, with which the grey plot is repeated to three channels.
var (
	ImageNetMean = []float32{0.485, 0.456, 0.406}
	ImageNetStd  = []float32{0.229, 0.224, 0.225}
)

// imageNet returns the plot as [batch, 224, 224, 3], normalised as for ImageNet.
func imageNet(plot *Node) *Node {
	b, h, w, _ := dims4(plot)
	var channels []*Node
	for i, mean := range ImageNetMean {
		channels = append(channels, Reshape(DivScalar(AddScalar(plot, -mean), ImageNetStd[i]), b, 1, h, w))
	}
	return TransposeAllAxes(Concatenate(channels, 1), 0, 2, 3, 1)
}

// convNeXt is ConvNeXt-Tiny (V1).
func convNeXt(s Scope, spec Spec, in Input) (out Output) {
	width := pick(spec, 96, 8)
	x := s.In("stem", 1).layerNorm(s.In("stem", 0).patches(imageNet(in.Plot), width, 4), convNeXtEpsilon)
	for i, depth := range pick(spec, []int{3, 3, 9, 3}, []int{1, 1, 1, 1}) {
		stage := s.In("stages", i)
		if i > 0 {
			x = stage.In("downsample", 1).patches(stage.In("downsample", 0).layerNorm(x, convNeXtEpsilon), width<<i, 2)
		}
		for j := range depth {
			x = convNeXtBlock(stage.In("blocks", j), x)
		}
		out.Stages = append(out.Stages, Stage{Node: x})
	}
	out.Features = s.In("head", "norm").layerNorm(ReduceMean(x, 1, 2), convNeXtEpsilon)
	out.Logits = s.In("head", "fc").linear(out.Features, spec.Classes)
	return out
}

func convNeXtBlock(s Scope, x *Node) *Node {
	c := dim(x, 3)
	y := s.In("mlp").mlp(s.In("norm").layerNorm(s.In("conv_dw").depthwise(x), convNeXtEpsilon))
	return Add(x, Mul(y, Reshape(s.param("gamma", constant(1e-6), c), 1, 1, 1, c)))
}
