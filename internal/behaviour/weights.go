package behaviour

import (
	"math"

	"github.com/malkin-project/malkin/internal/metrics"
	"github.com/malkin-project/malkin/internal/model"
)

// Basis is what a voter's weight is in proportion to.
type Basis string

// The bases. The paper uses the first in one place and the second in another.
const (
	ByAccuracy   Basis = "accuracy" // equation 6
	ByMacroF1    Basis = "macro-f1"
	ByDawidSkene Basis = "dawid-skene" // accuracy as estimated from agreement, with no labels
)

// Standing is one voter's weight, and the reason for it.
type Standing struct {
	Voter  string  `json:"voter"`
	Weight float64 `json:"weight"`
	Score  float64 `json:"score"`
	// Kappa is the voter's agreement with the truth, or with its estimate, beyond chance.
	Kappa     float64 `json:"kappa"`
	Abstained float64 `json:"abstained"`
	// Hopeless marks a voter that is right less than one time in ten, or hardly more often than by chance.
	Hopeless bool `json:"hopeless"`
}

// trial sets predictions against the truth. An abstention is an answer that is never right.
func trial(verdicts []*Verdict, same func(Label) Label, pick func(i int) Label) metrics.Trial {
	t := metrics.Trial{Classes: labels + 1, Abstains: true}
	for i, v := range verdicts {
		predicted := same(pick(i))
		if predicted < 0 {
			predicted = labels
		}
		t.Truth, t.Predicted = append(t.Truth, int(same(v.truth))), append(t.Predicted, int(predicted))
	}
	return t
}

// Standings weighs the voters by how they voted.
func Standings(names []string, verdicts []*Verdict, by Basis) []Standing {
	var estimated []float64
	if by == ByDawidSkene {
		verdicts, estimated = dawidSkene(verdicts, len(names))
	}
	standings, scores := make([]Standing, len(names)), make([]float64, len(names))
	for voter, name := range names {
		t := trial(verdicts, lenient, func(i int) Label { return verdicts[i].votes[voter] })
		c := metrics.NewConfusion(t.Classes, t.Truth, t.Predicted)
		s := c.ScoresWithout(labels)
		if scores[voter] = s.Accuracy; by == ByMacroF1 {
			scores[voter] = s.MacroF1
		} else if estimated != nil {
			scores[voter] = estimated[voter]
		}
		standings[voter] = Standing{name, 0, scores[voter], s.Kappa, metrics.Ratio(c.Classes()[labels].Predicted, len(verdicts)), s.Accuracy < 0.1 || s.Kappa < 0.05}
	}
	for voter, share := range Weighted.shares(scores) {
		standings[voter].Weight = share
	}
	return standings
}

// WeightsOf returns the weights of standings.
func WeightsOf(standings []Standing) (weights []float64) {
	for _, s := range standings {
		weights = append(weights, s.Weight)
	}
	return weights
}

// dawidSkene estimates each sample's label and each voter's accuracy from the votes alone, by
// expectation-maximisation over a confusion matrix for each voter. The verdicts come back with those labels as their truth.
func dawidSkene(verdicts []*Verdict, voters int) (labelled []*Verdict, accuracy []float64) {
	const rounds, smoothing = 50, 0.01
	beliefs := make([][]float64, len(verdicts))
	for i, v := range verdicts {
		counts := make([]float64, labels)
		for _, vote := range v.votes {
			if vote >= 0 {
				counts[lenient(vote)] += 3 // so that the start leans well towards the majority
			}
		}
		beliefs[i] = model.Softmax(counts)
	}
	for range rounds {
		var prior [labels]float64
		said, cast := make([][labels][labels]float64, voters), make([][labels]float64, voters) // by voter and true label
		accuracy = make([]float64, voters)
		for i, v := range verdicts {
			for truth, p := range beliefs[i] {
				prior[truth] += p
				for voter, vote := range v.votes {
					if vote >= 0 {
						said[voter][truth][lenient(vote)] += p
						cast[voter][truth] += p
					}
				}
			}
		}
		for voter := range accuracy {
			for label := range labels {
				accuracy[voter] += said[voter][label][label] / float64(len(verdicts))
			}
		}
		for i, v := range verdicts {
			likelihood := make([]float64, labels)
			for truth := range likelihood {
				likelihood[truth] = math.Log(prior[truth] + smoothing)
				for voter, vote := range v.votes {
					if vote >= 0 {
						likelihood[truth] += math.Log((said[voter][truth][lenient(vote)] + smoothing) / (cast[voter][truth] + labels*smoothing))
					}
				}
			}
			beliefs[i] = model.Softmax(likelihood)
		}
	}
	for i, v := range verdicts {
		labelled = append(labelled, &Verdict{votes: v.votes, truth: Label(metrics.ArgMax(beliefs[i]))})
	}
	return labelled, accuracy
}
