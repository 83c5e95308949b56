// Package metrics scores predictions as scikit-learn does, and says how sure each score is.
package metrics

// Class holds the scores of one class.
type Class struct {
	Precision float64 `json:"precision"`
	Recall    float64 `json:"recall"`
	F1        float64 `json:"f1"`
	Support   int     `json:"support"`
	Predicted int     `json:"predicted"`
}

// Scores sums up predictions. The macro averages are over the classes that are true or predicted at least once.
type Scores struct {
	Accuracy          float64 `json:"accuracy"`
	MacroPrecision    float64 `json:"macro_precision"`
	MacroRecall       float64 `json:"macro_recall"`
	MacroF1           float64 `json:"macro_f1"`
	WeightedPrecision float64 `json:"weighted_precision"`
	WeightedRecall    float64 `json:"weighted_recall"`
	WeightedF1        float64 `json:"weighted_f1"`
	Kappa             float64 `json:"kappa"`
}

// Ratio is a divided by b, or 0 when b is.
func Ratio[T int | float64](a, b T) float64 {
	if b == 0 {
		return 0
	}
	return float64(a) / float64(b)
}

// Classes scores each class.
func (c Confusion) Classes() []Class {
	classes := make([]Class, len(c))
	for i, counts := range c {
		classes[i] = counts.scores()
	}
	return classes
}

func (n classCounts) scores() Class {
	return Class{
		Precision: Ratio(n.right, n.predicted),
		Recall:    Ratio(n.right, n.support),
		F1:        Ratio(2*n.right, n.predicted+n.support),
		Support:   n.support,
		Predicted: n.predicted,
	}
}

// Scores averages over the classes.
func (c Confusion) Scores() Scores { return c.ScoresWithout(-1) }

// ScoresWithout leaves one class out of the macro averages: that of an answer, such as "unknown", which is never true.
func (c Confusion) ScoresWithout(ignored int) (s Scores) {
	var present, total, right, chance float64
	for i, counts := range c {
		k := counts.scores()
		if k.Support+k.Predicted == 0 || i == ignored {
			continue
		}
		n := float64(k.Support)
		present, total, right, chance = present+1, total+n, right+float64(counts.right), chance+n*float64(k.Predicted)
		s.MacroPrecision, s.MacroRecall, s.MacroF1 = s.MacroPrecision+k.Precision, s.MacroRecall+k.Recall, s.MacroF1+k.F1
		s.WeightedPrecision, s.WeightedF1 = s.WeightedPrecision+n*k.Precision, s.WeightedF1+n*k.F1
	}
	accuracy, chance := Ratio(right, total), Ratio(chance, total*total)
	return Scores{
		accuracy, Ratio(s.MacroPrecision, present), Ratio(s.MacroRecall, present), Ratio(s.MacroF1, present),
		Ratio(s.WeightedPrecision, total), accuracy, Ratio(s.WeightedF1, total), Ratio(accuracy-chance, 1-chance),
	}
}

// Bin is one bar of a reliability diagram.
type Bin struct {
	Confidence float64 `json:"confidence"`
	Accuracy   float64 `json:"accuracy"`
	Samples    int     `json:"samples"`
}

// Reliability sorts predictions into ten bins by confidence, and returns the
// expected calibration error: the mean gap between confidence and accuracy.
func Reliability(confidence []float64, right []bool) (bins []Bin, expectedError float64) {
	bins = make([]Bin, 10)
	for i, c := range confidence {
		b := &bins[min(int(c*float64(len(bins))), len(bins)-1)]
		b.Confidence += c
		b.Samples++
		if right[i] {
			b.Accuracy++
		}
	}
	for i, b := range bins {
		expectedError += Ratio(max(b.Accuracy-b.Confidence, b.Confidence-b.Accuracy), float64(len(right)))
		bins[i].Confidence, bins[i].Accuracy = Ratio(b.Confidence, float64(b.Samples)), Ratio(b.Accuracy, float64(b.Samples))
	}
	return bins, expectedError
}

// ArgMax returns the index of the first largest value.
func ArgMax[T int | float32 | float64](values []T) (best int) {
	for i, v := range values {
		if v > values[best] {
			best = i
		}
	}
	return best
}
