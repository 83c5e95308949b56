package network

import (
	"slices"
	"sync"

	"github.com/gomlx/compute"
	. "github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/ml/model"

	"github.com/malkin-project/malkin/internal/engine"
)

// Prediction is a network's output for one sample.
type Prediction struct {
	Logits, Features []float32
	Gate             []float32 // in the hybrid only
	Aux              []AuxLogits
}

// AuxLogits is an auxiliary head's output for one sample.
type AuxLogits struct {
	Name   string
	Logits []float32
}

// Sensitivity is how a weighted sum of one sample's logits depends on the sample.
type Sensitivity struct {
	Plot, Pairs []float32 // gradients; Pairs is nil for a network that does not read it
	Maps        []Map
}

// Map is the Grad-CAM of one stage, at the stage's own resolution and before any scaling.
type Map struct {
	Backbone string
	Stage    int // from 1
	Side     int
	Heat     []float32
}

// Runner executes a network outside training mode. It is safe for concurrent use.
type Runner struct {
	spec    Spec
	binding Binding
	// Each has a program for one sample and one for a batch, which is compiled when first called.
	predict, gradients [2]*program
	// onCore is predict for [Runner.CoreBatch] samples.
	onCore *program

	layout sync.Once // names the outputs when the first graph is built
	aux    []string
	gate   bool
	stages []Map
}

// A program is a graph for one batch size, and spare inputs for it: a tensor stays with the backend that it first met.
type program struct {
	*model.Exec
	size   int
	inputs sync.Pool
}

// NewRunner prepares a trained network.
func NewRunner(e engine.Engine, spec Spec, w Weights) (*Runner, error) {
	if err := spec.Verify(w); err != nil {
		return nil, err
	}
	store := model.NewStore()
	if e.GPU { // XLA would be handed every constant as text
		for name, t := range w {
			store.VariableWithValue("/"+name, t.ToEngine())
		}
		return Bind(e, spec, store, func(g *Graph, p Param) *Node { return store.GetVariable("/" + p.Name).NodeValue(g) })
	}
	// Scans and the service bring a sample to each core.
	alone, err := engine.OneCore()
	if err != nil {
		return nil, err
	}
	constants := Binding{Constant: true, Param: func(g *Graph, p Param) *Node { return ConstDonatedTensor(g, w[p.Name].ToEngine()) }}
	return newRunner(e, alone, spec, store, constants)
}

// Bind prepares a network whose weights come from param, which may return variables of the store.
func Bind(e engine.Engine, spec Spec, store *model.Store, param func(*Graph, Param) *Node) (*Runner, error) {
	return newRunner(e, e.Backend, spec, store, Binding{Param: param, GPU: e.GPU})
}

func newRunner(e engine.Engine, alone compute.Backend, spec Spec, store *model.Store, b Binding) (*Runner, error) {
	r := &Runner{spec: spec, binding: b}
	batch, coreBatch := Archs[spec.Arch].Batch, Archs[spec.Arch].CoreBatch
	if e.GPU {
		batch, coreBatch = 32, 1
	}
	return r, engine.Guard(func() {
		r.onCore = &program{Exec: model.MustNewExec(alone, store, r.predictGraph), size: coreBatch}
		r.predict[0] = &program{Exec: model.MustNewExec(alone, store, r.predictGraph), size: 1}
		r.predict[1] = &program{Exec: model.MustNewExec(e.Backend, store, r.predictGraph), size: batch}
		for i, size := range []int{1, batch} {
			r.gradients[i] = &program{Exec: model.MustNewExec(e.Backend, store, r.gradientsGraph), size: size}
		}
	})
}

// CoreBatch is the best number of samples to give [Runner.PredictOnCore] at once.
func (r *Runner) CoreBatch() int { return r.onCore.size }

// Close frees the compiled graphs.
func (r *Runner) Close() {
	r.onCore.Finalize()
	for i := range r.predict {
		r.predict[i].Finalize()
		r.gradients[i].Finalize()
	}
}

func (r *Runner) forward(in Input, gradients bool) Output {
	b := r.binding
	b.Gradients = gradients
	out := r.spec.Forward(&b, in)
	r.layout.Do(func() {
		r.gate = out.Gate != nil
		for _, aux := range out.Aux {
			r.aux = append(r.aux, aux.Name)
		}
		seen := map[string]int{}
		for _, stage := range out.Stages {
			seen[stage.Backbone]++
			r.stages = append(r.stages, Map{Backbone: stage.Backbone, Stage: seen[stage.Backbone]})
		}
	})
	return out
}

func (r *Runner) predictGraph(_ *model.Scope, params []*Node) []*Node {
	in, _ := r.spec.Input(params)
	out := r.forward(in, false)
	nodes := []*Node{out.Logits, out.Features}
	for _, aux := range out.Aux {
		nodes = append(nodes, aux.Logits)
	}
	if out.Gate != nil {
		nodes = append(nodes, out.Gate)
	}
	return nodes
}

func (r *Runner) gradientsGraph(_ *model.Scope, params []*Node) []*Node {
	in, more := r.spec.Input(params)
	out := r.forward(in, true)
	var targets []*Node
	for _, stage := range out.Stages {
		targets = append(targets, stage.Node)
	}
	targets = append(targets, in.Plot)
	if in.Pairs != nil {
		targets = append(targets, in.Pairs)
	}
	nodes := Gradient(ReduceAllSum(Mul(out.Logits, more[0])), targets...)
	for i, stage := range out.Stages {
		importance := ReduceAndKeep(stage.Grid(nodes[i]), ReduceMean, 1, 2)
		nodes[i] = relu(ReduceSum(Mul(stage.Grid(stage.Node), importance), 3))
	}
	return nodes
}

// run calls the first program on a lone sample, and the second on batches of any more.
// each gets the outputs for the sample of an index, and its row in them.
func (r *Runner) run(programs [2]*program, samples []*Sample, perSample [][]float32, each func(index, row int, outputs []Tensor)) error {
	p := programs[0]
	if len(samples) > 1 {
		p = programs[1]
	}
	return engine.Guard(func() {
		for start := 0; start < len(samples); start += p.size {
			batch, ok := p.inputs.Get().(*Batch)
			if !ok {
				batch = new(r.spec.NewBatch(p.size))
			}
			end := min(start+p.size, len(samples))
			batch.Fill(samples[start:end])
			args := batch.Args()
			if perSample != nil {
				extra := NewTensor(p.size, r.spec.Classes)
				copy(extra.Data, slices.Concat(perSample[start:end]...))
				args = append(args, extra.ToEngine())
			}
			var outputs []Tensor
			for _, t := range p.MustCall(args...) {
				outputs = append(outputs, FromEngine(t))
				t.MustFinalizeAll()
			}
			p.inputs.Put(batch)
			for i := start; i < end; i++ {
				each(i, i-start, outputs)
			}
		}
	})
}

// Predict runs the network on samples. Several share all the cores.
func (r *Runner) Predict(samples []*Sample) ([]Prediction, error) {
	return r.predictWith(r.predict, samples)
}

// PredictOnCore is [Runner.Predict] for a caller that keeps the other cores busy itself.
func (r *Runner) PredictOnCore(samples []*Sample) (all []Prediction, err error) {
	for len(samples) > 0 {
		n := r.CoreBatch()
		if len(samples) < n {
			n = 1
		}
		predictions, err := r.predictWith([2]*program{r.predict[0], r.onCore}, samples[:n])
		if err != nil {
			return nil, err
		}
		all = append(all, predictions...)
		samples = samples[n:]
	}
	return all, nil
}

func (r *Runner) predictWith(programs [2]*program, samples []*Sample) ([]Prediction, error) {
	predictions := make([]Prediction, len(samples))
	return predictions, r.run(programs, samples, nil, func(i, row int, outputs []Tensor) {
		p := Prediction{Logits: outputs[0].Row(row), Features: outputs[1].Row(row)}
		for j, name := range r.aux {
			p.Aux = append(p.Aux, AuxLogits{name, outputs[2+j].Row(row)})
		}
		if r.gate {
			p.Gate = outputs[len(outputs)-1].Row(row)
		}
		predictions[i] = p
	})
}

// Sensitivities differentiates, for each sample, its logits weighted by its row of directions.
func (r *Runner) Sensitivities(samples []*Sample, directions [][]float32) ([]Sensitivity, error) {
	all := make([]Sensitivity, len(samples))
	return all, r.run(r.gradients, samples, directions, func(i, row int, outputs []Tensor) {
		s := Sensitivity{Maps: slices.Clone(r.stages), Plot: outputs[len(r.stages)].Row(row)}
		for j := range s.Maps {
			s.Maps[j].Side, s.Maps[j].Heat = outputs[j].Dims[1], outputs[j].Row(row)
		}
		if r.spec.AllViews {
			s.Pairs = outputs[len(r.stages)+1].Row(row)
		}
		all[i] = s
	})
}
