package train

import (
	"context"
	"errors"
	"fmt"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/durable"
	"github.com/malkin-project/malkin/internal/evaluate"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/view"
)

// TeachJob changes what a model knows, without training its networks.
type TeachJob struct {
	Model *model.Model
	// Data holds the samples to add or correct. With Load.Label, all of them have that label.
	Data []string
	Load dataset.Options
	// Forget names classes to remove, before the data is added.
	Forget []string
	// Output is the new model's file, which gives it its name unless Name does.
	Output, Name string
}

// Teach runs a job, and writes the new model.
func Teach(ctx context.Context, job TeachJob) (*model.Model, model.Taught, error) {
	examples, err := job.examples(ctx)
	if err != nil {
		return nil, model.Taught{}, err
	}
	m, taught, err := job.Model.Teach(examples, job.Forget)
	if err != nil {
		return nil, taught, err
	}
	if m.Name, err = modelName(job.Name, job.Output); err != nil {
		return nil, taught, err
	}
	return m, taught, m.Save(job.Output)
}

func (job *TeachJob) examples(ctx context.Context) (examples []model.Example, err error) {
	switch {
	case job.Output == "":
		return nil, errors.New("teaching needs the path of a model file to write")
	case len(job.Data) == 0 && job.Load.Label != "":
		return nil, fmt.Errorf("no samples of %s were given", job.Load.Label)
	case len(job.Data) == 0 && len(job.Forget) == 0:
		return nil, errors.New("there is nothing to teach: give samples, or a family to forget")
	}
	if err := durable.Check(job.Output, job.Data...); err != nil || len(job.Data) == 0 {
		return nil, err
	}
	job.Load.FileWidth = job.Model.Width
	set, err := dataset.Load(ctx, job.Data, job.Load)
	if err != nil {
		return nil, err
	}
	if err := evaluate.CheckSet(job.Model, set); err != nil {
		return nil, err
	}
	if !set.Tokens {
		return nil, errors.New("teaching needs each sample's tokens, and these views lack their .tokens files; render them again, or give the files themselves")
	}
	all := set.Where(func(*dataset.Sample) bool { return true })
	err = set.Chunks(ctx, all, func(start int, views []*view.Views) error {
		for i, v := range views {
			examples = append(examples, model.NewExample(set.Classes[set.Samples[start+i].Class], v))
		}
		return nil
	})
	return examples, err
}
