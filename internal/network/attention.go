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
	if bias != nil && dim(bias, 0) != b && dim(bias, 0) != 1 {
		bias = Reshape(BroadcastPrefix(bias, b/dim(bias, 0)), b, heads, n, n)
	}
	qkv := s.In("qkv").linearParts(x, c, 3)
	for i := range qkv {
		qkv[i] = Reshape(qkv[i], b, n, heads, c/heads)
	}
	return s.In("proj").linear(Reshape(s.attend(qkv[0], qkv[1], qkv[2], bias), b, n, c), c)
}

// linearParts is a linear layer with its output cut into parts of one width. Cutting up the weights spares a copy of that output.
func (s Scope) linearParts(x *Node, width, parts int) (outputs []*Node) {
	params := s.once(func(g *Graph) []*Node {
		weight, bias := s.on(g).linearParams(dim(x, -1), parts*width)
		return append(Split(weight, 0, parts), Split(bias, 0, parts)...)
	})
	weights, biases := params[:parts], params[parts:]
	for i := range parts {
		outputs = append(outputs, s.dense(x, weights[i], biases[i]))
	}
	return outputs
}

// attend averages the values by the softmax of the scores. The fused operation serves only inference on the CPU:
// its gradient there goes through a slow softmax, and on a GPU it gives the bias none.
func (s Scope) attend(queries, keys, values, bias *Node) *Node {
	if !s.GPU && !s.Gradients {
		var config nn.FusedSDPAConfig
		if bias != nil { // in this layout the backend fuses an added mask, and no bias
			config.Mask = Transpose(bias, 1, 2)
		}
		return nn.FusedScaledDotProductAttention(queries, keys, values, compute.AttentionAxesLayoutBSHD, &config)
	}
	product := func(equation string, a, b *Node) *Node {
		return s.mixed(func(v ...*Node) *Node { return Einsum(equation, v[0], v[1]) }, a, b)
	}
	queries, keys, values = Transpose(queries, 1, 2), Transpose(keys, 1, 2), Transpose(values, 1, 2)
	scores := product("bhqd,bhkd->bhqk", MulScalar(queries, 1/math.Sqrt(float64(dim(queries, 3)))), keys)
	if bias != nil {
		scores = Add(scores, bias)
	}
	weights := Exp(Sub(scores, StopGradient(ReduceAndKeep(scores, ReduceMax, 3))))
	averages := Mul(product("bhqk,bhkd->bhqd", weights, values), Reciprocal(ReduceAndKeep(weights, ReduceSum, 3)))
	return Transpose(averages, 1, 2)
}
