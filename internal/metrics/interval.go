package metrics

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mathext"
)

// Interval is a 95% confidence interval.
type Interval [2]float64

func (i Interval) String() string { return fmt.Sprintf("%.3f to %.3f", i[0], i[1]) }

// Estimate is scores with the interval of each, under its JSON name.
type Estimate struct {
	Scores
	Intervals map[string]Interval `json:"intervals"`
}

// Named returns the scores under their JSON names.
func (s Scores) Named() map[string]float64 {
	return map[string]float64{
		"accuracy": s.Accuracy, "kappa": s.Kappa,
		"macro_precision": s.MacroPrecision, "macro_recall": s.MacroRecall, "macro_f1": s.MacroF1,
		"weighted_precision": s.WeightedPrecision, "weighted_recall": s.WeightedRecall, "weighted_f1": s.WeightedF1,
	}
}

// Trial is a set of predictions to be scored.
type Trial struct {
	Classes          int
	Truth, Predicted []int
	// Groups marks the samples that are copies of each other. If nil, each stands alone.
	Groups []int
	// Abstains makes the last class an answer that is never true, and no class of the macro averages.
	Abstains bool
}

// Estimate scores the trial, with intervals from resampling its groups: copies are not independent evidence.
func (t Trial) Estimate() Estimate {
	const rounds = 1000
	t = t.compact()
	ignored := -1
	if t.Abstains {
		ignored = t.Classes - 1
	}
	var groups [][]int
	index := map[int]int{}
	for i := range t.Truth {
		id := i
		if t.Groups != nil {
			id = t.Groups[i]
		}
		if _, ok := index[id]; !ok {
			index[id], groups = len(groups), append(groups, nil)
		}
		groups[index[id]] = append(groups[index[id]], i)
	}
	c := NewConfusion(t.Classes, t.Truth, t.Predicted)
	e := Estimate{Scores: c.ScoresWithout(ignored), Intervals: map[string]Interval{}}
	rng := rand.New(rand.NewPCG(1, 1))
	draws := map[string][]float64{}
	for range rounds {
		clear(c)
		for range groups {
			for _, i := range groups[rng.IntN(len(groups))] {
				c.add(t.Truth[i], t.Predicted[i])
			}
		}
		for name, v := range c.ScoresWithout(ignored).Named() {
			draws[name] = append(draws[name], v)
		}
	}
	for name, values := range draws {
		slices.Sort(values)
		e.Intervals[name] = Interval{values[rounds/40], values[rounds-1-rounds/40]}
		// Resampling a perfect score gives a perfect score, however few the samples.
		if e.Accuracy == 1 {
			e.Intervals[name] = NewRate(len(groups), len(groups)).Interval
		}
	}
	return e
}

// compact drops the classes that never occur, so that a small trial is quick however many classes a model has.
func (t Trial) compact() Trial {
	present := slices.Concat(t.Truth, t.Predicted)
	if t.Abstains {
		present = append(present, t.Classes-1)
	}
	slices.Sort(present)
	present = slices.Compact(present)
	renumber := func(classes []int) []int {
		numbers := make([]int, len(classes))
		for i, class := range classes {
			numbers[i], _ = slices.BinarySearch(present, class)
		}
		return numbers
	}
	t.Classes = len(present)
	t.Truth = renumber(t.Truth)
	t.Predicted = renumber(t.Predicted)
	return t
}

// Rate is a share of a count, with its Clopper-Pearson interval.
type Rate struct {
	Count    int      `json:"count"`
	Of       int      `json:"of"`
	Share    float64  `json:"share"`
	Interval Interval `json:"interval"`
}

// NewRate returns count out of n.
func NewRate(count, n int) Rate {
	return Rate{count, n, Ratio(count, n), Interval{1 - UpperBound(n-count, n, 0.975), UpperBound(count, n, 0.975)}}
}

func (r Rate) String() string {
	return fmt.Sprintf("%.1f%% (%d of %d; %.1f to %.1f%%)", 100*r.Share, r.Count, r.Of, 100*r.Interval[0], 100*r.Interval[1])
}

// UpperBound returns the highest rate that is consistent, at a one-sided confidence, with count events in n trials.
func UpperBound(count, n int, confidence float64) float64 {
	if count >= n {
		return 1
	}
	return mathext.InvRegIncBeta(float64(count+1), float64(n-count), confidence)
}
