package train

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/durable"
	"github.com/malkin-project/malkin/internal/evaluate"
)

// Job is a whole training run, from the paths of data sets to a model.
type Job struct {
	Options
	Data []string
	Load dataset.Options
	// Output is the model's file. Without one, nothing is written and no checkpoints are kept.
	Output string
	// Folds, if not 0, scores by cross-validation. Without an Output, that is all that is done.
	Folds int
}

// Train runs a job. The command, the Go API and the service all train through it.
func Train(ctx context.Context, job Job) (*Outcome, error) {
	if err := job.prepare(); err != nil {
		return nil, err
	}
	set, err := dataset.Load(ctx, job.Data, job.Load)
	if err != nil {
		return nil, err
	}
	var folds *evaluate.Report
	if job.Folds != 0 {
		folds, err = CrossValidate(ctx, set, job.Folds, job.Options)
		if err != nil {
			return nil, err
		}
		if job.Output == "" {
			return &Outcome{Set: set, Report: folds}, nil
		}
	}
	outcome, err := Run(ctx, set, job.Options)
	if err != nil {
		return nil, err
	}
	if folds != nil { // which say more than the one test part does
		outcome.Report = folds
		outcome.Model.Card.Scores = folds.Estimate
		outcome.Model.Card.ScoredOn = folds.ScoredOn
	}
	if job.Output == "" {
		return outcome, nil
	}
	if err := outcome.Model.Save(job.Output); err != nil {
		return nil, err
	}
	discard(job.Checkpoints)
	if outcome.Report != nil {
		outcome.Report.Model = outcome.Model.ID()
	}
	return outcome, nil
}

// prepare fills in what follows from the job's other fields, and reports all that is wrong before any data is read.
func (job *Job) prepare() (err error) {
	if job.Output != "" {
		job.Checkpoints = job.Output + ".checkpoints"
	}
	if job.Name, err = modelName(job.Name, job.Output); err != nil {
		return err
	}
	job.Load.Progress = job.Progress
	job.Load.TLSH = true
	if job.ByTime && job.Folds != 0 {
		return errors.New("--folds cannot go with --split time: folds mix old samples with new")
	}
	for _, earlier := range job.earlier() {
		job.Load.FileWidth = earlier.Width
	}
	if err := job.check(); err != nil {
		return err
	}
	return durable.Check(job.Output, job.Data...)
}

// modelName returns the name that was asked for or, failing that, the file's.
func modelName(asked, output string) (string, error) {
	name := asked
	if name == "" && output != "" {
		name = strings.TrimSuffix(filepath.Base(output), filepath.Ext(output))
	}
	if strings.ContainsFunc(name, unicode.IsControl) {
		return "", errors.New("the model's name holds a control character; choose another with --name")
	}
	return name, nil
}
