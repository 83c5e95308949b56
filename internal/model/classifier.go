package model

import (
	"cmp"
	"fmt"

	"github.com/malkin-project/malkin/internal/engine"
	"github.com/malkin-project/malkin/internal/filekind"
	"github.com/malkin-project/malkin/internal/index"
	"github.com/malkin-project/malkin/internal/provenance"
	"github.com/malkin-project/malkin/internal/view"
)

// Classifier is a model that is ready to run. It is safe for concurrent use.
type Classifier struct {
	*Model
	// Panels follows [Model.Ensembles].
	Panels []*Panel
	judges []func(Evidence) Score
	// untaughtJudges are those of the model without its lessons, if it has any.
	untaughtJudges []func(Evidence) Score
	// strictness multiplies distances. At 0 it leaves them as they were fitted.
	strictness float64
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
	if m.untaught != nil {
		for _, e := range m.untaught.Ensembles() {
			c.untaughtJudges = append(c.untaughtJudges, e.Judge())
		}
	}
	return c, nil
}

// Close frees the compiled networks.
func (c *Classifier) Close() {
	for _, p := range c.Panels {
		p.Close()
	}
}

// OnOneCore returns a classifier for callers that each have a core. The two share their networks.
func (c *Classifier) OnOneCore() *Classifier {
	changed := *c
	changed.Panels = nil
	for _, p := range c.Panels {
		changed.Panels = append(changed.Panels, &Panel{Ensemble: p.Ensemble, Runners: p.Runners, onOneCore: true})
	}
	return &changed
}

// CoreBatch is the best number of samples for such a caller to score at once.
// A cascade takes more, so that those which it passes on may fill a batch too.
func (c *Classifier) CoreBatch() int {
	size := 1
	for _, p := range c.Panels {
		size *= p.coreBatch()
	}
	return size
}

// WithStrictness returns a classifier that multiplies every distance by a factor, so that above 1 it says unknown
// more often. Below 1 it names more files, and passes and quarantines no more. The two share their networks.
func (c *Classifier) WithStrictness(factor float64) (*Classifier, error) {
	if !(factor >= 0.1 && factor <= 10) {
		return nil, fmt.Errorf("the strictness must be from 0.1 to 10, not %v", factor)
	}
	changed := *c
	changed.strictness = factor
	return &changed, nil
}

// BeforeItsTest returns the classifier as it was when it was tested: its index lacks the test part.
// The two share their networks.
func (c *Classifier) BeforeItsTest() *Classifier {
	if c.Index == nil {
		return c
	}
	changed := *c
	changed.Model = new(*c.Model)
	changed.Index = c.Index.Changed(index.Change{Classes: len(c.Classes), Keep: func(s index.Sample) int {
		if c.Parts[s.Digest].First() == provenance.Test {
			return -1
		}
		return s.Class
	}})
	return &changed
}

// Conclusive reports whether a cascade's first stage may answer with a score, given the confidence.
// It passes on whatever the index would let the large networks name, unless it names that itself.
func (c *Classifier) Conclusive(s *Score) bool {
	if s.Untaught != nil && !c.beforeLessons().Conclusive(s.Untaught) {
		return false
	}
	if s.Match == nil || s.Known || c.Fusion.Partial { // a name does not then depend on the evidence
		return s.Accepted()
	}
	nameable := c.nameable(s, cmp.Or(c.strictness, 1))
	if c.Classes[s.Best].Role == Family {
		return s.Accepted() || !nameable
	}
	return s.Accepted() && !nameable
}

// Score judges samples. With a cascade, the full ensemble sees only those that the small network passes on.
func (c *Classifier) Score(views ...*view.Views) ([]Score, error) {
	return answers(c.runStages(views, nil, false))
}

// ScoreAsStrangers scores each sample as if the model had never seen its class. That is exact
// for the index. The networks only lose that class's output, so they look better than they are.
func (c *Classifier) ScoreAsStrangers(views []*view.Views, classes []int) ([]Score, error) {
	return answers(c.runStages(views, classes, false))
}

func answers(staged []Stages, err error) ([]Score, error) {
	var scores []Score
	for _, stages := range staged {
		scores = append(scores, *stages.Answer)
	}
	return scores, err
}

// Stages holds a sample's score by each ensemble of a model.
type Stages struct {
	// Small is nil without a cascade. Answer is the one of the two that stands.
	Full, Small, Answer *Score
}

// Stages is [Classifier.Score] with every ensemble run on every sample.
func (c *Classifier) Stages(views []*view.Views) ([]Stages, error) {
	return c.runStages(views, nil, true)
}

// runStages takes samples through the cascade. leaveOut, if not nil, holds a class to forget for each.
func (c *Classifier) runStages(views []*view.Views, leaveOut []int, runAll bool) ([]Stages, error) {
	staged := make([]Stages, len(views))
	if c.Cascade != nil {
		small, err := c.judge(1, views, leaveOut)
		if err != nil {
			return nil, err
		}
		for i := range small {
			staged[i].Small = &small[i]
			if c.Conclusive(&small[i]) && small[i].Confidence() >= c.Cascade.Threshold {
				staged[i].Answer = &small[i]
			}
		}
	}
	var open []*Stages
	var batch []*view.Views
	var batchLeaveOut []int
	for i := range staged {
		if staged[i].Answer == nil || runAll {
			open = append(open, &staged[i])
			batch = append(batch, views[i])
			if leaveOut != nil {
				batchLeaveOut = append(batchLeaveOut, leaveOut[i])
			}
		}
	}
	full, err := c.judge(0, batch, batchLeaveOut)
	if err != nil {
		return nil, err
	}
	for i, stages := range open {
		stages.Full = &full[i]
		stages.Answer = cmp.Or(stages.Answer, stages.Full)
	}
	return staged, nil
}

// judge scores samples with one of the model's ensembles, and with its index.
func (c *Classifier) judge(ensemble int, views []*view.Views, leaveOut []int) ([]Score, error) {
	evidence, err := c.Panels[ensemble].Examine(views)
	if err != nil {
		return nil, err
	}
	scores := make([]Score, len(views))
	for i, v := range views {
		var forgotten *int
		if leaveOut != nil {
			forgotten = &leaveOut[i]
			evidence[i].forget(*forgotten)
		}
		scores[i] = c.judges[ensemble](evidence[i])
		c.complete(&scores[i], v, forgotten)
		if c.untaught != nil {
			scores[i].Untaught = c.withoutLessons(ensemble, evidence[i], v)
		}
	}
	return scores, nil
}

// citedSamples is how many known samples a verdict cites.
const citedSamples = 3

// complete adds to the networks' score all else that bears on the verdict.
func (c *Classifier) complete(s *Score, v *view.Views, leaveOut *int) {
	if c.Index != nil && v.Tokens != nil {
		c.fuse(s, c.Index.Match(index.Query{Tokens: v.Tokens, Neighbours: citedSamples, LeaveOut: leaveOut}), v)
		if leaveOut == nil {
			if known := c.find(v); known >= 0 {
				s.recognise(c.Index.Samples[known].Class)
				return
			}
		}
	}
	if kind := filekind.Of(v); !c.covers(s.Best, kind) {
		s.Foreign = kind
	}
	if c.strictness > 1 || c.strictness > 0 && c.Classes[s.Best].Role == Family {
		s.Loosened = s.Distance > 1
		s.Distance *= c.strictness
	}
}

// find returns the sample in the index that the views are of, or -1.
func (c *Classifier) find(v *view.Views) int {
	sample := index.Sample{SHA256: v.SHA256}
	if !sample.HasSHA256() || c.Index.HasViews() {
		sample.Digest = v.Digest()
	}
	return c.Index.Find(sample)
}

// Knows reports whether the index holds the file that has this SHA-256.
func (m *Model) Knows(sum [32]byte) bool {
	return m.Index != nil && m.Index.Find(index.Sample{SHA256: sum}) >= 0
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
