// Package explain says why a model gave its verdict: as heat maps, and as ranges of the file.
package explain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/facts"
	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/network"
	"github.com/malkin-project/malkin/internal/scan"
	"github.com/malkin-project/malkin/internal/view"
	"github.com/malkin-project/malkin/result"
)

// Options say what to explain.
type Options struct {
	// Class is the class to find the evidence for. If empty, it is the best one.
	Class string
	// Stage is the Grad-CAM stage, from 1 to 4, behind the combined map. If 0, it is the last.
	Stage int
}

// Stages is the number of Grad-CAM stages that every network has.
const Stages = 4

// Explanation is the document, and the pictures that go with it.
type Explanation struct {
	result.Explanation
	Images *view.Views `json:"-"`
	// Heat holds the Grad-CAM of each branch at each stage, and then the combined one at each.
	Heat []Heat `json:"-"`
	// Stage is the stage that was asked for.
	Stage int `json:"-"`
	// PairsHeat is each cell's part in the evidence, scaled to at most 1.
	PairsHeat []float32 `json:"-"`
	// Layout and Entropy are set for a sample whose bytes are at hand. Entropy has a value for each band of the plot.
	Layout  view.Layout `json:"-"`
	Entropy []float64   `json:"-"`
}

// An explainer works on one sample.
type explainer struct {
	*Explanation
	panel *model.Panel
	judge func(model.Evidence) model.Score
	score model.Score
	class int
	// pairSlopes is the gradient of the class's log odds at the pairs view.
	pairSlopes []float32

	data  *io.SectionReader
	facts *facts.Report
}

// File explains a file that has been read as bytes.
func File(ctx context.Context, c *model.Classifier, f *intake.File, o Options) (*Explanation, error) {
	if err := c.CheckFiles(); err != nil {
		return nil, err
	}
	scanner := scan.Scanner{Classifier: c, Facts: true}
	r := scanner.Decide(scanner.File(ctx, f))
	if r.Family == nil {
		return nil, fmt.Errorf("%s cannot be explained: %s", r.Path, r.Error)
	}
	data := f.Reader(ctx)
	layout, err := view.Measure(data, f.Size, c.Width)
	if err != nil {
		return nil, err
	}
	v, err := view.Render(data, layout.Length, c.Width, nil)
	if err != nil {
		return nil, err
	}
	x, err := begin(c, r, v, o)
	if err != nil {
		return nil, err
	}
	x.Layout, x.data, x.facts = layout, io.NewSectionReader(data, 0, layout.Length), facts.Read(data, f.Start, facts.Structure)
	for _, step := range []func() error{x.findFields, x.findRegions, x.check} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	x.measureEntropy()
	return x.Explanation, nil
}

// Views explains a sample that is known only by its views, and so has maps but no regions.
func Views(c *model.Classifier, sample *scan.Rendered, o Options) (*Explanation, error) {
	if sample.Status != result.OK {
		return nil, fmt.Errorf("%s cannot be explained: %s", sample.Path, sample.Error)
	}
	x, err := begin(c, sample.Result, &sample.Views, o)
	if err != nil {
		return nil, err
	}
	c.Describe(sample.Result, &x.score)
	x.Result = new(scan.Scanner).Decide(sample.Result)
	x.Notes = append(x.Notes, "the sample was given as views, so there are maps but no file offsets")
	return x.Explanation, x.findFields()
}

// begin does all that needs only the views.
func begin(c *model.Classifier, r *result.Result, v *view.Views, o Options) (*explainer, error) {
	if o.Stage < 0 || o.Stage > Stages {
		return nil, fmt.Errorf("the stage must be from 1 to %d", Stages)
	}
	scores, err := c.Score(v)
	if err != nil {
		return nil, err
	}
	x := &explainer{score: scores[0], class: scores[0].Best, judge: scores[0].By.Judge(), panel: c.Panels[slices.Index(c.Ensembles(), scores[0].By)]}
	if o.Class != "" {
		if x.class = c.ClassOf("", o.Class); x.class < 0 {
			return nil, fmt.Errorf("the model has no class called %q; it has %s", o.Class, strings.Join(c.ClassNames(), ", "))
		}
	}
	x.Explanation = &Explanation{Images: v, Stage: o.Stage, Explanation: result.Explanation{
		Result: r, Class: c.Classes[x.class].Name, Probability: x.score.Calibrated[x.class], Regions: []result.Region{},
	}}
	if x.Stage == 0 {
		x.Stage = Stages
	}
	if verdict, _ := c.Verdict(&x.score); verdict == result.Unknown && o.Class == "" {
		x.Notes = append(x.Notes, fmt.Sprintf("the verdict is unknown, so this is the evidence for the best guess, %s", x.Class))
	}
	members, err := x.panel.Sensitivities([]*network.Sample{network.NewSample(v)}, []int{x.class})
	if err != nil {
		return nil, err
	}
	x.pairSlopes = make([]float32, view.PairsSize)
	for _, member := range members {
		for i, slope := range member[0].Pairs {
			x.pairSlopes[i] += slope
		}
	}
	return x, errors.Join(x.drawHeat(), x.weighViews())
}

// odds returns the vote's log odds for the class, for each of some altered views.
func (x *explainer) odds(views ...*view.Views) ([]float64, error) {
	samples, release := network.Borrow(views)
	defer release()
	evidence, err := x.panel.Predict(samples)
	odds := make([]float64, len(evidence))
	for i, e := range evidence {
		vote, _ := x.panel.Vote(x.panel.Weights(), e.Probabilities)
		odds[i] = model.LogOdds(vote, x.class)
	}
	return odds, err
}

// weighViews finds each view's share of the evidence: its Shapley value, against views that are blank.
func (x *explainer) weighViews() error {
	if !x.panel.AllViews() {
		x.Views = map[string]float64{"plot": 1}
		return nil
	}
	coalitions := make([]*view.Views, 8) // bit k of the index says that view k is there
	for present := range coalitions {
		coalitions[present] = new(*x.Images)
		for k, image := range coalitions[present].Images() {
			if present>>k&1 == 0 {
				*image = make([]byte, len(*image))
			}
		}
	}
	odds, err := x.odds(coalitions...)
	if err != nil {
		return err
	}
	values := make([]float64, 3)
	for k := range values {
		for others := range coalitions {
			if others>>k&1 == 0 {
				weight := 1.0 / 6
				if others == 0 || others|1<<k == 7 {
					weight = 1.0 / 3
				}
				values[k] += weight * (odds[others|1<<k] - odds[others])
			}
		}
	}
	normalise(values)
	x.Views = map[string]float64{"plot": values[view.Plot], "head": values[view.Head], "pairs": values[view.Pairs]}
	x.PairsHeat = make([]float32, view.PairsSize)
	for i, p := range x.Images.Pairs {
		x.PairsHeat[i] = max(0, x.pairSlopes[i]*float32(p))
	}
	rescale(x.PairsHeat)
	return nil
}

// normalise drops what is negative, and makes the rest sum to 1 if there is any.
func normalise(values []float64) {
	sum := 0.0
	for i := range values {
		values[i] = max(values[i], 0)
		sum += values[i]
	}
	for i := 0; i < len(values) && sum > 0; i++ {
		values[i] /= sum
	}
}

func (x *explainer) measureEntropy() {
	const sample = 64 << 10 // of a band in a large file
	bands := max(1, min(view.PlotSide, x.Layout.Length/256))
	for i := range bands {
		from, to := i*x.Layout.Length/bands, (i+1)*x.Layout.Length/bands
		x.Entropy = append(x.Entropy, facts.Entropy(x.data, from, min(to-from, sample)))
	}
}
