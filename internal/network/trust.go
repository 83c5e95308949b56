package network

import (
	"fmt"
	"maps"
	"math"
	"slices"

	. "github.com/gomlx/gomlx/core/graph"

	"github.com/malkin-project/malkin/internal/engine"
	"github.com/malkin-project/malkin/internal/view"
)

// Step is the loss of one training step and its gradients, without dropout.
type Step struct {
	Loss      float64
	Gradients Weights
}

// Step works out one training step, and changes nothing.
func (o Objective) Step(e engine.Engine, spec Spec, w Weights, samples []*Sample, targets, teacher Tensor) (step Step, err error) {
	err = engine.Guard(func() {
		all := slices.Sorted(maps.Keys(w))
		var names []string
		exec := MustNewExec(e.Backend, func(params []*Node) []*Node {
			in, more := spec.Input(params)
			var weights []*Node
			out := spec.Forward(&Binding{Gradients: true, GPU: e.GPU, Update: func(string, *Node) {}, Param: func(_ *Graph, p Param) *Node {
				node := more[2+slices.Index(all, p.Name)]
				if !p.Statistic {
					names, weights = append(names, p.Name), append(weights, node)
				}
				return node
			}}, in)
			loss := o.Loss(out, more[0], more[1])
			return append(Gradient(loss, weights...), loss)
		})
		defer exec.Finalize()
		batch := spec.NewBatch(len(samples))
		batch.Fill(samples)
		args := batch.Args(targets.ToEngine(), teacher.ToEngine())
		for _, name := range all {
			args = append(args, w[name].ToEngine())
		}
		outputs := exec.MustCall(args...)
		step = Step{Loss: float64(FromEngine(outputs[len(names)]).Data[0]), Gradients: Weights{}}
		for i, name := range names {
			step.Gradients[name] = FromEngine(outputs[i])
		}
	})
	return step, err
}

// Agrees reports how far two workings of one step differ, if that is more than rounding explains.
func (s Step) Agrees(other Step) error {
	const tolerance = 0.02
	var gap, size float64
	for name, t := range s.Gradients {
		for i, v := range t.Data {
			d := float64(v - other.Gradients[name].Data[i])
			gap, size = gap+d*d, size+float64(v)*float64(v)
		}
	}
	if math.Abs(s.Loss-other.Loss) <= tolerance*math.Abs(s.Loss) && gap <= tolerance*tolerance*size {
		return nil
	}
	return fmt.Errorf("the loss is %.4g against %.4g, and the gradients differ by %.1f%%", other.Loss, s.Loss, 100*math.Sqrt(gap/size))
}

// Trust checks a GPU against the CPU on one training step, since a backend can be wrong and report no error.
func Trust(e engine.Engine, spec Spec, w Weights) error {
	if !e.GPU {
		return nil
	}
	cpu, err := engine.Open(engine.CPU)
	if err != nil {
		return err
	}
	samples, targets := make([]*Sample, 2), NewTensor(2, spec.Classes)
	for i := range samples {
		noise := make([]byte, view.PlotSize)
		for j := range noise {
			noise[j] = byte(view.Mix(uint64(i<<20 + j)))
		}
		samples[i] = NewSample(&view.Views{Plot: noise, Head: noise[:view.HeadSize], Pairs: noise[:view.PairsSize]})
		targets.Row(i)[i] = 0.5
	}
	var steps [2]Step
	for i, on := range []engine.Engine{cpu, e} {
		if steps[i], err = (Objective{Aux: 1}).Step(on, spec, w, samples, targets, targets); err != nil {
			return err
		}
	}
	if err := steps[0].Agrees(steps[1]); err != nil {
		return fmt.Errorf("the GPU disagrees with the CPU on the %s network: %w; use --device cpu", spec.Arch, err)
	}
	return nil
}
