package train

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	. "github.com/gomlx/gomlx/core/graph"

	"github.com/malkin-project/malkin/internal/engine"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/network"
)

// probe fine-tunes without the old data. The features stay as they are, so
// the old model's prototypes remain true samples of the old classes: each
// classifier learns the new labels while it is distilled from the old model on them.
func (r *run) probe(ctx context.Context, m *model.Model) error {
	old := r.From.Full
	evidence, err := r.examine(ctx, old, r.training, "reading features")
	if err != nil {
		return err
	}
	prototypes := old.Calibration.PrototypesByClass()
	for i, member := range m.Full.Members {
		p := prober{run: r, old: old.Members[i], labelled: make([][][]float32, len(r.classes)), remembered: make([][][]float32, len(r.classes))}
		for j, sample := range r.training {
			p.labelled[r.labels[sample]] = append(p.labelled[r.labels[sample]], evidence[j].Members[i].Features)
		}
		for class, rows := range prototypes {
			for _, row := range rows {
				p.remembered[class] = append(p.remembered[class], old.SplitFeatures(row)[i])
			}
		}
		if panicked := engine.Guard(func() { err = p.fit(ctx, member) }); err != nil || panicked != nil {
			return errors.Join(err, panicked)
		}
	}
	if err := r.calibrate(ctx, m.Full, old.Weights(), prototypes); err != nil {
		return err
	}
	// The new samples cannot speak for the old classes, whose calibration the distillation has kept true.
	now, was := &m.Full.Calibration, old.Calibration
	now.Temperature, now.Samples = was.Temperature, now.Samples+was.Samples
	if r.MinConfidence == 0 {
		now.MinConfidence = was.MinConfidence
	}
	for class := range was.Classes {
		if was.Classes[class].Prototypes > 0 {
			now.Classes[class].Limits = was.Classes[class].Limits
		}
	}
	return nil
}

type prober struct {
	*run
	old *model.Member
	// Features by class: of the new samples, and of the old model's prototypes.
	labelled, remembered [][][]float32
}

func (p *prober) fit(ctx context.Context, member *model.Member) error {
	// A few prototypes stand for many samples, so a new label counts for less than one of them.
	const batch, steps, labelWeight = 128, 1500, 0.25
	name := network.Archs[member.Spec.Arch].Classifier
	s := Settings{Rate: 0.01, Schedule: "cosine", Distil: 1, Temperature: 1}
	// What is learnt is a change to the classifier, scaled by class. The prototypes span only a part of
	// feature space, so a free hand with an old class would keep its answers on them and spoil the rest.
	freedom := make([]float32, len(p.classes))
	var present, remembered []int // a taught class may have neither samples nor prototypes
	for class := range freedom {
		switch {
		case len(p.remembered[class]) > 0:
			remembered = append(remembered, class)
			if len(p.labelled[class]) > 0 {
				freedom[class] = 0.05
			}
		case len(p.labelled[class]) > 0:
			freedom[class] = 1
		default:
			continue
		}
		present = append(present, class)
	}
	l := learner{engine: p.engine, settings: s, forward: func(b *network.Binding, params []*Node) (network.Output, []*Node) {
		before := member.Spec.Classify(&network.Binding{Param: func(g *Graph, p network.Param) *Node { return ConstTensor(g, member.Weights[p.Name].ToEngine()) }}, params[0])
		change := Mul(member.Spec.Classify(b, params[0]), Const(before.Graph(), [][]float32{freedom}))
		return network.Output{Logits: Add(before, change)}, params[1:]
	}}
	start := network.Weights{}
	for part, t := range member.Weights.Under(name) {
		start[name+"."+part] = network.NewTensor(t.Dims...)
	}
	l.restore(stateOf(start))
	defer l.close()
	rng := rand.New(rand.NewPCG(uint64(p.Seed), 0))
	for step := 0; step < steps && ctx.Err() == nil; step++ {
		x := lesson{targets: network.NewTensor(batch, len(p.classes)), teacher: network.NewTensor(batch, len(p.classes)), last: true}
		rows := make([][]float32, batch)
		for i := range rows {
			class := present[rng.IntN(len(present))]
			if own := p.labelled[class]; len(own) > 0 && (len(p.remembered[class]) == 0 || rng.IntN(2) == 0) {
				rows[i], x.targets.Row(i)[class] = own[rng.IntN(len(own))], labelWeight/batch
				continue
			}
			rows[i] = between(p.remembered[class], p.remembered[[]int{class, remembered[rng.IntN(len(remembered))]}[rng.IntN(2)]], rng)
			for k, soft := range classify(p.old, rows[i]) {
				x.teacher.Row(i)[k] = float32(soft / batch)
			}
		}
		x.inputs = network.Batch{network.Rows(rows).ToEngine()}
		l.learn(x, s.rateAt(float64(step)/steps))
	}
	for name, t := range l.copyWeights() {
		for i, old := range member.Weights[name].Data {
			t.Data[i] = old + freedom[i/len(t.Row(0))]*t.Data[i]
		}
		member.Weights[name] = t
	}
	return ctx.Err()
}

// between returns a random point on the line from one of a class's prototypes through one of another's, up to halfway.
// What lies between the old classes must stay theirs too.
func between(rows, others [][]float32, rng *rand.Rand) []float32 {
	point, toward, share := slices.Clone(rows[rng.IntN(len(rows))]), others[rng.IntN(len(others))], rng.Float32()*0.8-0.3
	for i := range point {
		point[i] += share * (toward[i] - point[i])
	}
	return point
}
