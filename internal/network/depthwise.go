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
	y := s.mixed(func(operands ...*Node) *Node {
		x, kernel := operands[0], operands[1]
		if !s.Gradients {
			return s.convolveChannels(x, kernel)
		}
		g := s.gradients()
		return g.instead(s.convolveChannels(x, kernel), g.at(x, func(v *Node) *Node { return s.convolveChannels(v, Reverse(kernel, 2, 3)) }), g.at(kernel, func(v *Node) *Node {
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

// convolveChannels filters each channel of an image with its own kernel of [channels, 1, 7, 7].
func (s Scope) convolveChannels(x, kernel *Node) *Node {
	channels := dim(x, 3)
	x = TransposeAllAxes(x, 0, 3, 1, 2) // only with channels first does the CPU backend have fast code
	convolve := func(kernel *Node, left, right int) *Node {
		return ConvGeneral(x, kernel, nchw, nil, [][2]int{{3, 3}, {left, right}}, nil, nil, channels, 1)
	}
	if s.GPU {
		return TransposeAllAxes(convolve(kernel, 3, 3), 0, 2, 3, 1)
	}
	// That code is for kernels five wide, and two of those take half the time of one that is seven wide.
	first := SliceAxis(kernel, 3, AxisRangeFromStart(5))
	second := Concatenate([]*Node{ZerosLike(SliceAxis(kernel, 3, AxisRangeFromStart(3))), SliceAxis(kernel, 3, AxisRangeToEnd(5))}, 3)
	return TransposeAllAxes(Add(convolve(first, 3, 1), convolve(second, 1, 3)), 0, 2, 3, 1)
}
