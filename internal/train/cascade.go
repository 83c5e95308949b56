package train

import (
	"cmp"
	"context"
	"slices"

	"github.com/malkin-project/malkin/internal/metrics"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/network"
)

// minAgreement is how often the small network, where it answers, must pick the full model's class.
const minAgreement = 0.995

// addCascade distils the model into a triview network, and finds how sure that must be to answer in its place.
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
	c := &model.Cascade{Small: &model.Ensemble{Members: []*model.Member{member}}, Threshold: 2}
	if err := small.calibrate(ctx, c.Small, nil, nil); err != nil {
		return err
	}
	var scores [2][]model.Score
	for i, e := range []*model.Ensemble{c.Small, m.Full} {
		evidence, err := r.examine(ctx, e, r.heldOut(), "fitting the cascade")
		if err != nil {
			return err
		}
		for judge, j := e.Judge(), 0; j < len(evidence); j++ {
			scores[i] = append(scores[i], judge(evidence[j]))
		}
	}
	fitThreshold(c, scores[0], scores[1])
	m.Cascade = c
	r.note("the cascade's small network answers %v of the validation samples, and agrees with the full model on %v", c.Answered, c.Agreement)
	return nil
}

// fitThreshold lowers the threshold as far as the agreement allows.
func fitThreshold(c *model.Cascade, small, full []model.Score) {
	var order []int
	for i := range small {
		if small[i].Accepted() {
			order = append(order, i)
		}
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(small[b].Confidence(), small[a].Confidence()) })
	c.Answered, c.Agreement = metrics.NewRate(0, len(small)), metrics.NewRate(0, 0)
	agreed := 0
	for n, i := range order {
		if small[i].Best == full[i].Best {
			agreed++
		}
		tied := n+1 < len(order) && small[order[n+1]].Confidence() == small[i].Confidence()
		if !tied && metrics.Ratio(agreed, n+1) >= minAgreement {
			c.Threshold, c.Answered, c.Agreement = small[i].Confidence(), metrics.NewRate(n+1, len(small)), metrics.NewRate(agreed, n+1)
		}
	}
}
