package train

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/evaluate"
	"github.com/malkin-project/malkin/internal/index"
	"github.com/malkin-project/malkin/internal/metrics"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/network"
	"github.com/malkin-project/malkin/internal/view"
)

// wantsIndex reports whether the model should have an index. The papers' recipes have none unless one, or a cascade, is asked for.
func (r *run) wantsIndex() bool {
	switch {
	case r.Index != nil:
		return *r.Index
	case r.Cascade && r.set.Tokens: // the index answers far more than the small network alone
		return true
	case r.From == nil:
		return strings.EqualFold(cmp.Or(r.Recipe, DefaultRecipe), network.Triview) && !r.PlotOnly && r.set.Tokens
	}
	return r.From.Index != nil || r.From.Card.Recipe == DefaultRecipe && r.From.AllViews() && r.set.Tokens && r.replays()
}

// startIndex gives the model an index of the training part, and of whatever an earlier model knew besides.
func (r *run) startIndex(m *model.Model) error {
	m.Fusion = new(model.DefaultFusion)
	m.Fusion.Partial = !r.set.Tokens
	m.Index = index.New(len(r.classes))
	if r.From != nil && !r.replays() {
		m.Fusion.Partial = true
		if r.From.Fusion != nil {
			m.Fusion = new(*r.From.Fusion)
		}
	}
	heldOut := map[uint64]bool{}
	if r.From != nil && r.From.Index != nil {
		m.Index = r.From.Index
		for _, x := range r.set.Samples {
			heldOut[x.Digest] = x.Part != dataset.Train
		}
	}
	return r.addToIndex(m, r.training, func(s index.Sample) int {
		if heldOut[s.Digest] {
			return -1
		}
		return s.Class
	})
}

// addToIndex adds those of some samples that have tokens. keep is as for [index.Change].
func (r *run) addToIndex(m *model.Model, samples []int, keep func(index.Sample) int) error {
	if m.Index == nil {
		return nil
	}
	change := index.Change{Classes: len(r.classes), Keep: keep, Budget: cmp.Or(r.IndexTokens, index.DefaultBudget)}
	for done, sample := range samples {
		x := r.set.Samples[sample]
		t, err := r.set.TokensOf(sample)
		if err != nil {
			return err
		}
		if t != nil {
			known := index.Sample{SHA256: x.SHA256, Digest: x.Digest, Class: r.labels[sample]}
			change.Add = append(change.Add, index.Entry{Sample: known, Tokens: t.Smallest()})
		}
		r.Progress.Step("indexing", done+1, len(samples))
	}
	m.Index = m.Index.Changed(change)
	return nil
}

// fitFusion fits the index's part in the verdict on the validation samples, which it does not hold yet.
func (r *run) fitFusion(ctx context.Context, c *model.Classifier) error {
	if c.Index == nil || c.Fusion.Partial || r.From != nil && !r.replays() {
		return nil
	}
	score := func(views []*view.Views) ([]model.Score, error) { return c.Score(views...) }
	held, err := evaluate.Each(ctx, r.set, r.validation, score, func(done int) { r.Progress.Step("fusing", done, len(r.validation)) })
	if err != nil {
		return err
	}
	c.Fusion.Fit(held, r.truth(r.validation), c.Classes, r.Rejection)
	return nil
}

// maxStrangers bounds the samples that stand in for strangers, and maxStrangersOfAFamily those of one family.
const maxStrangers, maxStrangersOfAFamily = 2000, 100

// strangers picks samples to score as if their own family were unknown, one of each group of copies.
func (r *run) strangers() (samples []int) {
	families := 0
	for _, class := range r.classes {
		if class.Role == model.Family {
			families++
		}
	}
	if families < 2 {
		return nil
	}
	each := min(max(maxStrangers/families, 1), maxStrangersOfAFamily)
	taken := make([]int, len(r.classes))
	groups := map[int]bool{}
	for _, sample := range slices.Concat(r.validation, r.training) {
		class := r.labels[sample]
		group := r.set.Samples[sample].Group
		if r.classes[class].Role == model.Family && taken[class] < each && !groups[group] {
			taken[class]++
			groups[group] = true
			samples = append(samples, sample)
		}
	}
	return samples
}

// measureStrangers leaves each family out in turn. It sets the evidence that
// names a family above what those samples have, and records how many are still named.
func (r *run) measureStrangers(ctx context.Context, c *model.Classifier) error {
	samples := r.strangers()
	if len(samples) == 0 {
		return nil
	}
	scoreAll := func() ([]model.Score, error) {
		families := r.truth(samples)
		score := func(views []*view.Views) ([]model.Score, error) {
			own := families[:len(views)]
			families = families[len(views):]
			return c.ScoreAsStrangers(views, own)
		}
		return evaluate.Each(ctx, r.set, samples, score, func(done int) { r.Progress.Step("trying strangers", done, len(samples)) })
	}
	scores, err := scoreAll()
	if err != nil {
		return err
	}
	if c.Index != nil && !c.Fusion.Partial && (r.From == nil || r.replays()) {
		before := *c.Fusion
		c.Fusion.FitEvidence(scores, c.Classes)
		if *c.Fusion != before {
			scores, err = scoreAll()
		}
		if err != nil {
			return err
		}
	}
	named := 0
	for i := range scores {
		if c.Names(&scores[i]) {
			named++
		}
	}
	c.Card.StrangersNamed = new(metrics.NewRate(named, len(scores)))
	return nil
}
