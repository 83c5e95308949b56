// Package evaluate measures a model on labelled samples.
package evaluate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/metrics"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/network"
	"github.com/malkin-project/malkin/internal/progress"
	"github.com/malkin-project/malkin/internal/view"
	"github.com/malkin-project/malkin/result"
)

// Options say what to measure.
type Options struct {
	// All scores every sample, even those that were trained on.
	All      bool
	Attacks  Attacks
	Progress progress.Reporter
}

// CheckSet reports why a model cannot take a set's samples.
func CheckSet(m *model.Model, set *dataset.Set) error {
	if slices.ContainsFunc(set.Sources, func(s dataset.Source) bool { return s.Input == dataset.Files }) {
		if err := m.CheckFiles(); err != nil {
			return err
		}
	}
	if err := m.CheckWidth(set.Width); err != nil {
		return fmt.Errorf("the data does not suit model %s: %w", m.Name, err)
	} else if m.AllViews() && !set.AllViews {
		return fmt.Errorf("model %s reads the head and pairs views too, and the data has only plots", m.Name)
	}
	return nil
}

// Labels returns each sample's class among the model's, or -1 for a class that it does not have.
func Labels(m *model.Model, set *dataset.Set) []int {
	labels := make([]int, len(set.Samples))
	classes := m.ClassFinder()
	for i, x := range set.Samples {
		labels[i] = classes.Find(set.Sources[x.Source].Name, set.Classes[x.Class])
	}
	return labels
}

// Run scores a model on a set.
func Run(ctx context.Context, c *model.Classifier, set *dataset.Set, o Options) (*Report, error) {
	if err := CheckSet(c.Model, set); err != nil {
		return nil, err
	}
	samples, scoredOn, notes := choose(c.Model, set, o.All)
	inTestPart := func(i int) bool { return c.Parts[set.Samples[i].Digest].First() == dataset.Test }
	if !o.All && slices.ContainsFunc(samples, inTestPart) {
		c = c.BeforeItsTest()
	}
	labels := Labels(c.Model, set)
	outcomes, err := Collect(ctx, c, set, samples, labels, o.Progress)
	if err != nil {
		return nil, err
	}
	r := Summarise(c.Model, set, outcomes)
	r.ScoredOn, r.Notes = scoredOn, append(notes, r.Notes...)
	for _, i := range samples {
		if c.Parts[set.Samples[i].Digest].Seen() || o.All && c.Index != nil && inTestPart(i) {
			r.TrainedOn++
		}
	}
	if r.TrainedOn > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("WARNING: %d of these %d samples were trained on or calibrated on, so the scores flatter the model", r.TrainedOn, len(samples)))
	}
	if r.Networks, err = timeNetworks(c, set, samples[0]); err != nil {
		return nil, err
	}
	samples = slices.DeleteFunc(samples, func(i int) bool { return labels[i] < 0 })
	r.Attacks, err = o.Attacks.run(ctx, c, set, samples, labels, o.Progress)
	return r, err
}

// choose picks the samples that can test the model, and sets the parts to match: what it learnt from becomes Train.
func choose(m *model.Model, set *dataset.Set, all bool) (samples []int, scoredOn string, notes []string) {
	seenGroups := map[int]bool{}
	for _, x := range set.Samples {
		seenGroups[x.Group] = seenGroups[x.Group] || m.Parts[x.Digest].Seen()
	}
	choices := []struct {
		name string
		keep func(*dataset.Sample) bool
	}{
		{"the published test part", func(x *dataset.Sample) bool { return x.Part == dataset.Test }},
		{"the samples that the model has not seen", func(x *dataset.Sample) bool { return m.Parts[x.Digest].Has(dataset.Test) || !seenGroups[x.Group] }},
		{"the validation part", func(x *dataset.Sample) bool { return m.Parts[x.Digest].Has(dataset.Validation) }},
	}
	if len(set.Sources) > 1 && len(set.In(dataset.Unassigned)) > 0 { // a published part would leave the other sets out
		choices = choices[1:]
	}
	for i := 0; i < len(choices) && len(samples) == 0 && !all; i++ {
		samples, scoredOn = set.Where(choices[i].keep), choices[i].name
	}
	if len(samples) == 0 || len(samples) == len(set.Samples) {
		samples, scoredOn = set.Where(func(*dataset.Sample) bool { return true }), "all samples"
	} else {
		notes = append(notes, fmt.Sprintf("%d samples were left out, as trained on, calibrated on, copies of those, or outside the test part; --all scores them too", len(set.Samples)-len(samples)))
	}
	for i := range set.Samples {
		x := &set.Samples[i]
		if x.Part != dataset.Train && !m.Parts[x.Digest].Has(dataset.Train) {
			x.Part = dataset.Validation
		} else {
			x.Part = dataset.Train
		}
	}
	for _, i := range samples {
		set.Samples[i].Part = dataset.Test
	}
	if m.Card.Leaky {
		notes = append(notes, "LEAKY: the model's split was ungrouped, so its test part may hold copies of what it was trained on")
	}
	return samples, scoredOn, notes
}

// Outcome is how one sample fared.
type Outcome struct {
	Sample      int
	Truth, Best int // Truth is -1 for a class that the model does not have
	Confidence  float64
	// Answered is set for any verdict but unknown, and Named for a family.
	Answered, Named bool
	// Rivals holds the classes picked by the baselines, and Parts by parts of the model.
	Rivals, Parts []Pick
}

// Pick is the class that something other than the whole model chose.
type Pick struct {
	Name  string
	Class int
}

// Collect is [Score], and adds the baselines' picks. They learn from the set's training part.
func Collect(ctx context.Context, c *model.Classifier, set *dataset.Set, samples, labels []int, p progress.Reporter) ([]Outcome, error) {
	outcomes, err := Score(ctx, c, set, samples, labels, p)
	if err != nil {
		return nil, err
	}
	rivals, err := baselines(ctx, set, samples, labels, p)
	if err != nil {
		return nil, err
	}
	for i := range outcomes {
		outcomes[i].Rivals = rivals[i]
	}
	return outcomes, nil
}

// Score runs the model and its parts on samples. It keeps none of their scores, which are as large as there are classes.
func Score(ctx context.Context, c *model.Classifier, set *dataset.Set, samples, labels []int, p progress.Reporter) ([]Outcome, error) {
	outcomes := make([]Outcome, 0, len(samples))
	err := set.Chunks(ctx, samples, func(start int, views []*view.Views) error {
		staged, err := c.Stages(views)
		for i, stages := range staged {
			o := outcomeOf(c, stages)
			o.Sample = samples[start+i]
			o.Truth = labels[o.Sample]
			outcomes = append(outcomes, o)
		}
		p.Step("scoring", len(outcomes), len(samples))
		return err
	})
	return outcomes, err
}

func outcomeOf(c *model.Classifier, stages model.Stages) Outcome {
	parts := ablate(c.Full, stages.Full)
	if stages.Small != nil {
		parts = append(parts, Pick{"without the cascade", stages.Full.Best}, Pick{"the cascade's small network", stages.Small.Best})
	}
	s := stages.Answer
	if c.Index != nil {
		networks, known := c.Alone(s)
		parts = append(parts, Pick{"the networks alone", networks}, Pick{"the index alone", known})
	}
	verdict, _ := c.Verdict(s)
	return Outcome{Best: s.Best, Confidence: s.Confidence(), Answered: verdict != result.Unknown, Named: c.Names(s), Parts: parts}
}

// ablate returns the picks of each auxiliary head, each member and each pair of members.
func ablate(e *model.Ensemble, s *model.Score) (picks []Pick) {
	for i, member := range e.Members {
		for _, aux := range s.Members[i].Aux {
			picks = append(picks, Pick{member.Name + ", " + aux.Name + " branch", metrics.ArgMax(aux.Logits)})
		}
		if len(e.Members) > 1 {
			picks = append(picks, Pick{member.Name, metrics.ArgMax(s.Probabilities[i])})
		}
	}
	for i := 0; i < len(e.Members) && len(e.Members) > 2; i++ {
		for j := i + 1; j < len(e.Members); j++ {
			weights := make([]float64, len(e.Members))
			// The small addition shares the vote equally between two members that have none.
			weights[i], weights[j] = e.Members[i].Weight+1e-9, e.Members[j].Weight+1e-9
			vote, _ := e.Vote(weights, s.Probabilities)
			picks = append(picks, Pick{e.Members[i].Name + " + " + e.Members[j].Name, metrics.ArgMax(vote)})
		}
	}
	return picks
}

// timeNetworks measures each network on one image at a time, as the median of a few runs.
func timeNetworks(c *model.Classifier, set *dataset.Set, sample int) (networks []Network, err error) {
	v, err := set.Views(sample)
	if err != nil {
		return nil, err
	}
	one := []*network.Sample{network.NewSample(v)}
	for _, panel := range c.Panels {
		for i, member := range panel.Members {
			times := make([]float64, 7)
			for j := range times {
				start := time.Now()
				if _, err := panel.Runners[i].Predict(one); err != nil {
					return nil, err
				}
				times[j] = time.Since(start).Seconds() * 1000
			}
			slices.Sort(times)
			networks = append(networks, Network{member.Name, member.Weight, member.Weights.Parameters(), times[len(times)/2], member.History})
		}
	}
	return networks, nil
}
