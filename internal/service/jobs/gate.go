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
func (s *Service) gate(ctx context.Context, old *model.Classifier, candidate *model.Model, set *dataset.Set) (state string, report []string, err error) {
	c, err := candidate.Open(s.Settings.Device)
	if err != nil {
		return "", nil, err
	}
	defer c.Close()
	// The new model's classes start with the old one's, so one set of labels serves both.
	labels := evaluate.Labels(candidate, set)
	var outcomes [2][]evaluate.Outcome
	for i, classifier := range []*model.Classifier{old, c} {
		if outcomes[i], err = evaluate.Collect(ctx, classifier.BeforeItsTest(), set, set.In(dataset.Test), labels, progress.Reporter{}); err != nil {
			return "", nil, err
		}
	}
	state, report = compare(old.Model, outcomes[0], outcomes[1])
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
		if o.Truth >= len(m.Classes) || m.Classes[o.Truth].Role == model.Family {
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

func compare(old *model.Model, before, after []evaluate.Outcome) (state string, report []string) {
	state = store.Live
	// measure reports a count before and after, and rejects a model that loses more than a tolerance allows.
	measure := func(what string, among, good func(evaluate.Outcome) bool, tolerance float64, grace int, always bool) (n int) {
		var was, is int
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
		return n
	}
	known := func(o evaluate.Outcome) bool { return o.Truth < len(old.Classes) }
	right := func(o evaluate.Outcome) bool { return o.Best == o.Truth }
	measure("Held-out samples classified rightly", func(evaluate.Outcome) bool { return true }, right, overallTolerance, 0, true)
	measure("Of the old classes", known, right, overallTolerance, 0, true)
	measure("Right verdicts on the old classes", known, func(o evaluate.Outcome) bool { return right(o) && o.Answered }, verdictTolerance, 1, true)
	measure("Clean files given no family", func(o evaluate.Outcome) bool { return known(o) && old.Classes[o.Truth].Role != model.Family },
		func(o evaluate.Outcome) bool { return !o.Named }, 0, 0, true)
	var untested []string
	for class, c := range old.Classes {
		neverTested := slices.ContainsFunc(old.Card.Counts, func(a dataset.ClassCount) bool { return a.Name == c.Name && a.Test == 0 && a.Train > 0 && !a.Tested })
		if measure(c.Name, func(o evaluate.Outcome) bool { return o.Truth == class }, right, classTolerance, 1, false) == 0 && (!neverTested || len(before) == 0) {
			untested = append(untested, c.Name)
		}
	}
	if untested != nil {
		if report = append(report, "No held-out samples of "+strings.Join(untested, ", ")+": --training-data gives the gate some."); state == store.Live {
			state = store.Waiting
		}
	}
	return state, report
}
