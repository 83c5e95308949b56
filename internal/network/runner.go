package network

import (
	"slices"
	"sync"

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
	spec               Spec
	param              func(*Graph, Param) *Node
	gpu                bool
	predict, gradients *model.Exec
	predictOne         *model.Exec // for a sample by itself, as scans and the service bring them
	batch              int
	batches            [2]sync.Pool // of Batch: one sample, and batch samples
	ones               sync.Pool    // of Batch for predictOne, as a tensor stays with the backend that it first met

	layout sync.Once // names the outputs when the first graph is built
	aux    []string
	gate   bool
	stages []Map
}

// NewRunner prepares a trained network. Its weights are constants, which the backend folds and packs.
func NewRunner(e engine.Engine, spec Spec, w Weights) (*Runner, error) {
	if err := spec.Verify(w); err != nil {
		return nil, err
	}
	r, err := Bind(e, spec, model.NewStore(), func(g *Graph, p Param) *Node { return ConstDonatedTensor(g, w[p.Name].ToEngine()) })
	if err != nil {
		return nil, err
	}
	core, err := e.OneCore()
	if err != nil {
		return nil, err
	}
	r.predictOne, err = model.NewExec(core, model.NewStore(), r.predictGraph)
	return r, err
}

// Bind prepares a network whose weights come from param, which may return variables of the store.
func Bind(e engine.Engine, spec Spec, store *model.Store, param func(*Graph, Param) *Node) (*Runner, error) {
	r := &Runner{spec: spec, param: param, gpu: e.GPU, batch: Archs[spec.Arch].Batch}
	if e.GPU {
		r.batch = 32
	}
	return r, engine.Guard(func() {
		r.predict = model.MustNewExec(e.Backend, store, r.predictGraph)
		r.gradients = model.MustNewExec(e.Backend, store, r.gradientsGraph)
	})
}

// Close frees the compiled graphs.
func (r *Runner) Close() {
	r.predict.Finalize()
	r.gradients.Finalize()
	if r.predictOne != nil {
		r.predictOne.Finalize()
	}
}

func (r *Runner) forward(in Input, gradients bool) Output {
	out := r.spec.Forward(&Binding{Param: r.param, OwnGradients: gradients && !r.gpu}, in)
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
		importance := ReduceAndKeep(stage.Grid(nodes[i]), ReduceMean, 2, 3)
		nodes[i] = relu(ReduceSum(Mul(stage.Grid(stage.Node), importance), 1))
	}
	return nodes
}

// run calls a graph on the samples in batches of two sizes only, so that it is compiled at most twice.
// each gets the outputs for the sample of an index, and its row in them.
func (r *Runner) run(exec *model.Exec, samples []*Sample, perSample [][]float32, each func(index, row int, outputs []Tensor)) error {
	return engine.Guard(func() {
		for start := 0; start < len(samples); {
			size, pool := r.batch, &r.batches[1]
			if 2*(len(samples)-start) < size || size == 1 {
				size, pool = 1, &r.batches[0]
			}
			if exec == r.predictOne {
				pool = &r.ones
			}
			batch, ok := pool.Get().(*Batch)
			if !ok {
				batch = new(r.spec.NewBatch(size))
			}
			end := min(start+size, len(samples))
			batch.Fill(samples[start:end])
			args := batch.Args()
			if perSample != nil {
				extra := NewTensor(size, r.spec.Classes)
				copy(extra.Data, slices.Concat(perSample[start:end]...))
				args = append(args, extra.ToEngine())
			}
			var outputs []Tensor
			for _, t := range exec.MustCall(args...) {
				outputs = append(outputs, FromEngine(t))
				t.MustFinalizeAll()
			}
			pool.Put(batch)
			for i := start; i < end; i++ {
				each(i, i-start, outputs)
			}
			start = end
		}
	})
}

// Predict runs the network on samples.
func (r *Runner) Predict(samples []*Sample) ([]Prediction, error) {
	predictions, exec := make([]Prediction, len(samples)), r.predict
	if len(samples) == 1 && r.predictOne != nil {
		exec = r.predictOne
	}
	return predictions, r.run(exec, samples, nil, func(i, row int, outputs []Tensor) {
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
