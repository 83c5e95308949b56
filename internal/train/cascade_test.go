package train

import (
	"testing"

	"github.com/malkin-project/malkin/internal/model"
)

func TestTheCascadeAnswersAsFarAsItLosesNoAccuracy(t *testing.T) {
	// The first stage always says class 0, with falling confidence. It differs from the large networks from sample 300 on, and at 250.
	for name, c := range map[string]struct {
		truthWhereTheyDiffer, answered, agreed int
	}{
		"the large networks are right": {1, 300, 299},
		"the first stage is right":     {0, 500, 299},
		"neither is right":             {2, 500, 299},
	} {
		var staged []model.Stages
		truth := make([]int, 500)
		for i := range truth {
			stages := model.Stages{Small: &model.Score{Calibrated: []float64{1 - float64(i)/1000}}, Full: new(model.Score)}
			if i == 250 || i >= 300 {
				stages.Full.Best = 1
				truth[i] = c.truthWhereTheyDiffer
			}
			staged = append(staged, stages)
		}
		cascade := new(model.Cascade)
		fitThreshold(&model.Classifier{Model: &model.Model{Cascade: cascade}}, staged, truth)
		if cascade.Answered.Count != c.answered || cascade.Agreement.Count != c.agreed {
			t.Errorf("%s: %+v", name, cascade)
		}
		for i := range staged {
			if (staged[i].Small.Confidence() >= cascade.Threshold) != (i < c.answered) {
				t.Errorf("%s: the threshold %v is wrong for sample %d", name, cascade.Threshold, i)
			}
		}
	}
}
