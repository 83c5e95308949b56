package model

import (
	"fmt"

	"github.com/malkin-project/malkin/internal/index"
	"github.com/malkin-project/malkin/internal/provenance"
)

// trialSamples is the most held-out samples of one class that a trial uses.
const trialSamples = 30

// A Trial tests lessons on the samples of a model's test part, whose tokens its index holds.
type Trial struct {
	// model lacks the held-out samples.
	model   *Model
	heldOut []index.Entry
	// right counts, by class, those that get the right answer with no lessons.
	right []int
}

// NewTrial prepares a trial. Samples whose digests are given as labelled test nothing, since their labels are what is tried.
func (m *Model) NewTrial(labelled map[uint64]bool) *Trial {
	t := &Trial{model: m}
	if m.Index == nil {
		return t
	}
	counts := make([]int, len(m.Classes))
	taken := map[index.Sample]bool{}
	var positions []int
	for i, sample := range m.Index.Samples {
		if m.Parts[sample.Digest].First() == provenance.Test && !labelled[sample.Digest] && counts[sample.Class] < trialSamples {
			counts[sample.Class]++
			taken[sample] = true
			positions = append(positions, i)
		}
	}
	for i, kept := range m.Index.TokensOf(positions) {
		t.heldOut = append(t.heldOut, index.Entry{Sample: m.Index.Samples[positions[i]], Tokens: kept})
	}
	t.model = new(*m)
	t.model.Index = m.Index.Changed(index.Change{Classes: len(m.Classes), Keep: func(s index.Sample) int {
		if taken[s] {
			return -1
		}
		return s.Class
	}})
	t.right = t.countRight(t.model)
	return t
}

// Samples is the number of held-out samples.
func (t *Trial) Samples() int { return len(t.heldOut) }

// countRight counts the samples for which the index has evidence of their own family and no other, or of none if they are harmless.
func (t *Trial) countRight(m *Model) []int {
	right := make([]int, len(t.model.Classes))
	for _, entry := range t.heldOut {
		match := m.Index.Match(index.Query{Tokens: entry.Tokens})
		own := m.Classes[entry.Class].Role != Family || match.Classes[entry.Class].Evidence >= m.Fusion.MinSupported
		if own && m.suspicion(indexOpinion{match, m.Fusion.MinEvidence}, entry.Class) < 1 {
			right[entry.Class]++
		}
	}
	return right
}

// Harm says what some lessons would cost, or nothing if they pass. A family may lose a share of its samples,
// or one of several, and a harmless class none.
func (t *Trial) Harm(examples []Example, tolerance float64) (string, error) {
	if len(t.heldOut) == 0 {
		return "", nil
	}
	taught, err := t.model.WithLessons(examples, nil)
	if err != nil {
		return "", err
	}
	for class, is := range t.countRight(taught) {
		c, was := t.model.Classes[class], t.right[class]
		allowed := 0
		if c.Role == Family && was > 1 {
			allowed = max(1, int(tolerance*float64(was)))
		}
		if was-is > allowed {
			return fmt.Sprintf("held-out %s samples that the index places rightly would fall from %d to %d", c.Name, was, is), nil
		}
	}
	return "", nil
}
