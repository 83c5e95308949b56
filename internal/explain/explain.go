// Package explain says why a model gave its verdict: as known samples and what is shared with them, as ranges of the file, and as heat maps.
package explain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/malkin-project/malkin/internal/facts"
	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/model"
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
	// Heat holds the Grad-CAM of each branch at each stage, and then the combined one at each. It is empty for a taught class.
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
	model *model.Model
	judge *judge
	// verdict is the score that a scan gives.
	verdict model.Score
	// score is the judge's, and so owes nothing to a look-up.
	score model.Score
	class int
	// taught is set for a class that the networks never pick.
	taught bool
	shared []sharedToken
	// pairSlopes is the gradient of the class's log odds at the pairs view.
	pairSlopes []float32

	data  *io.SectionReader
	facts *facts.Report
	// places is nil unless the tokens count.
	places *places
}

func (x *explainer) note(format string, args ...any) {
	x.Notes = append(x.Notes, fmt.Sprintf(format, args...))
}

// reader reads the file from its start.
func (x *explainer) reader() io.Reader { return io.NewSectionReader(x.data, 0, x.data.Size()) }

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
	v, err := readViews(c, data, layout)
	if err != nil {
		return nil, err
	}
	x, err := begin(c, r, v, o)
	if err != nil {
		return nil, err
	}
	x.Layout, x.data, x.facts = layout, io.NewSectionReader(data, 0, layout.Length), facts.Read(data, f.Start, facts.Structure)
	for _, step := range []func() error{x.findFields, x.findShared, x.findRegions, x.check} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	x.measureEntropy()
	return x.Explanation, nil
}

// readViews returns the views that the model's score depends on.
func readViews(c *model.Classifier, data *io.SectionReader, layout view.Layout) (*view.Views, error) {
	if c.Index == nil {
		return view.Render(data, layout.Length, c.Width, nil)
	}
	return view.Read(data, data.Size(), c.Width, nil)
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
	c.Describe(sample.Result, &x.verdict)
	x.Result = new(scan.Scanner).Decide(sample.Result)
	if x.taught {
		x.note("the sample was given as views, so there are no file offsets")
	} else {
		x.note("the sample was given as views, so there are maps but no file offsets")
	}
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
	x := &explainer{model: c.Model, verdict: scores[0], class: scores[0].Best}
	if o.Class != "" {
		if x.class = c.ClassOf("", o.Class); x.class < 0 {
			return nil, fmt.Errorf("the model has no class called %q; it has %s", o.Class, strings.Join(c.ClassNames(), ", "))
		}
	}
	x.Explanation = &Explanation{Images: v, Stage: o.Stage, Explanation: result.Explanation{
		Result: r, Class: c.Classes[x.class].Name, Probability: x.verdict.Calibrated[x.class], Regions: []result.Region{}, Maps: []result.Map{},
	}}
	if x.Stage == 0 {
		x.Stage = Stages
	}
	if verdict, _ := c.Verdict(&x.verdict); verdict == result.Unknown && o.Class == "" {
		x.Notes = append(x.Notes, fmt.Sprintf("the verdict is unknown, so this is the evidence for the best guess, %s", x.Class))
	}
	x.taught = c.Classes[x.class].Taught
	x.judge = newJudge(c, v, &x.verdict, x.class)
	x.score = x.verdict
	if x.judge.fused != nil {
		if scores, err = x.judge.scores(v); err != nil {
			return nil, err
		}
		x.score = scores[0]
	}
	x.noteSources()
	x.cite()
	if x.taught {
		return x, x.weighViews()
	}
	return x, errors.Join(x.drawHeat(), x.tracePairSlopes(), x.weighViews())
}

// noteSources says where the evidence comes from, if that is not plain.
func (x *explainer) noteSources() {
	switch {
	case x.judge.keptOwn:
		x.note("it is the only known sample of %s, so it is compared with itself", x.model.Classes[x.judge.own.Class].Name)
	case x.judge.own != nil:
		x.note("it is a known sample, so its verdict is a look-up; this is the evidence with it left out of the index, which gives %s %.1f%%",
			x.Class, 100*x.score.Calibrated[x.class])
	case x.judge.fused == nil && x.verdict.Match != nil:
		x.note("the index lacks the networks' training samples and does not recognise this one, so the networks judged it alone")
	}
	switch {
	case x.taught && x.judge.fused == nil:
		x.note("%s was taught, so only tokens can speak for it, and this sample has none", x.Class)
	case x.taught:
		x.note("%s was taught, so only tokens speak for it: the networks never saw it, and have no maps or header fields for it", x.Class)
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
