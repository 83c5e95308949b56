package jobs

import (
	"maps"
	"slices"

	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/service/store"
)

// gateLessons gives a state to each lesson that has none. After a change of the model it tries them all again.
// The new lessons of one label pass or fail together, beside all that have passed before.
func (s *Service) gateLessons(base *model.Model, lessons map[string]store.Lesson, newModel bool) error {
	labelled := map[uint64]bool{}
	var passed []store.Lesson
	open := map[string][]store.Lesson{}
	for _, l := range lessons {
		labelled[uint64(l.Digest)] = true
		switch {
		case l.State == store.Withdrawn || l.State == store.Skipped:
		case l.State == "" || newModel:
			open[l.Label] = append(open[l.Label], l)
		case l.State != store.Refused:
			passed = append(passed, l)
		}
	}
	if len(open) == 0 {
		return nil
	}
	trial := base.NewTrial(labelled)
	// try tests several labels at once, and halves them to find those that do harm.
	var try func(labels []string) error
	try = func(labels []string) error {
		var tried []store.Lesson
		for _, label := range labels {
			tried = append(tried, open[label]...)
		}
		all, err := examples(slices.Concat(passed, tried))
		if err != nil {
			return err
		}
		harm, err := trial.Harm(all, classTolerance)
		if err != nil {
			return err
		}
		if harm != "" && len(labels) > 1 {
			if err := try(labels[:len(labels)/2]); err != nil {
				return err
			}
			return try(labels[len(labels)/2:])
		}
		if harm == "" {
			passed = append(passed, tried...)
		}
		for _, l := range tried {
			lessons[l.SHA256] = s.judged(l, harm, trial.Samples() > 0)
		}
		return nil
	}
	return try(slices.Sorted(maps.Keys(open)))
}

// judged returns a lesson with the state that its trial has earned it.
func (s *Service) judged(l store.Lesson, harm string, tested bool) store.Lesson {
	l.Reason = harm
	switch {
	case harm != "":
		l.State = store.Refused
	case s.Settings.ManualPromotion && l.State != store.Taught:
		l.State = store.Waiting
	default:
		l.State = store.Taught
	}
	if !tested {
		l.Reason = "the model holds no held-out samples to test it on"
	}
	return l
}
