package metrics

import (
	"cmp"
	"slices"
)

// Confusion holds the diagonal and the margins of a confusion matrix, by class. Every score follows from those.
type Confusion []classCounts

type classCounts struct{ right, support, predicted int }

// NewConfusion counts pairs of true and predicted classes.
func NewConfusion(classes int, truth, predicted []int) Confusion {
	c := make(Confusion, classes)
	for i, t := range truth {
		c.add(t, predicted[i])
	}
	return c
}

func (c Confusion) add(truth, predicted int) {
	c[truth].support++
	c[predicted].predicted++
	if truth == predicted {
		c[truth].right++
	}
}

// Matrix counts samples by true class (row) and predicted class (column). It is for trials with few classes.
func (t Trial) Matrix() [][]int {
	matrix := make([][]int, t.Classes)
	for i := range matrix {
		matrix[i] = make([]int, t.Classes)
	}
	for i, truth := range t.Truth {
		matrix[truth][t.Predicted[i]]++
	}
	return matrix
}

// Mistake counts the samples of one class that were taken for another.
type Mistake struct{ Truth, Predicted, Samples int }

// Mistakes returns the cells off the matrix's diagonal that are not 0, commonest first.
func (t Trial) Mistakes() (mistakes []Mistake) {
	counts := map[[2]int]int{}
	for i, truth := range t.Truth {
		if truth != t.Predicted[i] {
			counts[[2]int{truth, t.Predicted[i]}]++
		}
	}
	for cell, n := range counts {
		mistakes = append(mistakes, Mistake{cell[0], cell[1], n})
	}
	slices.SortFunc(mistakes, func(a, b Mistake) int {
		return cmp.Or(b.Samples-a.Samples, a.Truth-b.Truth, a.Predicted-b.Predicted)
	})
	return mistakes
}
