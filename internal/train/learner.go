package train

import (
	"slices"
	"strings"

	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	. "github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	ml "github.com/gomlx/gomlx/ml/model"
	"github.com/gomlx/gomlx/ml/train/optimizer"

	"github.com/malkin-project/malkin/internal/engine"
	"github.com/malkin-project/malkin/internal/network"
)

// Scopes of the learner's variables; the optimiser has its own.
const (
	weightScope = "/weights/"
	sumScope    = "/sums/"
)

// A forward builds a network from a graph's parameters, and returns those that are left: the targets and the teacher's.
type forward func(*network.Binding, []*Node) (network.Output, []*Node)

func wholeNetwork(spec network.Spec) forward {
	return func(b *network.Binding, params []*Node) (network.Output, []*Node) {
		in, more := spec.Input(params)
		return spec.Forward(b, in), more
	}
}

// A learner holds weights and the optimiser's state, and takes steps. Its methods panic as GoMLX does.
type learner struct {
	engine   engine.Engine
	settings Settings
	forward  forward
	frozen   func(name string) bool
	// accumulates is set when a step is made of several calls.
	accumulates bool

	store    *ml.Store
	execs    [2]*ml.Exec // that only adds to the sums, and that also takes the step
	observer *ml.Exec
}

// restore creates the variables: weights or, from a checkpoint, the whole state.
func (l *learner) restore(state network.Weights) {
	l.store = ml.NewStore()
	for _, path := range sortedKeys(state) {
		t := state[path]
		if len(t.Data) == 1 { // one of the optimiser's scalars
			t.Dims = nil
		}
		l.store.VariableWithValue(path, t.ToEngine()).SetTrainable(false)
	}
	for i := range l.execs {
		l.execs[i] = ml.MustNewExec(l.engine.Backend, l.store, func(scope *ml.Scope, params []*Node) []*Node {
			return l.graph(scope, params, i == 1)
		})
	}
	l.observer = ml.MustNewExec(l.engine.Backend, l.store, func(_ *ml.Scope, params []*Node) []*Node {
		share := params[len(params)-1]
		l.forward(&network.Binding{Param: l.param, Update: l.blend(share), GPU: l.engine.GPU}, params)
		return []*Node{share}
	})
}

// stateOf returns the state of a learner that starts from these weights.
func stateOf(w network.Weights) network.Weights {
	state := network.Weights{}
	for name, t := range w {
		state[weightScope+name] = t
	}
	return state
}

// peek returns the variables whose paths start with prefix, named without it. They are not copies, so the next step spoils them.
func (l *learner) peek(prefix string) network.Weights {
	w := network.Weights{}
	for v := range l.store.IterVariables() {
		name, wanted := strings.CutPrefix(v.Path(), prefix)
		// Between steps the sums are zero, and the random state is set afresh for each epoch.
		if !wanted || v.DType() != dtypes.Float32 || strings.HasPrefix(v.Path(), sumScope) {
			continue
		}
		tensors.MustConstFlatData(v.MustValue(), func(values []float32) {
			w[name] = network.Tensor{Dims: v.Shape().Dimensions, Data: values}
		})
	}
	return w
}

// copyWeights returns the weights as they stand.
func (l *learner) copyWeights() network.Weights {
	w := l.peek(weightScope)
	for name, t := range w {
		w[name] = network.Tensor{Dims: slices.Clone(t.Dims), Data: slices.Clone(t.Data)}
	}
	return w
}

func (l *learner) close() {
	for _, exec := range l.execs {
		exec.Finalize()
	}
	l.observer.Finalize()
	l.store.Finalize()
}

func (l *learner) param(g *Graph, p network.Param) *Node {
	return l.store.GetVariable(weightScope + p.Name).NodeValue(g)
}

// momentum is PyTorch's share of a batch in a running statistic.
const momentum = 0.1

// blend returns an update that moves running statistics a share of the way to the batch's.
func (l *learner) blend(share *Node) func(string, *Node) {
	return func(name string, batch *Node) {
		v := l.store.GetVariable(weightScope + name)
		v.SetNodeValue(Add(Mul(v.NodeValue(share), OneMinus(share)), Mul(batch, share)))
	}
}

// observe takes a batch into the running statistics, at some share, and learns nothing.
func (l *learner) observe(inputs network.Batch, share float64) {
	l.observer.MustCall(inputs.Args(float32(share))...)
}

func (l *learner) graph(scope *ml.Scope, params []*Node, takeStep bool) []*Node {
	var learnt []*ml.Variable
	var nodes []*Node
	out, more := l.forward(&network.Binding{
		Param: func(g *Graph, p network.Param) *Node {
			if !p.Statistic && (l.frozen == nil || !l.frozen(p.Name)) {
				learnt, nodes = append(learnt, l.store.GetVariable(weightScope+p.Name).SetTrainable(true)), append(nodes, l.param(g, p))
			}
			return l.param(g, p)
		},
		Update:    l.blend(Scalar(params[0].Graph(), dtypes.Float32, momentum)),
		Uniform:   func(g *Graph, shape shapes.Shape) *Node { return scope.RandomUniform(g, shape) },
		Gradients: true,
		GPU:       l.engine.GPU,
		Half:      l.engine.GPU && l.settings.Half,
	}, params)
	s := l.settings
	loss := network.Objective{Aux: s.Aux, Distil: s.Distil, Temperature: s.Temperature}.Loss(out, more[0], more[1])
	gradients := Gradient(loss, nodes...)
	for i := 0; i < len(learnt) && l.accumulates; i++ {
		path := sumScope + learnt[i].Name()
		if l.store.GetVariable(path) == nil {
			l.store.VariableWithValue(path, tensors.FromShape(learnt[i].Shape())).SetTrainable(false)
		}
		sum := l.store.GetVariable(path)
		gradients[i] = Add(gradients[i], sum.NodeValue(loss))
		if sum.SetNodeValue(gradients[i]); takeStep {
			sum.SetNodeValue(ZerosLike(gradients[i]))
		}
	}
	if takeStep {
		l.update(scope, learnt, gradients, more[2])
	}
	return []*Node{loss, out.Logits}
}

func (l *learner) update(scope *ml.Scope, learnt []*ml.Variable, gradients []*Node, rate *Node) {
	if limit := l.settings.Clip; limit > 0 {
		squares := ScalarZero(rate.Graph(), dtypes.Float32)
		for _, g := range gradients {
			squares = Add(squares, ReduceAllSum(Square(g)))
		}
		scale := MinScalar(MulScalar(Reciprocal(AddScalar(Sqrt(squares), 1e-6)), limit), 1)
		for i := range gradients {
			gradients[i] = Mul(gradients[i], scale)
		}
	}
	byVariable := map[*ml.Variable]*Node{}
	for i, v := range learnt {
		byVariable[v] = gradients[i]
	}
	var ordered []*Node // as the optimiser will meet the variables
	for v := range scope.IterVariables() {
		if g, ok := byVariable[v]; ok {
			ordered = append(ordered, g)
		}
	}
	config := optimizer.Adam()
	if l.settings.Optimiser == "rmsprop" {
		config = optimizer.RMSProp()
	}
	optimizer.LearningRateVar(scope, dtypes.Float32, 0).SetNodeValue(rate)
	config.Epsilon(1e-8).WeightDecay(l.settings.WeightDecay).Done().(interface {
		UpdateGraphWithGradients(*ml.Scope, []*Node, dtypes.DType)
	}).UpdateGraphWithGradients(scope, ordered, dtypes.Float32)
}

// A lesson is the input of one call: a batch, or a part of one.
type lesson struct {
	inputs           network.Batch
	targets, teacher network.Tensor
	// last is set for the part that completes a batch.
	last bool
}

// learn returns the lesson's share of its batch's loss, and its logits.
func (l *learner) learn(x lesson, rate float64) (loss float64, logits network.Tensor) {
	exec := l.execs[0]
	if x.last {
		exec = l.execs[1]
	}
	outputs := exec.MustCall(x.inputs.Args(x.targets.ToEngine(), x.teacher.ToEngine(), float32(rate))...)
	return float64(network.FromEngine(outputs[0]).Data[0]), network.FromEngine(outputs[1])
}
