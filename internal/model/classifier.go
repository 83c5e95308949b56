package model

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/malkin-project/malkin/internal/engine"
	"github.com/malkin-project/malkin/internal/filekind"
	"github.com/malkin-project/malkin/internal/metrics"
	"github.com/malkin-project/malkin/internal/network"
	"github.com/malkin-project/malkin/internal/view"
)

// Evidence is what an ensemble's networks make of one sample, before any vote.
type Evidence struct {
	Members       []network.Prediction
	Probabilities [][]float64 // by member
	Embedding     []float32
}

// Panel is an ensemble whose networks are ready to run. It is safe for concurrent use.
type Panel struct {
	*Ensemble
	Runners []*network.Runner
}

// Open prepares an ensemble's networks.
func (e *Ensemble) Open(on engine.Engine) (*Panel, error) {
	p := &Panel{Ensemble: e}
	for _, m := range e.Members {
		r, err := network.NewRunner(on, m.Spec, m.Weights)
		if err == nil {
			err = network.Trust(on, m.Spec, m.Weights)
		}
		if err != nil {
			return nil, err
		}
		p.Runners = append(p.Runners, r)
	}
	return p, nil
}

// Close frees the compiled networks.
func (p *Panel) Close() {
	for _, r := range p.Runners {
		r.Close()
	}
}

// Predict runs every member on the samples. The evidence has no embeddings.
func (p *Panel) Predict(samples []*network.Sample) ([]Evidence, error) {
	all := make([]Evidence, len(samples))
	for _, r := range p.Runners {
		predictions, err := r.Predict(samples)
		if err != nil {
			return nil, err
		}
		for i, prediction := range predictions {
			all[i].Members = append(all[i].Members, prediction)
			all[i].Probabilities = append(all[i].Probabilities, Softmax(prediction.Logits))
		}
	}
	return all, nil
}

// Sensitivities differentiates the vote's log odds for each sample's class, member by member: [member][sample].
func (p *Panel) Sensitivities(samples []*network.Sample, classes []int) ([][]network.Sensitivity, error) {
	all, err := p.Predict(samples)
	if err != nil {
		return nil, err
	}
	directions := make([][][]float32, len(p.Runners))
	for i, evidence := range all {
		var logits [][]float32
		for _, member := range evidence.Members {
			logits = append(logits, member.Logits)
		}
		for member, slopes := range p.Slopes(logits, classes[i]) {
			directions[member] = append(directions[member], slopes)
		}
	}
	sensitivities := make([][]network.Sensitivity, len(p.Runners))
	for member, r := range p.Runners {
		if sensitivities[member], err = r.Sensitivities(samples, directions[member]); err != nil {
			return nil, err
		}
	}
	return sensitivities, nil
}

// ErrNeedsViews reports a sample that has only its plot, for a model that reads all three views.
var ErrNeedsViews = errors.New("the model also reads the head and pairs views, and this sample has only its plot")

// Examine runs every member on the views.
func (p *Panel) Examine(views []*view.Views) ([]Evidence, error) {
	if p.AllViews() && slices.ContainsFunc(views, func(v *view.Views) bool { return !v.Complete() }) {
		return nil, ErrNeedsViews
	}
	samples, release := network.Borrow(views)
	defer release()
	all, err := p.Predict(samples)
	for i := range all {
		for _, member := range all[i].Members {
			all[i].Embedding = append(all[i].Embedding, member.Features...)
		}
		all[i].Embedding = append(all[i].Embedding, texture(views[i], p.AllViews())...)
	}
	return all, err
}

// Score is a model's judgement of one sample.
type Score struct {
	Evidence
	// Calibrated holds the probability of each class, and Shares each member's part in the vote.
	Calibrated, Shares []float64
	Best               int
	// Distance is that to Best's prototypes, as a multiple of its limit.
	Distance float64
	// By is the ensemble that answered.
	By *Ensemble
	// Foreign is the sample's kind of file, if the model never saw that kind.
	Foreign filekind.Kind
}

// Confidence is the calibrated probability of the best class.
func (s *Score) Confidence() float64 { return s.Calibrated[s.Best] }

// Accepted reports whether the best class passes the rejection rule.
func (s *Score) Accepted() bool {
	return s.Foreign == "" && s.Distance <= 1 && s.Confidence() >= s.By.Calibration.MinConfidence
}

// Judge returns a function that votes on evidence and calibrates the outcome.
func (e *Ensemble) Judge() func(Evidence) Score {
	a, weights := e.atlas(), e.Weights()
	return func(evidence Evidence) Score {
		p, shares := e.Vote(weights, evidence.Probabilities)
		s := Score{Evidence: evidence, Calibrated: Temper(p, e.Calibration.Temperature), Shares: shares, Best: metrics.ArgMax(p), By: e}
		for space, d := range a.distances(s.Best, e.place(evidence.Embedding)) {
			s.Distance = max(s.Distance, d/e.Calibration.Classes[s.Best].Limits[space])
		}
		return s
	}
}

// Classifier is a model that is ready to run. It is safe for concurrent use.
type Classifier struct {
	*Model
	// Panels follows [Model.Ensembles].
	Panels []*Panel
	judges []func(Evidence) Score
}

// Open prepares a model's networks on a device.
func (m *Model) Open(device engine.Device) (*Classifier, error) {
	on, err := engine.Open(device)
	if err != nil {
		return nil, err
	}
	c := &Classifier{Model: m}
	for _, e := range m.Ensembles() {
		p, err := e.Open(on)
		if err != nil {
			return nil, fmt.Errorf("model %s: %w", m.Name, err)
		}
		c.Panels, c.judges = append(c.Panels, p), append(c.judges, e.Judge())
	}
	return c, nil
}

// Close frees the compiled networks.
func (c *Classifier) Close() {
	for _, p := range c.Panels {
		p.Close()
	}
}

// Answers reports whether the small network's score stands.
func (c *Cascade) Answers(s *Score) bool { return s.Accepted() && s.Confidence() >= c.Threshold }

// Score judges samples. With a cascade, the full ensemble sees only those that the small network passes on.
func (c *Classifier) Score(views ...*view.Views) ([]Score, error) {
	staged, err := c.runStages(views, false)
	if err != nil {
		return nil, err
	}
	scores := make([]Score, len(views))
	for i := range staged {
		scores[i] = *staged[i].Answer
	}
	return scores, nil
}

// Stages holds a sample's score by each ensemble of a model.
type Stages struct {
	// Small is nil without a cascade. Answer is the one of the two that stands.
	Full, Small, Answer *Score
}

// Stages is [Classifier.Score] with every ensemble run on every sample.
func (c *Classifier) Stages(views []*view.Views) ([]Stages, error) { return c.runStages(views, true) }

func (c *Classifier) runStages(views []*view.Views, runAll bool) ([]Stages, error) {
	staged := make([]Stages, len(views))
	if c.Cascade != nil {
		small, err := c.judge(1, views)
		if err != nil {
			return nil, err
		}
		for i := range small {
			staged[i].Small = &small[i]
			if c.Cascade.Answers(&small[i]) {
				staged[i].Answer = &small[i]
			}
		}
	}
	var open []*Stages
	var batch []*view.Views
	for i := range staged {
		if staged[i].Answer == nil || runAll {
			open = append(open, &staged[i])
			batch = append(batch, views[i])
		}
	}
	full, err := c.judge(0, batch)
	if err != nil {
		return nil, err
	}
	for i, stages := range open {
		stages.Full = &full[i]
		stages.Answer = cmp.Or(stages.Answer, stages.Full)
	}
	return staged, nil
}

// judge scores samples with one of the model's ensembles.
func (c *Classifier) judge(ensemble int, views []*view.Views) ([]Score, error) {
	evidence, err := c.Panels[ensemble].Examine(views)
	if err != nil {
		return nil, err
	}
	scores := make([]Score, len(views))
	for i, v := range views {
		scores[i] = c.judges[ensemble](evidence[i])
		if kind := filekind.Of(v); !c.covers(scores[i].Best, kind) {
			scores[i].Foreign = kind
		}
	}
	return scores, nil
}

// CheckWidth reports whether views of a row width suit the model. Where either width is unknown, they are taken on trust.
func (m *Model) CheckWidth(width view.RowWidth) error {
	if width != view.UnknownWidth && m.Width != view.UnknownWidth && width != m.Width {
		return fmt.Errorf("it was rendered at row width %v, and the model takes %v; render it again with --row-width %[2]v", width, m.Width)
	}
	return nil
}

// CheckFiles reports why the model cannot take raw files.
func (m *Model) CheckFiles() error {
	if m.Width == view.UnknownWidth {
		return fmt.Errorf("model %s takes views only (--input views): it was trained on images whose rendering is not known, "+
			"so a file cannot be drawn to match; if you know it, train again with --row-width", m.Name)
	}
	return nil
}
