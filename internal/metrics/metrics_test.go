package metrics_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/malkin-project/malkin/internal/metrics"
	kit "github.com/malkin-project/malkin/internal/testkit"
)

func TestAgainstScikitLearn(t *testing.T) {
	for _, c := range kit.JSON[[]struct {
		metrics.Trial
		Scores       map[string]float64
		Confusion    [][]int
		F1, Interval []float64
	}]("testdata/sklearn.json") {
		e, confusion := c.Estimate(), metrics.NewConfusion(c.Classes, c.Truth, c.Predicted)
		for name, want := range c.Scores {
			kit.Close(t, name, []float64{e.Named()[name]}, []float64{want}, 1e-12)
		}
		if !reflect.DeepEqual(c.Matrix(), c.Confusion) {
			t.Errorf("confusion %v, want %v", c.Matrix(), c.Confusion)
		}
		wrong, previous := 0, len(c.Truth)
		for _, m := range c.Mistakes() {
			if m.Truth == m.Predicted || m.Samples != c.Confusion[m.Truth][m.Predicted] || m.Samples > previous {
				t.Errorf("%+v is not the next commonest mistake", m)
			}
			wrong += m.Samples
			previous = m.Samples
		}
		right := 0
		for i, class := range confusion.Classes() {
			kit.Close(t, "f1", []float64{class.F1}, c.F1[i:i+1], 1e-12)
			right += c.Confusion[i][i]
		}
		if right+wrong != len(c.Truth) {
			t.Errorf("%d right and %d wrong, of %d", right, wrong, len(c.Truth))
		}
		rate := metrics.NewRate(right, len(c.Truth))
		kit.Close(t, "SciPy's interval", rate.Interval[:], c.Interval, 1e-9)
		if bootstrap := e.Intervals["accuracy"]; len(c.Truth) >= 200 {
			kit.Close(t, "the bootstrap interval", bootstrap[:], c.Interval, 0.015)
		}
	}
}

func TestCopiesDoNotNarrowAnInterval(t *testing.T) {
	once := metrics.Trial{Classes: 2, Truth: []int{0, 0, 1, 1, 1}, Predicted: []int{0, 1, 1, 1, 0}, Groups: []int{0, 1, 2, 3, 4}}
	copied := metrics.Trial{Classes: 2, Truth: slices.Repeat(once.Truth, 50), Predicted: slices.Repeat(once.Predicted, 50), Groups: slices.Repeat(once.Groups, 50)}
	if a, b := once.Estimate().Intervals["accuracy"], copied.Estimate().Intervals["accuracy"]; a != b {
		t.Errorf("%v became %v", a, b)
	}
}

func TestNoErrorsOn300FilesBoundTheRateAtOnePercent(t *testing.T) {
	kit.Close(t, "bounds", []float64{metrics.UpperBound(0, 300, 0.95), metrics.UpperBound(0, 3000, 0.95)}, []float64{0.01, 0.001}, 1e-4)
}

func TestCalibrationError(t *testing.T) {
	_, got := metrics.Reliability([]float64{0.95, 0.95, 0.55, 0.55}, []bool{true, false, true, true})
	kit.Close(t, "error", []float64{got}, []float64{0.45}, 1e-12)
}
