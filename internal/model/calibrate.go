package model

import (
	"cmp"
	"math"
	"slices"

	"github.com/malkin-project/malkin/internal/metrics"
	"github.com/malkin-project/malkin/internal/network"
)

// Calibration turns a vote into probabilities that can be believed, and says when not to answer.
type Calibration struct {
	Temperature float64 `json:"temperature"`
	// MinConfidence is the probability below which the verdict is unknown.
	MinConfidence float64            `json:"min_confidence"`
	Classes       []ClassCalibration `json:"classes"`
	// Samples counts the held-out samples that it was fitted on.
	Samples int `json:"samples"`
	// Prototypes holds embeddings from training, class after class.
	Prototypes network.Tensor `json:"-"`
}

// ClassCalibration is the reach of one class.
type ClassCalibration struct {
	Prototypes int `json:"prototypes"`
	// Limits are the distances, in features and in texture, beyond which the verdict is unknown.
	Limits [2]float64 `json:"limits"`
}

// Rejection sets how readily a model says unknown.
type Rejection struct {
	// Coverage is the share of rightly classified held-out samples that the distance limits should keep.
	Coverage float64 `json:"coverage,omitempty"`
	// MinConfidence fixes [Calibration.MinConfidence]. At 0 it is fitted.
	MinConfidence float64 `json:"min_confidence,omitempty"`
}

// DefaultCoverage loses one known sample in fifty to keep strangers out.
const DefaultCoverage = 0.98

const minTemperature, maxTemperature = 0.2, 10

// minLimit is about the distance between near copies.
const minLimit = 0.05

// Labelled is the evidence on samples whose classes are known.
type Labelled struct {
	Evidence []Evidence
	Truth    []int
}

// Calibrate fits the ensemble's calibration. Prototypes come from embeddings
// of each class, and everything else from samples that were not trained on.
func (e *Ensemble) Calibrate(classes []Class, embeddings [][][]float32, held Labelled, r Rejection) {
	c := Calibration{Classes: make([]ClassCalibration, len(classes)), Samples: len(held.Truth)}
	var rows [][]float32
	for class := range classes {
		picked := e.spread(embeddings[class], min(maxPrototypes, max(minPrototypes, prototypeBudget/len(classes))))
		c.Classes[class].Prototypes, rows = len(picked), append(rows, picked...)
	}
	c.Prototypes = network.Rows(rows)
	votes := make([][]float64, len(held.Truth))
	for i, evidence := range held.Evidence {
		votes[i], _ = e.Vote(e.Weights(), evidence.Probabilities)
	}
	c.Temperature = fitTemperature(votes, held.Truth)
	c.MinConfidence = cmp.Or(r.MinConfidence, fitConfidence(votes, held.Truth, c.Temperature))
	e.Calibration = c
	e.fitLimits(classes, votes, held, cmp.Or(r.Coverage, DefaultCoverage))
}

// temperedLoss is the log loss against targets that are right n+1 times in n+2,
// so that a perfect score on a few samples does not turn into certainty.
func temperedLoss(votes [][]float64, truth []int, temperature float64) float64 {
	return lossAt(logRatios(votes, truth), temperature)
}

// logRatios returns, for each vote, the log of each wrong class's probability over the right one's.
func logRatios(votes [][]float64, truth []int) [][]float64 {
	ratios := make([][]float64, len(votes))
	for i, vote := range votes {
		right := math.Log(max(vote[truth[i]], 1e-300))
		ratios[i] = make([]float64, 0, len(vote)-1)
		for class, p := range vote {
			if class != truth[i] {
				ratios[i] = append(ratios[i], math.Log(max(p, 1e-300))-right)
			}
		}
	}
	return ratios
}

// lossAt is temperedLoss, given the votes' logRatios.
func lossAt(ratios [][]float64, temperature float64) (sum float64) {
	doubt := 1 / float64(len(ratios)+2)
	for _, wrong := range ratios {
		against := 0.0 // the odds against the right class
		for _, ratio := range wrong {
			against += math.Exp(ratio / temperature)
		}
		against = min(max(against, 1e-300), 1e300)
		sum += (1-doubt)*math.Log1p(against) + doubt*math.Log1p(1/against)
	}
	return sum
}

// fitTemperature minimises that loss.
func fitTemperature(votes [][]float64, truth []int) float64 {
	const enough = 2000 // to fit one number, where each costs as much as there are classes
	if stride := len(votes) / enough; stride > 1 {
		votes, truth = everyNth(votes, stride), everyNth(truth, stride)
	}
	ratios := logRatios(votes, truth)
	loss := func(logT float64) float64 { return lossAt(ratios, math.Exp(logT)) }
	low, high := math.Log(minTemperature), math.Log(maxTemperature)
	for range 30 {
		if a, b := (2*low+high)/3, (low+2*high)/3; loss(a) < loss(b) {
			high = b
		} else {
			low = a
		}
	}
	return math.Exp((low + high) / 2)
}

func everyNth[T any](all []T, n int) (some []T) {
	for i := 0; i < len(all); i += n {
		some = append(some, all[i])
	}
	return some
}

// fitConfidence finds the lowest threshold from 0.6 to 0.9 above which 99.7% of the answers are right.
func fitConfidence(votes [][]float64, truth []int, temperature float64) float64 {
	confidences := make([]float64, len(votes))
	for i, vote := range votes {
		confidences[i] = slices.Max(Temper(vote, temperature))
	}
	for _, threshold := range []float64{0.6, 0.7, 0.8} {
		answered, wrong := 0, 0
		for i, confidence := range confidences {
			if confidence >= threshold {
				if answered++; metrics.ArgMax(votes[i]) != truth[i] {
					wrong++
				}
			}
		}
		if metrics.Ratio(wrong, answered) <= 0.003 {
			return threshold
		}
	}
	return 0.9
}

// fitLimits sets each class's limits to quantiles of held-out distances: those of all families together,
// or the class's own where it has enough samples to show that it is more varied than that.
func (e *Ensemble) fitLimits(classes []Class, votes [][]float64, held Labelled, coverage float64) {
	const enough = 20
	a := e.atlas()
	var pooled [2][]float64
	own := make([][2][]float64, len(classes))
	for i, class := range held.Truth {
		if metrics.ArgMax(votes[i]) != class {
			continue
		}
		for space, d := range a.distances(class, e.place(held.Evidence[i].Embedding)) {
			own[class][space] = append(own[class][space], d)
			if classes[class].Role == Family {
				pooled[space] = append(pooled[space], d)
			}
		}
	}
	level := (1 + coverage) / 2 // the two spaces share the loss
	for space := range pooled {
		shared := quantile(pooled[space], level)
		for class := range classes {
			limit := &e.Calibration.Classes[class].Limits[space]
			if *limit = shared; len(own[class][space]) >= enough {
				*limit = max(shared, quantile(own[class][space], level))
			}
		}
	}
}

// quantile is the conformal one: a new sample falls below it with the given probability.
// With too few samples to reach that, it is the largest, and a margin that grows with their spread.
func quantile(values []float64, level float64) float64 {
	slices.Sort(values)
	n := len(values)
	if rank := int(math.Ceil(float64(n+1) * level)); rank <= n {
		return max(minLimit, values[rank-1])
	} else if n == 0 {
		return minLimit
	}
	largest := values[n-1]
	return max(minLimit, largest+max((largest-values[n/2])/2, largest/float64(n+1)))
}
