package train

import (
	"cmp"
	"context"
	"maps"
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
	trained := r.truth(r.training)
	for class := range r.From.Classes {
		if !slices.Contains(trained, class) {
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
	for _, member := range old.Full.Members {
		wider, err := widen(*member, len(r.classes), r.Seed)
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

// widen returns the member with fresh rows in its classifiers for the new classes.
func widen(member model.Member, classes int, seed int64) (*model.Member, error) {
	member.Spec.Classes = classes
	params, err := member.Spec.Params()
	member.Weights = maps.Clone(member.Weights)
	for _, p := range params {
		if old := member.Weights[p.Name]; !slices.Equal(old.Dims, p.Dims) {
			member.Weights[p.Name] = p.Initial(seed)
			copy(member.Weights[p.Name].Data, old.Data)
		}
	}
	return &member, err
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
	evidence, err := r.examine(ctx, r.From.Full, samples, "scoring the old model")
	if err != nil {
		return nil, err
	}
	for judge, i := r.From.Full.Judge(), 0; i < len(evidence); i++ {
		then = append(then, judge(evidence[i]).Best)
	}
	was := metrics.NewConfusion(len(r.classes), r.truth(samples), then).Classes()
	for class, is := range metrics.NewConfusion(len(r.classes), r.truth(samples), now).Classes() {
		if is.Support > 0 {
			changes = append(changes, Change{r.classes[class].Name, "F1", is.Support, was[class].F1, is.F1})
		} else if class < len(r.From.Classes) && !r.replays() {
			rows := r.From.Full.Calibration.PrototypesOf(class)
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
