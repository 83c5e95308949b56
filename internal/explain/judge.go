package explain

import (
	"slices"

	"github.com/malkin-project/malkin/internal/index"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/network"
	"github.com/malkin-project/malkin/internal/view"
)

// Hashes that no file has. A file that is being weighed goes by the first, so that the index
// cannot look it up. Its copy in the index, where one has to stay, goes by the second.
var weighedSHA256, copySHA256 = [32]byte{1}, [32]byte{2}

// A judge scores a sample and its altered copies by their evidence, always with the ensemble that gave the verdict.
type judge struct {
	panel *model.Panel
	vote  func(model.Evidence) model.Score
	// fused is the whole model. It is nil where the networks speak alone.
	fused *model.Classifier
	// own is the sample as the model's index holds it, if it does.
	own *index.Sample
	// keptOwn is set if the sample is the only one of its class, and so is compared with itself.
	keptOwn bool
}

// newJudge returns the judge of a class, for a sample that has been scored.
func newJudge(c *model.Classifier, v *view.Views, s *model.Score, class int) *judge {
	j := &judge{panel: c.Panels[slices.Index(c.Ensembles(), s.By)], vote: s.By.Judge()}
	indexSpeaks := s.Fused || s.Known || c.Classes[class].Taught
	if s.Match == nil || !indexSpeaks {
		return j
	}
	j.fused = new(*c)
	j.fused.Model = new(*c.Model)
	// A partial index falls silent as its evidence goes, which would put a step in the measure.
	j.fused.Fusion = new(*c.Fusion)
	j.fused.Fusion.Partial = false
	if s.Known {
		j.leaveOut(v)
	}
	return j
}

// leaveOut takes a known sample out of the judge's index, since it shares everything with itself.
func (j *judge) leaveOut(v *view.Views) {
	ix := j.fused.Index
	digest := v.Digest()
	own := ix.Samples[ix.Find(index.Sample{SHA256: v.SHA256, Digest: digest})]
	change := index.Change{Classes: len(j.fused.Classes), Keep: func(s index.Sample) int {
		if s == own || !s.HasSHA256() && s.Digest == digest {
			return -1
		}
		return s.Class
	}}
	j.own = &own
	j.keptOwn = ix.Counts()[own.Class] == 1
	if j.keptOwn {
		change.Add = []index.Entry{{Sample: index.Sample{SHA256: copySHA256, Class: own.Class}, Tokens: v.Tokens}}
	}
	j.fused.Index = ix.Changed(change)
}

// scores returns the calibrated score of each of some views.
func (j *judge) scores(views ...*view.Views) ([]model.Score, error) {
	scores := make([]model.Score, len(views))
	if j.fused == nil {
		evidence, err := j.panel.Examine(views)
		if err != nil {
			return nil, err
		}
		for i := range scores {
			scores[i] = j.vote(evidence[i])
		}
		return scores, nil
	}
	unnamed := make([]*view.Views, len(views))
	for i, v := range views {
		unnamed[i] = new(*v)
		unnamed[i].SHA256 = weighedSHA256
	}
	staged, err := j.fused.Stages(unnamed)
	for i, stages := range staged {
		scores[i] = *stages.Full
		if j.panel.Ensemble != j.fused.Full {
			scores[i] = *stages.Small
		}
	}
	return scores, err
}

// odds returns a class's log odds for each of some views. For the networks alone, they are from before calibration.
func (j *judge) odds(class int, views ...*view.Views) ([]float64, error) {
	odds := make([]float64, len(views))
	if j.fused != nil {
		scores, err := j.scores(views...)
		for i, s := range scores {
			odds[i] = model.LogOdds(s.Calibrated, class)
		}
		return odds, err
	}
	samples, release := network.Borrow(views)
	defer release()
	evidence, err := j.panel.Predict(samples)
	for i, e := range evidence {
		vote, _ := j.panel.Vote(j.panel.Weights(), e.Probabilities)
		odds[i] = model.LogOdds(vote, class)
	}
	return odds, err
}
