package model

import (
	"encoding/hex"
	"fmt"
	"math"
	"slices"

	"github.com/malkin-project/malkin/internal/index"
	"github.com/malkin-project/malkin/internal/metrics"
	"github.com/malkin-project/malkin/internal/network"
	"github.com/malkin-project/malkin/result"
)

// Verdict returns a family, benign or unknown, and the reason.
func (m *Model) Verdict(s *Score) (verdict, reason string) {
	best := m.Classes[s.Best]
	switch {
	case best.Role == Background:
		return result.Unknown, "it resembles none of the model's families"
	case s.Known && best.Role == Benign:
		return result.Benign, "it is a known sample, labelled " + best.Name
	case s.Known:
		return best.Name, "it is a known sample, labelled " + best.Name
	case s.Foreign != "":
		return result.Unknown, fmt.Sprintf("%s was not trained on this kind of file (%s)", best.Name, s.Foreign)
	case s.Distance > 1:
		return result.Unknown, fmt.Sprintf("it is not close enough to any %s sample", best.Name)
	case !s.Accepted():
		return result.Unknown, fmt.Sprintf("%s is the best guess, but its confidence is below %.2f", best.Name, s.MinConfidence)
	case best.Role == Benign:
		return result.Benign, "it lies among the benign files that were trained on"
	case s.Fused:
		return best.Name, fmt.Sprintf("it holds %.0f%% of what sets a known %s sample apart", 100*s.Match.Classes[s.Best].Evidence, best.Name)
	}
	return best.Name, fmt.Sprintf("it lies among the %s samples that were trained on", best.Name)
}

// Names reports whether the verdict is a family.
func (m *Model) Names(s *Score) bool { return m.Classes[s.Best].Role == Family && s.Accepted() }

// round keeps the six decimals that float32 networks can stand behind.
func round(v float64) float64 { return math.Round(v*1e6) / 1e6 }

// Describe puts a score into a result.
func (m *Model) Describe(r *result.Result, s *Score) {
	if s.Untaught != nil {
		m.describeWithLessons(r, s)
		return
	}
	m.describe(r, s)
}

func (m *Model) describe(r *result.Result, s *Score) {
	f := &result.Family{
		Best: m.Classes[s.Best].Name, Confidence: round(s.Confidence()), Distance: round(s.Distance),
		Probabilities: m.topProbabilities(s), Model: m.ID(),
	}
	f.Verdict, f.Reason = m.Verdict(s)
	if s.Match != nil {
		f.Evidence = new(round(s.Match.Classes[s.Best].Evidence))
		for _, n := range s.Match.Nearest {
			f.Nearest = append(f.Nearest, m.Cite(n))
		}
	} else if m.Index != nil {
		r.Warnings = append(r.Warnings, "it has no .tokens file, so the networks judged it alone, and they name more strangers; render it again")
	}
	for i, member := range s.By.Members {
		if p := s.Probabilities[i]; len(s.By.Members) > 1 {
			best := metrics.ArgMax(p)
			f.Votes = append(f.Votes, result.BranchVote{Branch: member.Name, Best: m.Classes[best].Name, Confidence: round(p[best]), Weight: round(s.Shares[i])})
		}
		if gate := s.Members[i].Gate; gate != nil {
			f.Gate = map[string]float64{network.Backbones[0]: round(float64(gate[0])), network.Backbones[1]: round(float64(gate[1]))}
		}
	}
	if m.Cascade != nil {
		f.AnsweredBy = "small"
		if s.By == m.Full {
			f.AnsweredBy = "full"
		}
	}
	if m.Names(s) {
		f.Type = m.Classes[s.Best].Type
		f.Bound = m.bound(s)
	}
	r.Family = f
}

// bound returns the false-positive bound that holds for a named score, if one does.
func (m *Model) bound(s *Score) *result.Bound {
	q := m.Quarantine
	unmeasured := s.Loosened || m.Classes[s.Best].Taught && !s.Known || m.Index != nil && s.Match == nil
	if q == nil || unmeasured {
		return nil
	}
	return &result.Bound{Threshold: q.Threshold, Met: s.Confidence() >= q.Threshold || s.Known, FalsePositiveRate: q.Bound, CleanFiles: q.CleanFiles}
}

// Cite describes a known sample that a file is like.
func (m *Model) Cite(n index.Neighbour) result.KnownSample {
	sample := m.Index.Samples[n.Sample]
	cited := result.KnownSample{Label: m.Classes[sample.Class].Name, Similarity: round(n.Similarity)}
	if sample.HasSHA256() {
		cited.SHA256 = hex.EncodeToString(sample.SHA256[:])
	} else {
		cited.Views = fmt.Sprintf("%016x", sample.Digest)
	}
	return cited
}

// With more than manyClasses, a result has the probabilities of the topClasses only.
const manyClasses, topClasses = 32, 10

func (m *Model) topProbabilities(s *Score) map[string]float64 {
	shown := len(m.Classes)
	if shown > manyClasses {
		shown = topClasses
	}
	left := slices.Clone(s.Calibrated)
	top := make(map[string]float64, shown)
	for range shown {
		class := metrics.ArgMax(left)
		top[m.Classes[class].Name] = round(left[class])
		left[class] = -1
	}
	return top
}
