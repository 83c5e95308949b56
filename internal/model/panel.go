package model

import (
	"errors"
	"math"
	"slices"

	"github.com/malkin-project/malkin/internal/engine"
	"github.com/malkin-project/malkin/internal/network"
	"github.com/malkin-project/malkin/internal/view"
)

// Evidence is what an ensemble's networks make of one sample, before any vote.
type Evidence struct {
	Members       []network.Prediction
	Probabilities [][]float64 // by member
	Embedding     []float32
}

// forget takes a class out of each member's probabilities.
func (e Evidence) forget(class int) {
	for member, prediction := range e.Members {
		logits := slices.Clone(prediction.Logits)
		logits[class] = float32(math.Inf(-1))
		e.Probabilities[member] = Softmax(logits)
	}
}

// Panel is an ensemble whose networks are ready to run. It is safe for concurrent use.
type Panel struct {
	*Ensemble
	Runners []*network.Runner
	// onOneCore is set for a caller that keeps the other cores busy itself.
	onOneCore bool
}

// Open prepares an ensemble's networks.
func (e *Ensemble) Open(on engine.Engine) (*Panel, error) {
	p := &Panel{Ensemble: e}
	for _, m := range e.Members {
		r, err := network.NewRunner(on, m.Spec, m.Weights)
		if err == nil {
			err = network.Trust(on, m.Spec, m.Weights)
		}
		if err != nil {
			return nil, err
		}
		p.Runners = append(p.Runners, r)
	}
	return p, nil
}

// Close frees the compiled networks.
func (p *Panel) Close() {
	for _, r := range p.Runners {
		r.Close()
	}
}

// coreBatch is the largest [network.Runner.CoreBatch] of the members.
func (p *Panel) coreBatch() (size int) {
	for _, r := range p.Runners {
		size = max(size, r.CoreBatch())
	}
	return size
}

// Predict runs every member on the samples. The evidence has no embeddings.
func (p *Panel) Predict(samples []*network.Sample) ([]Evidence, error) {
	all := make([]Evidence, len(samples))
	for _, r := range p.Runners {
		predict := r.Predict
		if p.onOneCore {
			predict = r.PredictOnCore
		}
		predictions, err := predict(samples)
		if err != nil {
			return nil, err
		}
		for i, prediction := range predictions {
			all[i].Members = append(all[i].Members, prediction)
			all[i].Probabilities = append(all[i].Probabilities, Softmax(prediction.Logits))
		}
	}
	return all, nil
}

// Sensitivities differentiates the vote's log odds for each sample's class, member by member: [member][sample].
func (p *Panel) Sensitivities(samples []*network.Sample, classes []int) ([][]network.Sensitivity, error) {
	all, err := p.Predict(samples)
	if err != nil {
		return nil, err
	}
	directions := make([][][]float32, len(p.Runners))
	for i, evidence := range all {
		var logits [][]float32
		for _, member := range evidence.Members {
			logits = append(logits, member.Logits)
		}
		for member, slopes := range p.Slopes(logits, classes[i]) {
			directions[member] = append(directions[member], slopes)
		}
	}
	sensitivities := make([][]network.Sensitivity, len(p.Runners))
	for member, r := range p.Runners {
		if sensitivities[member], err = r.Sensitivities(samples, directions[member]); err != nil {
			return nil, err
		}
	}
	return sensitivities, nil
}

// ErrNeedsViews reports a sample that has only its plot, for a model that reads all three views.
var ErrNeedsViews = errors.New("the model also reads the head and pairs views, and this sample has only its plot")

// Examine runs every member on the views.
func (p *Panel) Examine(views []*view.Views) ([]Evidence, error) {
	if p.AllViews() && slices.ContainsFunc(views, func(v *view.Views) bool { return !v.Complete() }) {
		return nil, ErrNeedsViews
	}
	samples, release := network.Borrow(views)
	defer release()
	all, err := p.Predict(samples)
	for i := range all {
		for _, member := range all[i].Members {
			all[i].Embedding = append(all[i].Embedding, member.Features...)
		}
		all[i].Embedding = append(all[i].Embedding, texture(views[i], p.AllViews())...)
	}
	return all, err
}
