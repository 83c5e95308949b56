package train

import (
	"cmp"
	"context"
	"slices"

	"github.com/malkin-project/malkin/internal/evaluate"
	"github.com/malkin-project/malkin/internal/metrics"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/network"
)

// maxAccuracyLoss is how much less often than the large networks the first stage may be right, on the samples that it answers.
const maxAccuracyLoss = 0.005

// addCascade distils the model into a triview network. Until [run.fitCascade], that answers wherever it is conclusive.
func (r *run) addCascade(ctx context.Context, m *model.Model) error {
	small := *r
	small.PlotOnly = !m.AllViews() // the model must go on taking what it took
	if len(r.Join) == 0 || r.Recipe != "vote" {
		small.Settings = nil // they were meant for the large networks
	}
	member, err := small.newMember(ctx, network.Triview)
	if err != nil {
		return err
	}
	member.Name = "small"
	if err := small.trainMember(ctx, member, []*model.Model{m}, func(s *Settings) { s.Distil = 2 }); err != nil {
		return err
	}
	m.Cascade = &model.Cascade{Small: &model.Ensemble{Members: []*model.Member{member}}}
	return small.calibrate(ctx, m.Cascade.Small, nil, nil)
}

// fitCascade finds how sure the small network, with the index if there is one, must be to answer in place of the large ones.
func (r *run) fitCascade(ctx context.Context, c *model.Classifier) error {
	if c.Cascade == nil {
		return nil
	}
	samples := r.heldOut()
	step := func(done int) { r.Progress.Step("fitting the cascade", done, len(samples)) }
	staged, err := evaluate.Each(ctx, r.set, samples, c.Stages, step)
	if err != nil {
		return err
	}
	fitThreshold(c, staged, r.truth(samples))
	if c.Cascade.Answered.Count == 0 {
		r.note("the cascade's first stage was sure of no validation sample, so it will answer nothing; train it for longer, or on more samples")
		return nil
	}
	r.note("the cascade's first stage answers %v of the validation samples, and agrees with the full model on %v", c.Cascade.Answered, c.Cascade.Agreement)
	return nil
}

// fitThreshold lowers the threshold as far as it can without a loss of accuracy.
func fitThreshold(classifier *model.Classifier, staged []model.Stages, truth []int) {
	c := classifier.Cascade
	var conclusive []int
	for i := range staged {
		if classifier.Conclusive(staged[i].Small) {
			conclusive = append(conclusive, i)
		}
	}
	confidence := func(i int) float64 { return staged[i].Small.Confidence() }
	slices.SortFunc(conclusive, func(a, b int) int { return cmp.Compare(confidence(b), confidence(a)) })

	const never = 2 // above any confidence
	c.Threshold = never
	c.Answered = metrics.NewRate(0, len(staged))
	c.Agreement = metrics.NewRate(0, 0)
	agreed, lost := 0, 0
	for n, i := range conclusive {
		small, full := staged[i].Small.Best, staged[i].Full.Best
		switch {
		case small == full:
			agreed++
		case full == truth[i]:
			lost++
		case small == truth[i]:
			lost--
		}
		answered := n + 1
		tied := answered < len(conclusive) && confidence(conclusive[answered]) == confidence(i)
		if !tied && float64(lost) <= maxAccuracyLoss*float64(answered) {
			c.Threshold = confidence(i)
			c.Answered = metrics.NewRate(answered, len(staged))
			c.Agreement = metrics.NewRate(agreed, answered)
		}
	}
}
