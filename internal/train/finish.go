package train

import (
	"context"
	"slices"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/evaluate"
	"github.com/malkin-project/malkin/internal/model"
)

// finish adds the index to trained networks, measures the whole on held-out samples, and completes its card.
// The index gains each part of the split once that part has done its work, so the final model draws on every sample.
func (r *run) finish(ctx context.Context, m *model.Model) (*Outcome, error) {
	if r.wantsIndex() {
		if err := r.startIndex(m); err != nil {
			return nil, err
		}
	}
	c, err := m.Open(r.Device)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	if err := r.fitFusion(ctx, c); err != nil {
		return nil, err
	}
	if err := r.measureStrangers(ctx, c); err != nil {
		return nil, err
	}
	if err := r.fitCascade(ctx, c); err != nil {
		return nil, err
	}
	out := &Outcome{Model: m, Set: r.set}
	if err := r.test(ctx, c, out); err != nil {
		return nil, err
	}
	if err := r.addToIndex(m, r.set.In(dataset.Test), nil); err != nil {
		return nil, err
	}
	m.Card.Notes = r.notes
	return out, nil
}

// test scores the model on the test part or, without one, on the validation part. It adds the validation part to the index.
func (r *run) test(ctx context.Context, c *model.Classifier, out *Outcome) error {
	test := r.set.In(dataset.Test)
	validation := r.validation
	collect := evaluate.Collect
	if len(test) > 0 { // then only the verdicts of its clean files are needed, for the quarantine threshold
		collect = evaluate.Score
		validation = slices.DeleteFunc(slices.Clone(validation), func(s int) bool { return r.classes[r.labels[s]].Role == model.Family })
	}
	held, err := collect(ctx, c, r.set, validation, r.labels, r.Progress)
	if err != nil {
		return err
	}
	if err := r.addToIndex(c.Model, r.validation, nil); err != nil {
		return err
	}
	out.outcomes = held
	scoredOn := "the validation part, which also chose the epoch, so the scores are a little optimistic"
	if len(test) > 0 {
		scoredOn = "the test part"
		if out.outcomes, err = evaluate.Collect(ctx, c, r.set, test, r.labels, r.Progress); err != nil {
			return err
		}
	}
	if len(out.outcomes) == 0 {
		return nil
	}
	r.boundFalsePositives(c, held, out.outcomes)
	out.Report = evaluate.Summarise(c.Model, r.set, out.outcomes)
	out.Report.ScoredOn = scoredOn
	out.Report.Notes = r.notes
	c.Card.ScoredOn = scoredOn
	c.Card.Scores = out.Report.Estimate
	if r.From != nil {
		out.Changes, err = r.changes(ctx, c.Model, out.outcomes)
	}
	return err
}
