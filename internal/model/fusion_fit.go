package model

import (
	"cmp"
	"math"
	"slices"
)

// Fit sets the weight, the temperature and the confidence threshold from the scores of held-out samples.
func (f *Fusion) Fit(held []Score, truth []int, classes []Class, r Rejection) {
	if r.MinConfidence > 0 {
		f.MinConfidence = r.MinConfidence
	}
	if len(held) == 0 {
		return
	}
	var own []float64 // each family sample's evidence for its family
	for i, s := range held {
		if classes[truth[i]].Role == Family {
			own = append(own, s.Match.Classes[truth[i]].Evidence)
		}
	}
	f.MinSupported = neededSupport(own)
	expected := expectedWeight(own)
	lowest := math.Inf(1)
	for _, weight := range []float64{0.06, 0.125, 0.25, 0.35, 0.5, 1, 2, 4} {
		trial := Fusion{NetworkWeight: weight, MinEvidence: f.MinEvidence}
		votes := make([][]float64, len(held))
		for i, s := range held {
			votes[i] = Softmax(trial.logits(s.Networks, indexOpinion{s.Match, f.MinEvidence}, len(classes)))
		}
		temperature := fitTemperature(votes, truth)
		// A small or easy validation part says little, and then the weight stays near what was expected.
		departure := math.Log(weight / expected)
		cost := temperedLoss(votes, truth, temperature) + 2*departure*departure
		if cost < lowest {
			lowest = cost
			f.NetworkWeight = weight
			f.Temperature = temperature
			f.MinConfidence = cmp.Or(r.MinConfidence, fitConfidence(votes, truth, temperature))
		}
	}
}

// expectedWeight gives the networks more say, the fewer held-out samples have evidence for their own family.
func expectedWeight(own []float64) float64 {
	supported := 1.0
	for _, evidence := range own {
		if evidence >= DefaultFusion.MinSupported {
			supported++
		}
	}
	share := supported / float64(1+len(own))
	return DefaultFusion.NetworkWeight / max(share*share, 1.0/16)
}

// neededSupport asks for more evidence where nearly every held-out sample has plenty, as little is then gained by asking for less.
func neededSupport(own []float64) float64 {
	const ceiling = 0.28
	if len(own) == 0 {
		return DefaultFusion.MinSupported
	}
	return min(max(DefaultFusion.MinSupported, justAbove(own, 0.1)/2), ceiling)
}

// FitEvidence raises the evidence that names a family above what nearly all strangers have.
// Families that are close kin would raise it without end, so it has a ceiling.
func (f *Fusion) FitEvidence(strangers []Score, classes []Class) {
	const ceiling = 0.6
	alone := make([]float64, len(strangers))
	supported := make([]float64, len(strangers))
	for i, s := range strangers {
		if classes[s.Best].Role != Family {
			continue
		}
		alone[i] = s.Match.Classes[s.Best].Evidence
		if s.vouchesFor(s.Best) && s.Networks.DistanceTo(s.Best) <= 1 {
			supported[i] = alone[i]
		}
	}
	f.MinEvidence = min(max(DefaultFusion.MinEvidence, justAbove(alone, 0.97)), ceiling)
	f.MinSupported = max(f.MinSupported, min(justAbove(supported, 0.97), f.MinEvidence/2))
}

// justAbove returns a threshold that a share of some values lie below.
func justAbove(values []float64, share float64) float64 {
	slices.Sort(values)
	return 1.01 * values[int(share*float64(len(values)-1))]
}

// forClasses returns the fusion for another number of classes. Each rival takes a little
// probability, so the temperature moves to keep the confidence of a typical verdict as it was.
func (f Fusion) forClasses(before, after int) *Fusion {
	const typicalLead = 3 // of the best class's logit over the others'
	sharpness := 1/f.Temperature + math.Log(float64(after-1)/float64(before-1))/typicalLead
	f.Temperature = 1 / min(max(sharpness, 1.0/maxTemperature), 1/minTemperature)
	return &f
}
