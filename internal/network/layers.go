package network

import (
	"github.com/gomlx/compute"
	. "github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/ml/layers/activation"
	"github.com/gomlx/gomlx/ml/nn"
)

var relu = activation.Relu

func dim(x *Node, axis int) int { return x.Shape().Dim(axis) }

func dims4(x *Node) (a, b, c, d int) { return dim(x, 0), dim(x, 1), dim(x, 2), dim(x, 3) }

// centred maps pixels from 0..1 to -1..1.
func centred(x *Node) *Node { return AddScalar(MulScalar(x, 2), -1) }

// dense applies a weight of shape [out, in], and a bias if there is one, to the last axis.
func (s Scope) dense(x, weight, bias *Node, act ...activation.Type) *Node {
	if g := s.gradients(); g.wanted && !s.GPU && bias != nil {
		x = g.of(nn.Dense(x, weight, g.at(bias, sumRows), compute.DenseLayoutOutputsInput))
		for _, a := range act {
			x = activation.Apply(a, x)
		}
		return x
	}
	return s.mixed(func(v ...*Node) *Node {
		return nn.Dense(v[0], v[1], v[2], compute.DenseLayoutOutputsInput, act...)
	}, x, weight, bias)
}

// sumRows sums over all axes but the last. On the CPU it gives biases and scales their gradients,
// which the fused operations would sum in the order that threads happen to finish.
func sumRows(x *Node) *Node {
	for x.Rank() > 1 { // an axis at a time, as one long sum rounds more
		x = ReduceSum(x, 0)
	}
	return x
}

func (s Scope) linear(x *Node, out int, act ...activation.Type) *Node {
	weight, bias := s.linearParams(dim(x, -1), out)
	return s.dense(x, weight, bias, act...)
}

func (s Scope) linearParams(in, out int) (weight, bias *Node) {
	return s.param("weight", fanInUniform(in), out, in), s.param("bias", constant(0), out)
}

func (s Scope) mlp(x *Node) *Node {
	width := dim(x, -1)
	return s.In("fc2").linear(s.In("fc1").linear(x, 4*width, activation.TypeGelu), width)
}

// patches is a convolution of [batch, height, width, channels] whose stride is its size: a dense layer on each patch.
func (s Scope) patches(x *Node, out, size int) *Node {
	b, h, w, c := dims4(x)
	weight := s.param("weight", fanInUniform(c*size*size), out, c, size, size)
	x = TransposeAllAxes(Reshape(x, b, h/size, size, w/size, size, c), 0, 1, 3, 2, 4, 5)
	weight = Reshape(TransposeAllAxes(weight, 0, 2, 3, 1), out, size*size*c)
	return s.dense(Reshape(x, b, h/size, w/size, size*size*c), weight, s.param("bias", constant(0), out))
}

const batchNormEpsilon = 1e-5

func (s Scope) normParams(c int) (gamma, beta, mean, variance *Node) {
	return s.param("weight", constant(1), c), s.param("bias", constant(0), c), s.statistic("running_mean", 0, c), s.statistic("running_var", 1, c)
}

// runningNorm returns what batch norm comes to outside training mode.
func (s Scope) runningNorm(c int) (scale, shift *Node) {
	gamma, beta, mean, variance := s.normParams(c)
	scale = Mul(gamma, Rsqrt(AddScalar(variance, batchNormEpsilon)))
	return scale, Sub(beta, Mul(mean, scale))
}

// batchNorm normalises the last axis, as PyTorch's BatchNorm does its channels.
func (s Scope) batchNorm(x *Node) *Node {
	c := dim(x, -1)
	perChannel := func(v *Node) *Node { return ExpandLeftToRank(v, x.Rank()) }
	if s.Update == nil {
		scale, shift := s.runningNorm(c)
		return Add(Mul(x, perChannel(scale)), perChannel(shift))
	}
	gamma, beta, _, _ := s.normParams(c)
	n := float64(x.Shape().Size() / c)
	average := func(v *Node) *Node { return DivScalar(sumRows(v), n) }
	mean := average(x)
	x = Sub(x, perChannel(mean))
	variance := average(Square(x))
	s.Update(s.prefix+"running_mean", mean)
	s.Update(s.prefix+"running_var", MulScalar(variance, n/max(1, n-1)))
	return Add(Mul(x, perChannel(Mul(gamma, Rsqrt(AddScalar(variance, batchNormEpsilon))))), perChannel(beta))
}

func (s Scope) layerNorm(x *Node, epsilon float64) *Node {
	c := dim(x, -1)
	gamma, beta := s.param("weight", constant(1), c), s.param("bias", constant(0), c)
	norm := func(gamma, beta *Node) *Node { return nn.LayerNorm(x, []int{x.Rank() - 1}, epsilon, gamma, beta, nil) }
	if s.GPU {
		return norm(gamma, beta)
	}
	g := s.gradients()
	return g.of(norm(g.at(gamma, func(v *Node) *Node { return sumRows(Mul(v, norm(nil, nil))) }), g.at(beta, sumRows)))
}

func (s Scope) dropout(x *Node, rate float64) *Node {
	if s.Uniform == nil {
		return x
	}
	keep := ConvertDType(GreaterOrEqual(s.Uniform(s.g, x.Shape()), Scalar(s.g, x.DType(), rate)), x.DType())
	return Mul(x, MulScalar(keep, 1/(1-rate)))
}
