package model

import (
	"slices"

	"github.com/malkin-project/malkin/internal/index"
	"github.com/malkin-project/malkin/internal/view"
	"github.com/malkin-project/malkin/result"
)

// WithLessons returns the model with some examples laid over its index. Of two examples of one sample, the later counts.
// Withdrawn holds the digests of samples whose labels fine-tuning may have learnt, and that no longer stand.
//
// Unlike [Model.Teach], it keeps the model's identity and all of its classes, and is not for saving.
// No false positives were measured for lessons, so they neither start a quarantine nor prevent one.
func (m *Model) WithLessons(examples []Example, withdrawn []uint64) (*Model, error) {
	base := *m
	base.Classes = slices.Clone(m.Classes)
	for i := range base.Classes {
		base.Classes[i].Kinds = slices.Clone(base.Classes[i].Kinds)
	}
	t := base.newTeaching()
	if m.Card.From != "" {
		t.withdrawn = map[uint64]bool{}
		for _, digest := range withdrawn {
			t.withdrawn[digest] = true
		}
	}
	if len(examples)+len(t.withdrawn) == 0 {
		return m, nil
	}
	if _, err := t.label(latestOfEach(examples)); err != nil {
		return nil, err
	}
	taught, err := t.apply()
	if err != nil {
		return nil, err
	}
	taught.digest = m.digest
	taught.untaught = m
	return taught, nil
}

func latestOfEach(examples []Example) (latest []Example) {
	seen := map[index.Sample]bool{}
	for _, example := range slices.Backward(examples) {
		if !seen[example.Entry.Sample] {
			seen[example.Entry.Sample] = true
			latest = append(latest, example)
		}
	}
	return latest
}

// beforeLessons returns the classifier without its lessons. It has no networks, so it can only finish and weigh scores.
func (c *Classifier) beforeLessons() *Classifier {
	return &Classifier{Model: c.untaught, strictness: c.strictness}
}

// withoutLessons judges a sample again as the model would have before its lessons. The networks need not run again.
func (c *Classifier) withoutLessons(ensemble int, evidence Evidence, v *view.Views) *Score {
	evidence.Probabilities = slices.Clone(evidence.Probabilities)
	for member, p := range evidence.Probabilities {
		evidence.Probabilities[member] = p[:len(c.untaught.Classes)]
	}
	s := c.untaughtJudges[ensemble](evidence)
	c.beforeLessons().complete(&s, v, nil)
	return &s
}

// describeWithLessons leaves quarantine to the score that the model gave without its lessons.
func (m *Model) describeWithLessons(r *result.Result, s *Score) {
	var before result.Result
	m.untaught.describe(&before, s.Untaught)
	if before.Family.Quarantines() {
		m.untaught.describe(r, s.Untaught)
		return
	}
	m.describe(r, s)
	r.Family.Bound = nil
	if r.Family.Verdict == before.Family.Verdict {
		r.Family.Bound = before.Family.Bound
	}
}

// OwesToLessons reports whether a score's verdict would be another without the model's lessons.
func (m *Model) OwesToLessons(s *Score) bool {
	if s.Untaught == nil {
		return false
	}
	before, _ := m.untaught.Verdict(s.Untaught)
	after, _ := m.Verdict(s)
	return before != after
}
