package network

import (
	"math"

	"github.com/gomlx/compute"
	. "github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/ml/nn"
)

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
	return s.In("proj").linear(Reshape(TransposeAllAxes(s.attend(qkv[0], qkv[1], qkv[2], bias), 0, 2, 1, 3), b, n, c), c)
}

// attend averages the values by the softmax of the scores. The fused operation serves only inference on the CPU:
// its gradient there goes through a slow softmax, and on a GPU it gives the bias none.
func (s Scope) attend(queries, keys, values, bias *Node) *Node {
	if !s.GPU && !s.Gradients {
		return nn.FusedScaledDotProductAttention(queries, keys, values, compute.AttentionAxesLayoutBHSD, &nn.FusedSDPAConfig{Bias: bias})
	}
	product := func(equation string, a, b *Node) *Node {
		return s.mixed(func(v ...*Node) *Node { return Einsum(equation, v[0], v[1]) }, a, b)
	}
	scores := product("bhqd,bhkd->bhqk", MulScalar(queries, 1/math.Sqrt(float64(dim(queries, 3)))), keys)
	if bias != nil {
		scores = Add(scores, bias)
	}
	weights := Exp(Sub(scores, StopGradient(ReduceAndKeep(scores, ReduceMax, 3))))
	return Mul(product("bhqk,bhkd->bhqd", weights, values), Reciprocal(ReduceAndKeep(weights, ReduceSum, 3)))
}
