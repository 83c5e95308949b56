package model

import (
	"fmt"
	"math"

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
	case s.Foreign != "":
		return result.Unknown, fmt.Sprintf("%s was not trained on this kind of file (%s)", best.Name, s.Foreign)
	case s.Distance > 1:
		return result.Unknown, fmt.Sprintf("it is unlike what was trained on: %.2f times as far from %s as the limit", s.Distance, best.Name)
	case !s.Accepted():
		return result.Unknown, fmt.Sprintf("%s is the best guess, but its confidence is below %.2f", best.Name, s.By.Calibration.MinConfidence)
	case best.Role == Benign:
		return result.Benign, "it lies among the benign files that were trained on"
	}
	return best.Name, fmt.Sprintf("it lies among the %s samples that were trained on", best.Name)
}

// Names reports whether the verdict is a family.
func (m *Model) Names(s *Score) bool { return m.Classes[s.Best].Role == Family && s.Accepted() }

// round keeps the six decimals that float32 networks can stand behind.
func round(v float64) float64 { return math.Round(v*1e6) / 1e6 }

// Describe puts a score into a result.
func (m *Model) Describe(r *result.Result, s *Score) {
	f := &result.Family{
		Best: m.Classes[s.Best].Name, Confidence: round(s.Confidence()), Distance: round(s.Distance),
		Probabilities: make(map[string]float64, len(m.Classes)), Model: m.ID(),
	}
	f.Verdict, f.Reason = m.Verdict(s)
	for class, p := range s.Calibrated {
		f.Probabilities[m.Classes[class].Name] = round(p)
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
		if q := m.Quarantine; q != nil {
			f.Bound = &result.Bound{Threshold: q.Threshold, Met: s.Confidence() >= q.Threshold, FalsePositiveRate: q.Bound, CleanFiles: q.CleanFiles}
		}
	}
	r.Family = f
}
