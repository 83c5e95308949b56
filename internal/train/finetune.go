package train

import (
	"cmp"
	"context"
	"slices"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/evaluate"
	"github.com/malkin-project/malkin/internal/metrics"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/network"
)

// replays reports whether the data holds every old class, and either most of
// what the old model was trained on or at least as much again.
func (r *run) replays() bool {
	old, here := 0, map[uint64]bool{}
	for _, parts := range r.From.Parts {
		if parts.Has(dataset.Train) {
			old++
		}
	}
	for _, sample := range r.training {
		if digest := r.set.Samples[sample].Digest; r.From.Parts[digest].Has(dataset.Train) {
			here[digest] = true
		}
	}
	trained := r.trainedClasses()
	for class, c := range r.From.Classes {
		if !trained[class] && !c.Taught {
			return false
		}
	}
	return 2*len(here) >= old || len(r.training) >= old
}

// fineTune teaches the old model's networks the data, and any new classes in it.
func (r *run) fineTune(ctx context.Context, m *model.Model) error {
	old := r.From
	m.Width, m.Card.From, m.Card.Recipe = old.Width, old.ID(), old.Card.Recipe
	if len(r.classes) == len(old.Classes) {
		m.Card.Scope = cmp.Or(r.Scope, old.Card.Scope)
	}
	m.Full = &model.Ensemble{Adaptive: old.Full.Adaptive}
	// New classes start from fresh rows, and so do taught ones that now have training samples.
	from := slices.Repeat([]int{-1}, len(r.classes))
	for class := range old.Classes {
		from[class] = class
	}
	for _, class := range r.truth(r.training) {
		if r.classes[class].Taught {
			r.classes[class].Taught = false
			from[class] = -1
		}
	}
	for _, member := range old.Full.Members {
		wider, err := member.WithClasses(from, func(p network.Param) network.Tensor { return p.Initial(r.Seed) })
		if err != nil {
			return err
		}
		m.Full.Members = append(m.Full.Members, wider)
	}
	if !r.replays() {
		r.note("the old training data was not given, so only the classifiers learn, and the old model's answers stand in for the old classes")
		return r.probe(ctx, m)
	}
	r.note("the old training data is replayed, so every layer learns")
	for _, member := range m.Full.Members {
		if err := r.trainMember(ctx, member, r.Teachers, func(s *Settings) { s.Epochs, s.Rate = max(s.Epochs/2, 1), s.Rate/2 }); err != nil {
			return err
		}
	}
	return r.calibrate(ctx, m.Full, r.Weights, nil)
}

// Change is what fine-tuning did to one class.
type Change struct {
	Class string `json:"class"`
	// Measure is "F1" on held-out samples or, for a class that has none here, "prototypes kept".
	Measure string  `json:"measure"`
	Samples int     `json:"samples"`
	Before  float64 `json:"before"`
	After   float64 `json:"after"`
}

func (r *run) changes(ctx context.Context, m *model.Model, after []evaluate.Outcome) (changes []Change, err error) {
	var samples, now, then []int
	for _, o := range after {
		samples, now = append(samples, o.Sample), append(now, o.Best)
	}
	old, err := r.From.Open(r.Device)
	if err != nil {
		return nil, err
	}
	defer old.Close()
	staged, err := evaluate.Each(ctx, r.set, samples, old.BeforeItsTest().Stages, func(done int) { r.Progress.Step("scoring the old model", done, len(samples)) })
	if err != nil {
		return nil, err
	}
	for _, stages := range staged {
		then = append(then, stages.Answer.Best)
	}
	prototypes := r.From.Full.Calibration.PrototypesByClass()
	replays := r.replays()
	was := metrics.NewConfusion(len(r.classes), r.truth(samples), then).Classes()
	for class, is := range metrics.NewConfusion(len(r.classes), r.truth(samples), now).Classes() {
		if is.Support > 0 {
			changes = append(changes, Change{r.classes[class].Name, "F1", is.Support, was[class].F1, is.F1})
		} else if class < len(prototypes) && len(prototypes[class]) > 0 && !replays {
			rows := prototypes[class]
			changes = append(changes, Change{r.classes[class].Name, "prototypes kept", len(rows), kept(r.From.Full, rows, class), kept(m.Full, rows, class)})
		}
	}
	return changes, nil
}

// kept is the share of embeddings that an ensemble's classifiers put in a class.
func kept(e *model.Ensemble, embeddings [][]float32, class int) float64 {
	n := 0
	for _, embedding := range embeddings {
		var members [][]float64
		for i, features := range e.SplitFeatures(embedding) {
			members = append(members, classify(e.Members[i], features))
		}
		if vote, _ := e.Vote(e.Weights(), members); metrics.ArgMax(vote) == class {
			n++
		}
	}
	return metrics.Ratio(n, len(embeddings))
}

// classify applies a member's last layer to features.
func classify(member *model.Member, features []float32) []float64 {
	name := network.Archs[member.Spec.Arch].Classifier
	logits := slices.Clone(member.Weights[name+".bias"].Data)
	for class := range logits {
		for i, w := range member.Weights[name+".weight"].Row(class) {
			logits[class] += w * features[i]
		}
	}
	return model.Softmax(logits)
}
