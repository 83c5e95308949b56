package train

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/evaluate"
	"github.com/malkin-project/malkin/internal/metrics"
	"github.com/malkin-project/malkin/internal/model"
)

func (r *run) examine(ctx context.Context, e *model.Ensemble, samples []int, task string) ([]model.Evidence, error) {
	panel, err := e.Open(r.engine)
	if err != nil {
		return nil, err
	}
	defer panel.Close()
	return evaluate.Each(ctx, r.set, samples, panel.Examine, func(done int) { r.Progress.Step(task, done, len(samples)) })
}

// heldOut returns the samples to calibrate on.
func (r *run) heldOut() []int {
	if len(r.validation) == 0 {
		return r.training
	}
	return r.validation
}

// maxCandidates is how many training samples of a class are looked at for its prototypes.
const maxCandidates = 3000

// calibrate settles an ensemble's vote and calibration. Embeddings, if given, are further candidates for prototypes, by class.
func (r *run) calibrate(ctx context.Context, e *model.Ensemble, weights []float64, embeddings [][][]float32) error {
	if len(r.validation) == 0 {
		r.note("no distinct samples were left to validate on, so the model is calibrated on its training samples and will name little but copies of them")
	}
	counts := make([]int, len(r.classes))
	candidates := slices.DeleteFunc(slices.Clone(r.training), func(sample int) bool {
		counts[r.labels[sample]]++
		return counts[r.labels[sample]] > maxCandidates // the set is in the order of its digests, which is random
	})
	evidence, err := r.examine(ctx, e, slices.Concat(candidates, r.heldOut()), "calibrating")
	if err != nil {
		return err
	}
	held := model.Labelled{Evidence: evidence[len(candidates):], Truth: r.truth(r.heldOut())}
	if weights == nil {
		e.SearchWeights(held.Evidence, held.Truth)
	} else {
		total := 0.0
		for _, w := range weights {
			total += w
		}
		for i, member := range e.Members {
			member.Weight = weights[i] / total
		}
	}
	embeddings = append(embeddings, make([][][]float32, len(r.classes)-len(embeddings))...)
	for i, sample := range candidates {
		embeddings[r.labels[sample]] = append(embeddings[r.labels[sample]], evidence[i].Embedding)
	}
	e.Calibrate(r.classes, embeddings, held, r.Rejection)
	return nil
}

// score measures the finished model on held-out samples, and completes its card.
func (r *run) score(ctx context.Context, m *model.Model) (*Outcome, error) {
	out := &Outcome{Model: m, Set: r.set}
	defer func() { m.Card.Notes = r.notes }()
	samples, scoredOn := r.set.In(dataset.Test), "the test part"
	if len(samples) == 0 {
		samples, scoredOn = r.validation, "the validation part, which also chose the epoch, so the scores are a little optimistic"
	}
	if len(samples) == 0 {
		return out, nil
	}
	c, err := m.Open(r.Device)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	if out.outcomes, err = evaluate.Collect(ctx, c, r.set, samples, r.labels, r.Progress); err != nil {
		return nil, err
	}
	if err := r.boundFalsePositives(ctx, c, out.outcomes); err != nil {
		return nil, err
	}
	out.Report = evaluate.Summarise(m, r.set, out.outcomes)
	out.Report.ScoredOn, out.Report.Notes = scoredOn, r.notes
	m.Card.ScoredOn, m.Card.Scores = scoredOn, out.Report.Estimate
	if r.From != nil {
		out.Changes, err = r.changes(ctx, m, out.outcomes)
	}
	return out, err
}

// DefaultMaxFalsePositives can be shown with 300 clean test files.
const DefaultMaxFalsePositives = 0.01

// boundFalsePositives allows quarantine if the evidence does. The threshold is set
// above every clean validation file that was named, and then measured on the clean test files.
func (r *run) boundFalsePositives(ctx context.Context, c *model.Classifier, tested []evaluate.Outcome) error {
	clean := func(sample int) bool { return r.classes[r.labels[sample]].Role != model.Family }
	groups := map[int]bool{}
	for _, o := range tested {
		if x := r.set.Samples[o.Sample]; clean(o.Sample) && x.Part == dataset.Test {
			groups[x.Group] = true
		}
	}
	for _, sample := range slices.Concat(r.training, r.validation) { // a copy of these proves nothing
		delete(groups, r.set.Samples[sample].Group)
	}
	limit := cmp.Or(r.MaxFalsePositives, DefaultMaxFalsePositives)
	if metrics.UpperBound(0, len(groups), 0.95) > limit {
		if r.From != nil && r.From.Quarantine != nil {
			r.note("unlike %s, this model never quarantines: %d distinct clean test files are too few to show that at most %.2f%% are named", r.From.Name, len(groups), 100*limit)
		}
		return nil
	}
	held, err := evaluate.Collect(ctx, c, r.set, slices.DeleteFunc(slices.Clone(r.validation), func(s int) bool { return !clean(s) }), r.labels, r.Progress)
	if err != nil {
		return err
	}
	q := &model.Quarantine{Threshold: 0.99, CleanFiles: len(groups)}
	for _, o := range held {
		if o.Named {
			q.Threshold = max(q.Threshold, math.Nextafter(o.Confidence, 2))
		}
	}
	for _, o := range tested {
		if group := r.set.Samples[o.Sample].Group; groups[group] && clean(o.Sample) && o.Named && o.Confidence >= q.Threshold {
			groups[group] = false
			q.FalsePositives++
		}
	}
	if q.Bound = metrics.UpperBound(q.FalsePositives, q.CleanFiles, 0.95); q.Bound <= limit {
		c.Quarantine = q
	} else {
		r.note("the model never quarantines: it is sure of a family for %d of %d clean test files", q.FalsePositives, q.CleanFiles)
	}
	return nil
}
