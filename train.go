package malkin

import (
	"cmp"
	"context"
	"errors"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/progress"
	"github.com/malkin-project/malkin/internal/train"
)

// LabelOptions say how to read label files, as the flags of the same names do. The zero value decides by each file's content.
type LabelOptions struct {
	// FileColumn holds paths or hashes, and LabelColumn families. DateColumn and SplitColumn may be "none".
	FileColumn, LabelColumn, DateColumn, SplitColumn string
	// Sheet is the sheet of a workbook.
	Sheet string
	// KeepVendorNames keeps a name such as Trojan:Win32/Alpha.A whole.
	KeepVendorNames bool
	// Aliases is the path of a CSV file of alias and family. It applies to the names of class folders too.
	Aliases string
}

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
	// Labels say how to read label files.
	Labels LabelOptions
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
	job := train.Job{Data: data, Output: output}
	job.Load.Labels = dataset.LabelOptions(o.Labels)
	job.Recipe = o.Recipe
	job.Benign = o.Benign
	job.Settings = o.Settings
	job.Pretrained = o.Pretrained
	job.Resume = o.Resume
	job.Seed = cmp.Or(o.Seed, train.DefaultSeed)
	job.Progress = progress.Reporter{OnNote: o.Log, OnStep: o.Progress}
	if output == "" {
		return Scores{}, errors.New("training needs the path of a model file to write")
	}
	if o.RowWidth != "" {
		if err := job.Load.Width.UnmarshalText([]byte(o.RowWidth)); err != nil {
			return Scores{}, err
		}
	}
	outcome, err := train.Train(ctx, job)
	if err != nil || outcome.Report == nil || outcome.Report.Estimate == nil {
		return Scores{}, err
	}
	return Scores{outcome.Report.Samples, outcome.Report.Accuracy, outcome.Report.MacroF1}, nil
}
