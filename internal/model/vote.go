package model

import (
	"math"
	"slices"

	"github.com/malkin-project/malkin/internal/metrics"
)

// Softmax turns logits into probabilities.
func Softmax[T float32 | float64](logits []T) []float64 {
	top, sum := slices.Max(logits), 0.0
	p := make([]float64, len(logits))
	for i, z := range logits {
		p[i] = math.Exp(float64(z - top))
		sum += p[i]
	}
	for i := range p {
		p[i] /= sum
	}
	return p
}

// Temper flattens or sharpens probabilities, as dividing their logits by a temperature does.
func Temper(p []float64, temperature float64) []float64 {
	logits := make([]float64, len(p))
	for i, v := range p {
		logits[i] = math.Log(max(v, 1e-300)) / temperature
	}
	return Softmax(logits)
}

// Weights returns the members' weights.
func (e *Ensemble) Weights() []float64 {
	weights := make([]float64, len(e.Members))
	for i, m := range e.Members {
		weights[i] = m.Weight
	}
	return weights
}

// Vote is the weighted mean of the members' probabilities. It also returns each member's share of it.
func (e *Ensemble) Vote(weights []float64, members [][]float64) (p, shares []float64) {
	p, shares = make([]float64, len(members[0])), slices.Clone(weights)
	total := 0.0
	for i := range shares {
		if e.Adaptive {
			shares[i] *= slices.Max(members[i])
		}
		total += shares[i]
	}
	for i, member := range members {
		shares[i] /= total
		for class, v := range member {
			p[class] += shares[i] * v
		}
	}
	return p, shares
}

// LogOdds is the log of a class's probability over that of all others. Unlike the probability, it does not saturate.
func LogOdds(p []float64, class int) float64 {
	return math.Log(max(p[class], 1e-300)) - math.Log(max(sumOfOthers(p, class), 1e-300))
}

// sumOfOthers is 1 - p[class], and stays exact where that is next to nothing.
func sumOfOthers(p []float64, class int) (sum float64) {
	for i, v := range p {
		if i != class {
			sum += v
		}
	}
	return sum
}

// Slopes returns the gradient of the vote's log odds for a class, with respect to each member's logits.
func (e *Ensemble) Slopes(logits [][]float32, class int) [][]float32 {
	members := make([][]float64, len(logits))
	for i := range members {
		members[i] = Softmax(logits[i])
	}
	vote, shares := e.Vote(e.Weights(), members)
	inFavour, against := max(vote[class], 1e-300), max(sumOfOthers(vote, class), 1e-300)
	slopes := make([][]float32, len(logits))
	for i, p := range members {
		others := sumOfOthers(p, class)
		// direct scales what a logit does to the member's probabilities, and byShare what it does to an adaptive share.
		direct := shares[i] * p[class] * (1/inFavour + 1/against)
		byShare := 0.0
		if e.Adaptive {
			byShare = shares[i] * (p[class]/inFavour - others/against)
		}
		top := metrics.ArgMax(p)
		slopes[i] = make([]float32, len(p))
		for k := range p {
			slope := -direct * p[k]
			if k == class {
				slope = direct * others
			}
			slope -= byShare * p[k]
			if k == top {
				slope += byShare
			}
			slopes[i][k] = float32(slope)
		}
	}
	return slopes
}

// SearchWeights tries every set of weights in steps of 0.05, and keeps the one with the best
// weighted F1 on the given samples. The lower log loss breaks a tie.
func (e *Ensemble) SearchWeights(samples []Evidence, truth []int) {
	steps := 20
	if len(e.Members) > 4 { // the grid grows as a power of the members
		steps = 10
	}
	weights, predicted := make([]float64, len(e.Members)), make([]int, len(samples))
	bestF1, bestLoss := -1.0, 0.0
	var try func(member, left int)
	try = func(member, left int) {
		if member < len(weights)-1 {
			for n := range left + 1 {
				weights[member] = float64(n) / float64(steps)
				try(member+1, left-n)
			}
			return
		}
		weights[member] = float64(left) / float64(steps)
		loss := 0.0
		for i, sample := range samples {
			p, _ := e.Vote(weights, sample.Probabilities)
			predicted[i], loss = metrics.ArgMax(p), loss-math.Log(max(p[truth[i]], 1e-12))
		}
		f1 := metrics.NewConfusion(e.Members[0].Spec.Classes, truth, predicted).Scores().WeightedF1
		if f1 > bestF1+1e-12 || f1 > bestF1-1e-12 && loss < bestLoss {
			bestF1, bestLoss = f1, loss
			for i, m := range e.Members {
				m.Weight = weights[i]
			}
		}
	}
	try(0, steps)
}
