package behaviour

import (
	"cmp"
	"slices"
)

// Method is a way of counting votes.
type Method string

// The paper's four ensembles.
const (
	Uniform      Method = "uniform"      // the most votes
	Weighted     Method = "weighted"     // the most weight
	Hierarchical Method = "hierarchical" // Algorithm 1
	Gated        Method = "gated"        // Algorithm 1, without weak voters or narrow group majorities
)

// Methods lists them in the order of the paper's Table 4.
var Methods = []Method{Uniform, Weighted, Hierarchical, Gated}

// The stages that can decide.
const (
	StageAbstained = "abstained"
	StageFamily    = "family-majority"
	StageGroup     = "group-majority"
	StageScore     = "highest-score"
	StageRank      = "specificity"
)

const (
	// The paper gives no values for its gate. These are ours.
	gateVoter = 0.5     // of the mean weight, below which a voter is not heard
	gateGroup = 2.0 / 3 // of all weight, which a group needs

	// rounding keeps 0.1 + 0.4 from passing for more than half.
	rounding = 1e-9
)

// shares returns the weights as the method counts them, summing to 1.
func (m Method) shares(weights []float64) []float64 {
	shares, total := slices.Clone(weights), sum(weights)
	for i, w := range weights {
		if m == Uniform || total == 0 {
			shares[i] = 1
		} else if m == Gated && w/total < gateVoter/float64(len(weights))-rounding {
			shares[i] = 0
		}
	}
	total = sum(shares)
	for i := range shares {
		shares[i] /= total
	}
	return shares
}

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

// Decide counts votes. A majority is of all weight, so a voter without a label counts against every one.
func (m Method) Decide(votes []Label, weights []float64) (Label, string) {
	return m.decide(votes, m.shares(weights))
}

func (m Method) decide(votes []Label, shares []float64) (Label, string) {
	var scores [labels]float64
	for i, vote := range votes {
		if vote >= 0 {
			scores[vote] += shares[i]
		}
	}
	if sum(scores[:]) <= 0.5+rounding {
		return Abstained, StageAbstained
	}
	// top returns the highest-scoring label of a group, or of all; the first is the most specific.
	top := func(group string) (best Label, tied bool, total float64) {
		best = Abstained
		for label, score := range scores {
			if group != "" && Kinds()[label].Group != group {
				continue
			}
			if total += score; best < 0 || score > scores[best]+rounding {
				best, tied = Label(label), false
			} else if score > scores[best]-rounding {
				tied = true
			}
		}
		return best, tied, total
	}
	best, tied, _ := top("")
	if scores[best] > 0.5+rounding {
		return best, StageFamily
	}
	for label := 0; label < labels && (m == Hierarchical || m == Gated); label++ {
		if best, _, total := top(Kinds()[label].Group); total > 0.5+rounding && (m != Gated || total > gateGroup-rounding) {
			return best, StageGroup
		}
	}
	if tied {
		return best, StageRank
	}
	return best, StageScore
}

// maxOpen is the most unasked voters whose every possible answer is tried.
const maxOpen = 3

// settled reports whether no answers from the unasked voters could change the label.
func (m Method) settled(votes []Label, shares []float64) bool {
	var open []int
	abstained := 0.0
	for i, vote := range votes {
		if vote == Unasked && shares[i] > 0 {
			open = append(open, i)
		} else if vote == Abstained {
			abstained += shares[i]
		}
	}
	label, stage := m.decide(votes, shares)
	if stage == StageFamily || abstained >= 0.5-rounding || len(open) == 0 {
		return true
	} else if len(open) > maxOpen {
		return false
	}
	trial := slices.Clone(votes)
	for trial[open[0]] = Abstained; trial[open[0]] < labels; trial[open[0]]++ {
		if other, _ := m.decide(trial, shares); other != label || !m.settled(trial, shares) {
			return false
		}
	}
	return true
}

// Next returns the fewest voters, heaviest first, whose agreement would settle the vote. It is empty once the vote is settled.
func (m Method) Next(votes []Label, weights []float64) []int {
	shares := m.shares(weights)
	if m.settled(votes, shares) {
		return nil
	}
	var open []int
	for i, vote := range votes {
		if vote == Unasked && shares[i] > 0 {
			open = append(open, i)
		}
	}
	slices.SortStableFunc(open, func(a, b int) int { return cmp.Compare(shares[b], shares[a]) })
	for n := 1; n < len(open); n++ {
		for label := range Label(labels) {
			trial := slices.Clone(votes)
			for _, voter := range open[:n] {
				trial[voter] = label
			}
			if m.settled(trial, shares) {
				return open[:n]
			}
		}
	}
	return open
}
