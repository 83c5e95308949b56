package cli

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/spf13/cobra"

	"github.com/malkin-project/malkin/internal/evaluate"
	"github.com/malkin-project/malkin/internal/index"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/present"
	"github.com/malkin-project/malkin/internal/train"
)

type trainFlags struct {
	train.Job
	data           dataFlags
	format         reportFormat
	from, types    string
	teachers, join []string
	index          bool
}

func (a *app) trainCommand() *cobra.Command {
	var t trainFlags
	c := &cobra.Command{
		Use:   "train DATA... -o MODEL",
		Short: "Train a model on labelled samples",
		Long: "Train a model on labelled samples: a folder for each class, an archive of such folders, or a CSV of path and label.\n\n" +
			"The flags from --epochs on override the recipe's own settings.",
		Example: "  malkin train samples/ -o families.malkin\n  malkin train --recipe threatvision --row-width nataraj malimg/ -o tv.malkin\n" +
			"  malkin train --from families.malkin new-samples/ -o families-2.malkin",
		Args: needs("a data set"),
		RunE: func(c *cobra.Command, paths []string) error {
			err := t.run(c, a, paths)
			if errors.Is(err, context.Canceled) && t.Output != "" {
				return fmt.Errorf("%w; the same command with --resume goes on from the last epoch", err)
			}
			return err
		},
	}
	f := c.Flags()
	f.SortFlags = false
	f.StringVarP(&t.Output, "output", "o", "", "the model `file` to write")
	f.StringVar(&t.Recipe, "recipe", "", "one of "+strings.Join(train.Recipes(), ", ")+", or several joined by + (default "+train.DefaultRecipe+")")
	suggest(c, "recipe", train.Recipes())
	f.StringArrayVar(&t.Benign, "benign", nil, "a `class` whose verdict is benign (default: one called benign, clean or goodware)")
	f.StringArrayVar(&t.Background, "background", nil, "a `class` of harmless files whose verdict is unknown")
	f.BoolVar(&t.Resume, "resume", false, "go on from the last epoch of an interrupted run")
	f.IntVar(&t.Folds, "folds", 0, "cross-validate in this many folds; with -o, then train the model too")
	f.StringVar(&t.from, "from", "", "fine-tune this `model`, adding any new classes")
	f.StringArrayVar(&t.teachers, "teacher", nil, "distil from this `model` (repeatable)")
	f.StringArrayVar(&t.join, "join", nil, "add this `model`'s trained networks to the vote (repeatable)")
	f.BoolVar(&t.Cascade, "cascade", false, "put a small distilled network and an index in front, to answer where it is sure")
	numbersFlag(c, &t.Weights, "weights", nil, "fix the vote's `weights`, such as 0.5,0.4,0.1 (default: a grid search)")
	f.BoolVar(&t.Adaptive, "adaptive", false, "scale each branch's weight by its confidence")
	f.StringArrayVar(&t.Pretrained, "pretrained", nil, "=false for random weights, or =[ARCH=]SOURCE, a hub repository or a .safetensors file")
	f.Lookup("pretrained").NoOptDefVal = "true"
	f.StringVar(&t.Wavelet, "wavelet", "haar", "the wavelet: haar, db2 or db3")
	f.IntVar(&t.Levels, "levels", 1, "the levels of wavelet bands, up to 4")
	f.BoolVar(&t.PlotOnly, "plot-only", false, "have triview read the plot alone, as the papers do")
	f.BoolVar(&t.index, "index", false, "add an index of the samples' tokens (default: on for triview, off for the papers' recipes)")
	f.IntVar(&t.IndexTokens, "index-tokens", index.DefaultBudget, "the most tokens that the index keeps; each takes about 4 bytes of the file")
	f.BoolVar(&t.Narrow, "narrow", false, "use tiny versions of the networks, to try a recipe in seconds")
	f.Float64Var(&t.Coverage, "coverage", 0, fmt.Sprintf("the share of known samples that the distance limits keep; lower says unknown more (default %v, or that of --from)", model.DefaultCoverage))
	f.Float64Var(&t.MinConfidence, "min-confidence", 0, "say unknown below this confidence (default: fitted, from 0.6 to 0.9)")
	f.Float64Var(&t.MaxFalsePositives, "max-false-positives", 0, fmt.Sprintf("the highest measured bound that allows quarantine (default %v, or that of --from)", train.DefaultMaxFalsePositives))
	f.StringVar(&t.Name, "name", "", "the model's name in results (default: its file's)")
	f.StringVar(&t.Scope, "scope", "", "a statement of what the model knows, for its card and the scan summary")
	f.StringVar(&t.types, "threat-types", "", "a CSV `file` of family and type, to store in the model")
	splitFlags(c, &t.Splitter)
	deviceFlag(c, &t.Device)
	t.format.add(c)
	t.data.add(c)
	t.Settings = map[string]string{}
	for _, s := range train.Describe() {
		flag := f.VarPF(&value{"", strings.TrimSuffix(s.Kind.String(), "64"), func(text string) error {
			t.Settings[s.Name] = text
			return nil
		}}, s.Name, "", s.Help)
		if s.Kind == reflect.Bool {
			flag.NoOptDefVal = "true"
		}
	}
	return c
}

// loadFiles loads the models and tables that the flags name.
func (t *trainFlags) loadFiles() (err error) {
	if t.Teachers, err = loadModels(t.teachers); err != nil {
		return err
	}
	if t.Join, err = loadModels(t.join); err != nil {
		return err
	}
	if t.from != "" {
		if t.From, err = loadModel(t.from); err != nil {
			return err
		}
	}
	if t.types != "" {
		t.Threats, err = model.LoadThreats(t.types)
	}
	return err
}

func loadModels(paths []string) (models []*model.Model, err error) {
	for _, path := range paths {
		m, err := loadModel(path)
		if err != nil {
			return nil, err
		}
		models = append(models, m)
	}
	return models, nil
}

func (t *trainFlags) run(c *cobra.Command, a *app, paths []string) error {
	if t.Output == "" && t.Folds == 0 {
		return errors.New("train needs -o MODEL, or --folds to only cross-validate")
	}
	if err := t.loadFiles(); err != nil {
		return err
	}
	if c.Flags().Changed("index") {
		t.Index = &t.index
	}
	t.Data = paths
	t.Load = t.data.options(a)
	t.Progress = a.reporter()
	outcome, err := train.Train(c.Context(), t.Job)
	if err != nil {
		return err
	}
	if outcome.Model == nil {
		return a.report(t.format, outcome.Report, present.Evaluation(outcome.Report))
	}
	a.notef("wrote %s", t.Output)
	return a.report(t.format, struct {
		*evaluate.Report
		Changes []train.Change `json:"changes,omitempty"`
	}{outcome.Report, outcome.Changes}, present.Training(outcome))
}
