package network

import (
	"github.com/gomlx/compute"
	. "github.com/gomlx/gomlx/core/graph"
)

var nchw = compute.ConvolveAxesConfig{
	InputChannels: 1, InputSpatial: []int{2, 3},
	KernelInputChannels: 1, KernelSpatial: []int{2, 3},
	OutputChannels: 1, OutputSpatial: []int{2, 3},
}

// depthwise is a 7×7 convolution of each channel by itself.
// GoMLX would work out its gradients one channel at a time, so they are stated here as convolutions.
func (s Scope) depthwise(x *Node) *Node {
	b, h, w, c := dims4(x)
	each := func(x, kernel *Node) *Node { // channels first is three times as fast on the CPU, transposing included
		return TransposeAllAxes(ConvGeneral(TransposeAllAxes(x, 0, 3, 1, 2), kernel, nchw, nil, padding(3), nil, nil, c, 1), 0, 2, 3, 1)
	}
	y := s.mixed(func(operands ...*Node) *Node {
		x, kernel := operands[0], operands[1]
		if !s.Gradients {
			return each(x, kernel)
		}
		g := s.gradients()
		return g.instead(each(x, kernel), g.at(x, func(v *Node) *Node { return each(v, Reverse(kernel, 2, 3)) }), g.at(kernel, func(v *Node) *Node {
			if s.GPU { // the batch is the channels, and each channel a group of the batch
				axes := compute.ConvolveAxesConfig{
					InputBatch: 3, InputSpatial: []int{1, 2},
					KernelOutputChannels: 3, KernelSpatial: []int{1, 2},
					OutputBatch: 3, OutputSpatial: []int{1, 2},
				}
				return Reshape(ConvGeneral(x, v, axes, nil, padding(3), nil, nil, 1, c), c, 1, 7, 7)
			}
			// The CPU backend has no vector code for that, so each channel of each sample is convolved with its own gradient.
			sums := ConvGeneral(Reshape(TransposeAllAxes(x, 1, 2, 0, 3), 1, h, w, b*c), Reshape(TransposeAllAxes(v, 1, 2, 0, 3), h, w, 1, b*c), nhwc, nil, padding(3), nil, nil, b*c, 1)
			return Reshape(Transpose(ReduceSum(Reshape(sums, 49, b, c), 1), 0, 1), c, 1, 7, 7)
		}))
	}, x, s.param("weight", normal(0.02), c, 1, 7, 7))
	return Add(y, Reshape(s.param("bias", constant(0), c), 1, 1, 1, c))
}
