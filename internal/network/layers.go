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

func channelsFirst(x *Node) *Node { return x }

func channelsLast(x *Node) *Node { return TransposeAllAxes(x, 0, 3, 1, 2) }

// centred maps pixels from 0..1 to -1..1.
func centred(x *Node) *Node { return AddScalar(MulScalar(x, 2), -1) }

// dense applies a weight of shape [out, in], and a bias if there is one, to the last axis.
func (s Scope) dense(x, weight, bias *Node, act ...activation.Type) *Node {
	if s.OwnGradients && bias != nil {
		x = Add(s.dense(x, weight, nil), ExpandLeftToRank(bias, x.Rank()))
		for _, a := range act {
			x = activation.Apply(a, x)
		}
		return x
	}
	return s.mixed(func(v ...*Node) *Node {
		return nn.Dense(v[0], v[1], v[2], compute.DenseLayoutOutputsInput, act...)
	}, x, weight, bias)
}

func (s Scope) linear(x *Node, out int, act ...activation.Type) *Node {
	in := dim(x, -1)
	return s.dense(x, s.param("weight", fanInUniform(in), out, in), s.param("bias", constant(0), out), act...)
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

// batchNorm normalises axis 1 of [batch, channels, height, width], as PyTorch's BatchNorm2d does.
func (s Scope) batchNorm(x *Node) *Node {
	const epsilon = 1e-5
	b, c, h, w := dims4(x)
	perChannel := func(v *Node) *Node { return Reshape(v, 1, c, 1, 1) }
	gamma, beta := s.param("weight", constant(1), c), s.param("bias", constant(0), c)
	mean, variance := s.statistic("running_mean", 0, c), s.statistic("running_var", 1, c)
	if s.Update == nil {
		scale := Mul(gamma, Rsqrt(AddScalar(variance, epsilon)))
		return Add(Mul(x, perChannel(scale)), perChannel(Sub(beta, Mul(mean, scale))))
	}
	n := float64(b * h * w)
	// One axis at a time: the CPU backend vectorises a leading or a trailing sum, not both at once.
	average := func(v *Node) *Node { return DivScalar(ReduceSum(ReduceSum(Reshape(v, b, c, h*w), 2), 0), n) }
	batchMean := average(x)
	x = Sub(x, perChannel(batchMean))
	batchVariance := average(Square(x))
	s.Update(s.prefix+"running_mean", batchMean)
	s.Update(s.prefix+"running_var", MulScalar(batchVariance, n/max(1, n-1)))
	return Add(Mul(x, perChannel(Mul(gamma, Rsqrt(AddScalar(batchVariance, epsilon))))), perChannel(beta))
}

func (s Scope) layerNorm(x *Node, epsilon float64) *Node {
	c := dim(x, -1)
	gamma, beta := s.param("weight", constant(1), c), s.param("bias", constant(0), c)
	if s.OwnGradients {
		x = nn.LayerNorm(x, []int{x.Rank() - 1}, epsilon, nil, nil, nil)
		return Add(Mul(x, ExpandLeftToRank(gamma, x.Rank())), ExpandLeftToRank(beta, x.Rank()))
	}
	return nn.LayerNorm(x, []int{x.Rank() - 1}, epsilon, gamma, beta, nil)
}

func (s Scope) dropout(x *Node, rate float64) *Node {
	if s.Uniform == nil {
		return x
	}
	keep := ConvertDType(GreaterOrEqual(s.Uniform(s.g, x.Shape()), Scalar(s.g, x.DType(), rate)), x.DType())
	return Mul(x, MulScalar(keep, 1/(1-rate)))
}

// attention is multi-head self-attention over [batch, tokens, width].
// A bias, if given, is added to the scores: [groups, heads, tokens, tokens], repeating along the batch.
func (s Scope) attention(x *Node, heads int, bias *Node) *Node {
	b, n, c := dim(x, 0), dim(x, 1), dim(x, 2)
	qkv := Split(TransposeAllAxes(Reshape(s.In("qkv").linear(x, 3*c), b, n, 3, heads, c/heads), 2, 0, 3, 1, 4), 0, 3)
	for i := range qkv {
		qkv[i] = Reshape(qkv[i], b, heads, n, c/heads)
	}
	if bias != nil && dim(bias, 0) != b {
		bias = Reshape(BroadcastPrefix(bias, b/dim(bias, 0)), b, heads, n, n)
	}
	x = s.mixed(func(v ...*Node) *Node {
		return nn.FusedScaledDotProductAttention(v[0], v[1], v[2], compute.AttentionAxesLayoutBHSD, &nn.FusedSDPAConfig{Bias: v[3]})
	}, qkv[0], qkv[1], qkv[2], bias)
	return s.In("proj").linear(Reshape(TransposeAllAxes(x, 0, 2, 1, 3), b, n, c), c)
}
