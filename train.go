package malkin

import (
	"context"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/progress"
	"github.com/malkin-project/malkin/internal/train"
)

// TrainOptions adjust training. A nil *TrainOptions means the defaults of `malkin train`.
type TrainOptions struct {
	// Recipe is "triview", "threatvision", "convnext-swin", or the name of one branch.
	Recipe string
	// Seed is 1 if left at zero.
	Seed int64
	// RowWidth is a number or "nataraj": how to render raw files, or how views were rendered.
	RowWidth string
	// Benign names the classes whose verdict is benign, if they are not called benign, clean or goodware.
	Benign []string
	// Settings overrides the recipe's, by the names of the flags of `malkin train`, such as {"epochs": "10"}.
	Settings map[string]string
	// Pretrained holds values of the --pretrained flag, such as "false".
	Pretrained []string
	// Resume goes on from the last epoch of an interrupted run.
	Resume bool
	// Log, if set, gets a line for each epoch and each finding about the data.
	Log func(line string)
	// Progress, if set, gets the state of the task at hand. A total of 0 is not known.
	Progress func(task string, done, total int)
}

// Scores are a model's scores on held-out samples. Samples is 0 if there were none.
type Scores struct {
	Samples           int
	Accuracy, MacroF1 float64
}

// Train trains a model on data sets, which are given as to `malkin train`, and writes it to the file output.
func Train(ctx context.Context, data []string, output string, o *TrainOptions) (Scores, error) {
	if o == nil {
		o = new(TrainOptions)
	}
	reporter := progress.Reporter{OnNote: o.Log, OnStep: o.Progress}
	load := dataset.Options{Progress: reporter}
	options := train.Options{Recipe: o.Recipe, Benign: o.Benign, Settings: o.Settings, Pretrained: o.Pretrained, Resume: o.Resume, Progress: reporter}
	if options.Seed = o.Seed; o.Seed == 0 {
		options.Seed = train.DefaultSeed
	}
	if o.RowWidth != "" {
		if err := load.Width.UnmarshalText([]byte(o.RowWidth)); err != nil {
			return Scores{}, err
		}
	}
	if err := options.Prepare(output, data); err != nil {
		return Scores{}, err
	}
	set, err := dataset.Load(ctx, data, load)
	if err != nil {
		return Scores{}, err
	}
	outcome, err := train.Run(ctx, set, options)
	if err == nil {
		err = outcome.Save(output, options.Checkpoints)
	}
	if err != nil || outcome.Report == nil {
		return Scores{}, err
	}
	return Scores{outcome.Report.Samples, outcome.Report.Accuracy, outcome.Report.MacroF1}, nil
}
