package network

import (
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"

	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	. "github.com/gomlx/gomlx/core/graph"
)

// Param describes one tensor that a network needs.
type Param struct {
	Name string
	Dims []int
	// Statistic marks a running statistic, which training updates without a gradient.
	Statistic bool
	init      initializer
}

// Initial returns the parameter's starting value, which depends on the seed and its name alone.
func (p Param) Initial(seed int64) Tensor {
	h := fnv.New64a()
	_, _ = h.Write([]byte(p.Name))
	rng := rand.New(rand.NewPCG(uint64(seed), h.Sum64()))
	t := NewTensor(p.Dims...)
	for i := range t.Data {
		t.Data[i] = float32(p.init(rng))
	}
	return t
}

type initializer func(*rand.Rand) float64

func constant(v float64) initializer { return func(*rand.Rand) float64 { return v } }

func normal(std float64) initializer {
	return func(r *rand.Rand) float64 { return std * r.NormFloat64() }
}

// fanInUniform is PyTorch's default for a linear layer.
func fanInUniform(fanIn int) initializer {
	bound := 1 / math.Sqrt(float64(fanIn))
	return func(r *rand.Rand) float64 { return bound * (2*r.Float64() - 1) }
}

// Binding connects a network to its weights.
type Binding struct {
	// Param returns the node that holds a parameter.
	Param func(*Graph, Param) *Node
	// Update gets the batch's value of a running statistic. Setting it puts the network in training mode.
	Update func(name string, value *Node)
	// Uniform draws the random numbers for dropout, which is off without it.
	Uniform func(*Graph, shapes.Shape) *Node
	// Gradients is set for a graph that will be differentiated.
	Gradients bool
	// Constant says that Param returns constants, in any graph that it is given.
	Constant bool
	// GPU picks, where a layer can be stated in two ways, the one that suits XLA.
	GPU bool
	// Half runs convolutions and matrix products in bfloat16.
	Half bool
}

// Scope is a binding and a position in the dotted tree of weight names.
type Scope struct {
	*Binding
	g      *Graph
	prefix string
}

// In returns the scope of a submodule.
func (s Scope) In(path ...any) Scope {
	for _, name := range path {
		s.prefix += fmt.Sprint(name, ".")
	}
	return s
}

func (s Scope) on(g *Graph) Scope {
	s.g = g
	return s
}

// once builds nodes that depend on weights alone. For constant weights it works them out
// now, since the CPU backend repeats at every call whatever comes to more than 4 MiB.
func (s Scope) once(build func(*Graph) []*Node) (nodes []*Node) {
	if !s.Constant {
		return build(s.g)
	}
	exec := MustNewExec(s.g.Backend(), build)
	defer exec.Finalize()
	for _, t := range exec.MustCall() {
		nodes = append(nodes, ConstDonatedTensor(s.g, t))
	}
	return nodes
}

func (s Scope) param(name string, init initializer, dims ...int) *Node {
	return s.Param(s.g, Param{Name: s.prefix + name, Dims: dims, init: init})
}

func (s Scope) statistic(name string, start float64, size int) *Node {
	return s.Param(s.g, Param{Name: s.prefix + name, Dims: []int{size}, Statistic: true, init: constant(start)})
}

// mixed runs op on operands of the binding's precision, and returns float32.
func (s Scope) mixed(op func(operands ...*Node) *Node, operands ...*Node) *Node {
	if !s.Half {
		return op(operands...)
	}
	for i, x := range operands {
		if x != nil {
			operands[i] = ConvertDType(x, dtypes.BFloat16)
		}
	}
	return ConvertDType(op(operands...), dtypes.Float32)
}
