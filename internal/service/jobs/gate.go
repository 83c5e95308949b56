package jobs

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/evaluate"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/progress"
	"github.com/malkin-project/malkin/internal/service/store"
	"github.com/malkin-project/malkin/internal/train"
)

// What a new model may lose against the live one, as shares of the held-out samples.
const (
	overallTolerance = 0.01
	classTolerance   = 0.10
	// Verdicts move more than best guesses do, since the thresholds are fitted afresh.
	verdictTolerance = 0.05
)

// gate compares a new model with the live one on samples that neither has seen, and returns the state that it has earned.
func (s *Service) gate(ctx context.Context, old *model.Classifier, origin, candidate *model.Model, set *dataset.Set) (state string, report []string, err error) {
	c, err := candidate.Open(s.Settings.Device)
	if err != nil {
		return "", nil, err
	}
	defer c.Close()
	var outcomes [2][]evaluate.Outcome
	for i, classifier := range []*model.Classifier{old, c} {
		labels := evaluate.Labels(classifier.Model, set)
		if outcomes[i], err = evaluate.Collect(ctx, classifier.BeforeItsTest(), set, set.In(dataset.Test), labels, progress.Reporter{}); err != nil {
			return "", nil, err
		}
	}
	state, report = compare(old.Model, outcomes[0], outcomes[1])
	note, enough := s.untested(old.Model, origin, outcomes[0])
	if note != "" {
		report = append(report, note)
	}
	if state == store.Live && !enough {
		state = store.Waiting
	}
	conclusion := conclusions[state]
	if old.Quarantine != nil && candidate.Quarantine == nil {
		report = append(report, whyNoQuarantine(candidate, outcomes[1]))
		if state == store.Live {
			state = store.Waiting
			conclusion = "It would turn quarantine off, so it waits for an admin."
		}
	}
	return state, append(report, conclusion), nil
}

var conclusions = map[string]string{
	store.Live:     "It passed the gate.",
	store.Rejected: "It failed the gate.",
	store.Waiting:  "The gate could not test it, so it waits for an admin.",
}

// whyNoQuarantine says why a model has no false-positive bound, and what would give it one.
func whyNoQuarantine(m *model.Model, tested []evaluate.Outcome) string {
	limit := cmp.Or(m.Card.MaxFalsePositives, train.DefaultMaxFalsePositives)
	needed := int(math.Ceil(math.Log(0.05) / math.Log1p(-limit))) // for 95% confidence, with no error
	var clean, named int
	for _, o := range tested {
		if o.Truth < 0 || m.Classes[o.Truth].Role == model.Family {
			continue
		}
		clean++
		if o.Named {
			named++
		}
	}
	return fmt.Sprintf("Unlike the live model, it never quarantines. Showing that at most %.2f%% of clean files are named "+
		"takes %d distinct held-out ones with no error; it had %d, copies included, and named %d. "+
		"Add clean files to --training-data, or label more as benign, and retrain.", 100*limit, needed, clean, named)
}

// compare takes each model's outcomes on the same samples. Each numbers the classes in its own way.
func compare(old *model.Model, before, after []evaluate.Outcome) (state string, report []string) {
	state = store.Live
	// measure reports a count before and after, and rejects a model that loses more than a tolerance allows.
	measure := func(what string, among, good func(evaluate.Outcome) bool, tolerance float64, grace int, always bool) {
		var n, was, is int
		for i := range before {
			if !among(before[i]) {
				continue
			}
			if n++; good(before[i]) {
				was++
			}
			if good(after[i]) {
				is++
			}
		}
		line := fmt.Sprintf("%s: %d of %d, was %d.", what, is, n, was)
		if was-is > max(grace, int(tolerance*float64(n))) {
			state, report = store.Rejected, append(report, store.RegressionMark+line)
		} else if always && n > 0 {
			report = append(report, line)
		}
	}
	known := func(o evaluate.Outcome) bool { return o.Truth >= 0 }
	right := func(o evaluate.Outcome) bool { return o.Best == o.Truth }
	measure("Held-out samples classified rightly", func(evaluate.Outcome) bool { return true }, right, overallTolerance, 0, true)
	measure("Of the old classes", known, right, overallTolerance, 0, true)
	measure("Right verdicts on the old classes", known, func(o evaluate.Outcome) bool { return right(o) && o.Answered }, verdictTolerance, 1, true)
	measure("Clean files given no family", func(o evaluate.Outcome) bool { return known(o) && old.Classes[o.Truth].Role != model.Family },
		func(o evaluate.Outcome) bool { return !o.Named }, 0, 0, true)
	for class, c := range old.Classes {
		measure(c.Name, func(o evaluate.Outcome) bool { return o.Truth == class }, right, classTolerance, 1, false)
	}
	return state, report
}

// untested names the live model's classes that have no held-out sample, and reports whether the others are enough to judge by.
// Only the classes that were tested when origin was trained can be expected to have any.
func (s *Service) untested(old, origin *model.Model, outcomes []evaluate.Outcome) (note string, enough bool) {
	tested := map[int]bool{}
	for _, o := range outcomes {
		if o.Truth >= 0 {
			tested[o.Truth] = true
		}
	}
	original := origin.ClassFinder()
	var names []string
	missing := 0
	for class, c := range old.Classes {
		if tested[class] {
			continue
		}
		names = append(names, c.Name)
		tooFew := slices.ContainsFunc(origin.Card.Counts, func(a dataset.ClassCount) bool { return a.Name == c.Name && a.Test == 0 })
		if !tooFew && !c.Taught && original.Find("", c.Name) >= 0 {
			missing++
		}
	}
	if len(names) == 0 {
		return "", true
	}
	note = "It could not be tested on " + strings.Join(names, ", ") + ", for want of held-out samples."
	if missing > 0 && len(s.Settings.TrainingData) == 0 {
		return note + " --training-data gives the gate some.", false
	}
	if missing > len(tested) {
		return note + " The training data lacks most of the model's classes.", false
	}
	return note, len(tested) > 0
}
