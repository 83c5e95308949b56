package network

import . "github.com/gomlx/gomlx/core/graph"

// gradients replaces those of one operation. GoMLX can replace only the gradient of an identity,
// so one after the result catches what comes in, and one before each operand gives what goes out.
type gradients struct {
	wanted   bool
	incoming *Node
}

func (s Scope) gradients() *gradients { return &gradients{wanted: s.Gradients} }

// at returns an operand whose gradient is worked out from the result's.
func (g *gradients) at(operand *Node, gradient func(incoming *Node) *Node) *Node {
	if !g.wanted {
		return operand
	}
	return IdentityWithCustomGradient(operand, func(_, _ *Node) *Node { return gradient(g.incoming) })
}

// of marks the result, made from operands that at returned. GoMLX still builds its own gradients, which are never run.
func (g *gradients) of(result *Node) *Node {
	if !g.wanted {
		return result
	}
	return IdentityWithCustomGradient(result, func(_, v *Node) *Node {
		g.incoming = v
		return v
	})
}

// instead is of, for where even building GoMLX's gradients takes too long.
// The result is cut off from its operands, and tied to them by terms that are always zero.
func (g *gradients) instead(result *Node, operands ...*Node) *Node {
	zero := ScalarZero(result.Graph(), result.DType())
	for _, operand := range operands {
		zero = Add(zero, MulScalar(Reshape(Slice(operand, AxisElem(0).Spacer())), 0))
	}
	return g.of(Add(StopGradient(result), zero))
}
