package network

import (
	"math"

	"github.com/gomlx/compute"
	. "github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
)

// Images are [batch, height, width, channels] throughout, and kernels [out, in, height, width], as timm stores them.

var nhwc = compute.ConvolveAxesConfig{
	InputChannels: 3, InputSpatial: []int{1, 2},
	KernelInputChannels: 2, KernelOutputChannels: 3, KernelSpatial: []int{0, 1},
	OutputChannels: 3, OutputSpatial: []int{1, 2},
}

func padding(n int) [][2]int { return [][2]int{{n, n}, {n, n}} }

// convNorm is a square convolution with "same" padding, and then the batch norm of another scope.
func (s Scope) convNorm(norm Scope, x *Node, out, size, stride int) *Node {
	conv := s.convolution(x, size, stride)
	if s.Update != nil {
		return norm.batchNorm(conv.apply(conv.arrange(s.kernel(out, dim(x, 3), size))))
	}
	folded := s.once(func(g *Graph) []*Node {
		kernel, shift := s.on(g).normedKernel(norm.on(g), out, dim(x, 3), size)
		return []*Node{conv.arrange(kernel), shift}
	})
	return Add(conv.apply(folded[0]), folded[1])
}

func (s Scope) kernel(out, in, size int) *Node {
	return s.param("weight", normal(math.Sqrt(2/float64(out*size*size))), out, in, size, size)
}

// normedKernel returns a kernel scaled by the batch norm that follows it, and what that then adds.
func (s Scope) normedKernel(norm Scope, out, in, size int) (kernel, shift *Node) {
	kernel = s.kernel(out, in, size)
	scale, shift := norm.runningNorm(out)
	return Mul(kernel, Reshape(scale, out, 1, 1, 1)), Reshape(shift, 1, 1, 1, out)
}

// A convolution of some image arranges a kernel, which for a trained network is done once, and applies the outcome.
type convolution struct{ arrange, apply func(kernel *Node) *Node }

// convolution picks the statement that is fastest on the backend.
// The CPU backend's convolutions are slow on small images and for a kernel's gradient, and its matrix products are not.
func (s Scope) convolution(x *Node, size, stride int) convolution {
	b, side, _, in := dims4(x)
	switch {
	case s.GPU || in < 64:
		return convolution{
			arrange: func(kernel *Node) *Node { return TransposeAllAxes(kernel, 2, 3, 1, 0) },
			apply:   func(kernel *Node) *Node { return s.convolveDirectly(x, kernel, stride) },
		}
	case size == 3 && stride == 1:
		return s.winograd(x)
	}
	side = (side + stride - 1) / stride
	return convolution{func(kernel *Node) *Node { return Reshape(TransposeAllAxes(kernel, 0, 2, 3, 1), -1, size*size*in) }, func(kernel *Node) *Node {
		windows := gatherPixels(x, b*side*side*size*size, func(i int) (sample, row, column int) {
			at, tap := i/(size*size), i%(size*size)
			return at / (side * side), at/side%side*stride + tap/size - size/2, at%side*stride + tap%size - size/2
		})
		return s.dense(Reshape(windows, b, side, side, size*size*in), kernel, nil)
	}}
}

// convolveDirectly is the backend's own convolution, with a kernel of [size, size, in, out].
func (s Scope) convolveDirectly(x, kernel *Node, stride int) *Node {
	size, side := dim(kernel, 0), dim(x, 1)
	convolve := func(operands ...*Node) *Node {
		return ConvGeneral(operands[0], operands[1], nhwc, []int{stride, stride}, padding(size/2), nil, nil, 1, 1)
	}
	if s.GPU || size != 3 || stride != 2 {
		return s.mixed(convolve, x, kernel)
	}
	g := s.gradients()
	return g.of(convolve(g.at(x, func(v *Node) *Node { return halvingGradient(v, kernel, side) }), kernel))
}

// halvingGradient is the gradient at the image, of some side, of a 3×3 convolution at a stride of 2.
// GoMLX would spread the incoming gradient out with zeros. This makes each block of 2×2 pixels from the 2×2 outputs that read it.
func halvingGradient(incoming, kernel *Node, side int) *Node {
	_, _, in, out := dims4(kernel)
	// Along one axis, the tap by which an output, this one or the next, reads a block's first or second pixel.
	const none = -1
	taps := [2][2]int{{1, 2}, {none, 0}}
	blocks := gatherPixels(Reshape(kernel, 1, 3, 3, in*out), 16, func(i int) (_, row, column int) {
		outputRow, outputColumn, pixelRow, pixelColumn := i/8, i/4%2, i/2%2, i%2
		return 0, taps[outputRow][pixelRow], taps[outputColumn][pixelColumn]
	})
	blocks = Transpose(Reshape(blocks, 2, 2, 4*in, out), 2, 3)
	x := ConvGeneral(incoming, blocks, nhwc, nil, [][2]int{{0, 1}, {0, 1}}, nil, nil, 1, 1)
	b, half, _, _ := dims4(x)
	x = Reshape(Transpose(Reshape(x, b, half, half, 2, 2*in), 2, 3), b, 2*half, 2*half, in)
	if 2*half == side {
		return x
	}
	return Slice(x, AxisRange(), AxisRangeFromStart(side), AxisRangeFromStart(side), AxisRange())
}

// gatherPixels returns [n, channels]: the pixel that at names for each row, or zeros where that lies outside the image.
func gatherPixels(x *Node, n int, at func(i int) (sample, row, column int)) *Node {
	b, h, w, c := dims4(x)
	index := make([]int32, n)
	for i := range index {
		if sample, row, column := at(i); row < 0 || row >= h || column < 0 || column >= w {
			index[i] = int32(b * h * w)
		} else {
			index[i] = int32((sample*h+row)*w + column)
		}
	}
	return gatherRows(Concatenate([]*Node{Reshape(x, b*h*w, c), ConstTensor(x.Graph(), zeros(1, c))}, 0), index)
}

func gatherRows(table *Node, index []int32) *Node {
	return Gather(table, ConstTensor(table.Graph(), tensors.FromFlatDataAndDimensions(index, len(index), 1)))
}

// maxPool takes the largest of 3×3 pixels, at a stride of 2, from an image with even sides.
func (s Scope) maxPool(x *Node) *Node {
	if s.GPU {
		return MaxPool(x).FullShape().WindowPerAxis(1, 3, 3, 1).StridePerAxis(1, 2, 2, 1).
			PaddingPerDim([][2]int{{0, 0}, {1, 1}, {1, 1}, {0, 0}}).Done()
	}
	// The CPU backend's own pooling has no vector code for this layout, or for its gradient.
	halve := func(lines *Node, side int) *Node {
		every := func(offset int) *Node {
			index := make([]int32, dim(lines, 0)/2)
			for i := range index {
				index[i] = int32(max(2*i+offset, 2*i/side*side))
			}
			return gatherRows(lines, index)
		}
		return Max(Max(every(-1), every(0)), every(1))
	}
	b, h, w, c := dims4(x)
	x = halve(Reshape(x, b*h, w*c), h)
	return Reshape(halve(Reshape(x, b*h/2*w, c), w), b, h/2, w/2, c)
}
