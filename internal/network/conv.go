package network

import (
	"math"

	"github.com/gomlx/compute"
	. "github.com/gomlx/gomlx/core/graph"
)

// The CPU backend runs channels-first convolutions fastest, but GoMLX states
// their gradients with axes that have no vector code, thirty times slower, and
// splits the gradient of a depthwise convolution by channel. This file states
// the same gradients as convolutions that the backend is fast at.

var nchw = compute.ConvolveAxesConfig{
	InputChannels: 1, InputSpatial: []int{2, 3},
	KernelInputChannels: 1, KernelSpatial: []int{2, 3},
	OutputChannels: 1, OutputSpatial: []int{2, 3},
}

var nhwc = compute.ConvolveAxesConfig{
	InputChannels: 3, InputSpatial: []int{1, 2},
	KernelInputChannels: 2, KernelOutputChannels: 3, KernelSpatial: []int{0, 1},
	OutputChannels: 3, OutputSpatial: []int{1, 2},
}

// conv is a square convolution of [batch, channels, height, width] with no bias and "same" padding.
func (s Scope) conv(x *Node, out, size, stride int) *Node {
	weight := s.param("weight", normal(math.Sqrt(2/float64(out*size*size))), out, dim(x, 1), size, size)
	return s.mixed(func(v ...*Node) *Node { return s.convolve(v[0], v[1], stride, size/2) }, x, weight)
}

func (s Scope) convolve(x, kernel *Node, stride, pad int) *Node {
	y := ConvGeneral(x, kernel, nchw, []int{stride, stride}, [][2]int{{pad, pad}, {pad, pad}}, nil, nil, 1, 1)
	side, size, outSide := dim(x, 2), dim(kernel, 2), dim(y, 2)
	return s.withGradients(y, x, kernel, func(v *Node) *Node {
		edges := [2]int{size - 1 - pad, side + pad - (outSide-1)*stride - 1}
		return ConvGeneral(v, Transpose(Reverse(kernel, 2, 3), 0, 1), nchw, []int{1, 1}, [][2]int{edges, edges}, []int{stride, stride}, nil, 1, 1)
	}, func(v *Node) *Node {
		// The batch is the channels, and the output's gradient the kernel.
		axes := compute.ConvolveAxesConfig{
			InputBatch: 3, InputSpatial: []int{1, 2},
			KernelOutputChannels: 3, KernelSpatial: []int{1, 2},
			OutputBatch: 2, OutputChannels: 3, OutputSpatial: []int{0, 1},
		}
		edges := [2]int{pad, max(0, (outSide-1)*stride+size-side-pad)}
		sums := ConvGeneral(TransposeAllAxes(x, 0, 2, 3, 1), TransposeAllAxes(v, 0, 2, 3, 1), axes, []int{1, 1}, [][2]int{edges, edges}, nil, []int{stride, stride}, 1, 1)
		return TransposeAllAxes(Slice(sums, AxisRange(0, size), AxisRange(0, size)), 3, 2, 0, 1)
	})
}

// depthwise is a 7×7 convolution of each channel of [batch, height, width, channels] by itself.
func (s Scope) depthwise(x *Node) *Node {
	b, h, w, c := dims4(x)
	each := func(x, kernel *Node) *Node {
		return ConvGeneral(x, kernel, nhwc, []int{1, 1}, [][2]int{{3, 3}, {3, 3}}, nil, nil, dim(x, 3), 1)
	}
	y := s.mixed(func(operands ...*Node) *Node {
		x, kernel := operands[0], operands[1]
		return s.withGradients(each(x, kernel), x, kernel, func(v *Node) *Node {
			return each(v, Reverse(kernel, 0, 1))
		}, func(v *Node) *Node {
			// Each channel of each sample is convolved with its own gradient.
			sums := each(Reshape(TransposeAllAxes(x, 1, 2, 0, 3), 1, h, w, b*c), Reshape(TransposeAllAxes(v, 1, 2, 0, 3), h, w, 1, b*c))
			return Reshape(ReduceSum(Reshape(sums, 49, b, c), 1), 7, 7, 1, c)
		})
	}, x, TransposeAllAxes(s.param("weight", normal(0.02), c, 1, 7, 7), 2, 3, 1, 0))
	return Add(y, Reshape(s.param("bias", constant(0), c), 1, 1, 1, c))
}

// withGradients returns y, made from x and kernel, whose gradients are worked out from y's by dx and dKernel.
//
// GoMLX can replace only the gradient of an identity. So y is cut off from its
// operands, and tied to an identity of each by a term that is always zero.
func (s Scope) withGradients(y, x, kernel *Node, dx, dKernel func(v *Node) *Node) *Node {
	if !s.OwnGradients {
		return y
	}
	var incoming *Node
	tie := func(operand *Node, gradient func(*Node) *Node) *Node {
		operand = IdentityWithCustomGradient(operand, func(_, _ *Node) *Node { return gradient(incoming) })
		return Reshape(Slice(operand, AxisElem(0).Spacer()))
	}
	zero := MulScalar(Add(tie(x, dx), tie(kernel, dKernel)), 0)
	return IdentityWithCustomGradient(Add(StopGradient(y), zero), func(_, v *Node) *Node {
		incoming = v
		return v
	})
}
