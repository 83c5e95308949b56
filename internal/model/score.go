package model

import (
	"github.com/malkin-project/malkin/internal/filekind"
	"github.com/malkin-project/malkin/internal/index"
	"github.com/malkin-project/malkin/internal/metrics"
)

// Score is a model's judgement of one sample.
type Score struct {
	Evidence
	// Calibrated holds the probability of each class, and Shares each member's part in the vote.
	Calibrated, Shares []float64
	Best               int
	// Distance is how far the sample lies from Best, as a multiple of what a verdict allows.
	Distance      float64
	MinConfidence float64
	// Foreign is the sample's kind of file, if the model never saw that kind.
	Foreign filekind.Kind

	// By is the ensemble that answered, and Networks its own opinion.
	By       *Ensemble
	Networks Opinion
	// Match is how the sample compares with the index, if both have tokens. Fused is set if that went into the score.
	Match *index.Match
	Fused bool
	// Known is set for a sample that the index holds.
	Known bool
	// Loosened is set where only a lowered strictness lets the distance pass.
	Loosened bool
	// Untaught is the score without the model's lessons, if it has any.
	Untaught *Score
}

// Confidence is the calibrated probability of the best class.
func (s *Score) Confidence() float64 { return s.Calibrated[s.Best] }

// Accepted reports whether the best class passes the rejection rule.
func (s *Score) Accepted() bool {
	return s.Foreign == "" && s.Distance <= 1 && s.Confidence() >= s.MinConfidence
}

// networkOpinion is an ensemble's calibrated vote, as an [Opinion].
type networkOpinion struct {
	calibrated []float64
	position   [2][]float32
	atlas      atlas
	classes    []ClassCalibration
}

func (o networkOpinion) Probability(class int) float64 { return o.calibrated[class] }

func (o networkOpinion) DistanceTo(class int) (distance float64) {
	for space, d := range o.atlas.distances(class, o.position) {
		distance = max(distance, d/o.classes[class].Limits[space])
	}
	return distance
}

// Judge returns a function that votes on evidence and calibrates the outcome.
func (e *Ensemble) Judge() func(Evidence) Score {
	atlas, weights := e.atlas(), e.Weights()
	return func(evidence Evidence) Score {
		vote, shares := e.Vote(weights, evidence.Probabilities)
		opinion := networkOpinion{
			calibrated: Temper(vote, e.Calibration.Temperature),
			position:   e.place(evidence.Embedding),
			atlas:      atlas,
			classes:    e.Calibration.Classes,
		}
		best := metrics.ArgMax(vote)
		return Score{
			Evidence:      evidence,
			Calibrated:    opinion.calibrated,
			Shares:        shares,
			Best:          best,
			Distance:      opinion.DistanceTo(best),
			MinConfidence: e.Calibration.MinConfidence,
			By:            e,
			Networks:      opinion,
		}
	}
}
