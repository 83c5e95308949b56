// Package train makes models: one trainer for every recipe.
package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/engine"
	"github.com/malkin-project/malkin/internal/evaluate"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/progress"
	"github.com/malkin-project/malkin/internal/provenance"
)

// Options say what to train. The zero value trains triview.
type Options struct {
	Name, Scope string
	// Recipe is a recipe's name, or architectures joined by "+".
	Recipe string
	// Settings overrides the recipe's settings, by the names of [Describe].
	Settings map[string]string
	dataset.Splitter
	Device engine.Device

	// Benign and Background name the classes that have those roles.
	Benign, Background []string
	Threats            model.Threats

	Wavelet          string
	Levels           int
	Narrow, PlotOnly bool
	// Pretrained holds "false", or sources of starting weights: a hub repository or a file, each with "ARCH=" before it where several networks take some.
	Pretrained []string

	// Weights fixes the vote. Without them, they are searched for.
	Weights  []float64
	Adaptive bool
	// Join adds the networks of trained models to the vote.
	Join     []*model.Model
	Teachers []*model.Model
	// From is the model to fine-tune.
	From    *model.Model
	Cascade bool
	// Index says whether to add an index of the samples. If nil, the default recipe has one.
	Index *bool
	// IndexTokens is the most tokens that the index keeps. If 0, it is the index's default.
	IndexTokens int

	model.Rejection
	// MaxFalsePositives is the highest bound that still allows automatic quarantine.
	MaxFalsePositives float64

	// Checkpoints is the folder in which each epoch is saved, if any.
	Checkpoints string
	Resume      bool
	Progress    progress.Reporter
}

// Outcome is a trained model and its scores on held-out samples.
type Outcome struct {
	// Model is nil for a job that only cross-validates.
	Model *model.Model
	// Set is the data, as it was split.
	Set *dataset.Set
	// Report is nil if nothing was held out.
	Report *evaluate.Report
	// Changes compares a fine-tuned model with the one that it came from.
	Changes []Change

	outcomes []evaluate.Outcome
}

// A run is the training of one model.
type run struct {
	Options
	engine               engine.Engine
	set                  *dataset.Set
	classes              []model.Class
	labels               []int // of every sample, among classes
	training, validation []int
	prefix               string // of its checkpoints
	notes                []string
}

func (r *run) truth(samples []int) []int {
	truth := make([]int, len(samples))
	for i, sample := range samples {
		truth[i] = r.labels[sample]
	}
	return truth
}

// note reports something that the model's card should keep too.
func (r *run) note(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
	r.Progress.Notef(format, args...)
}

// DefaultSeed is the seed of a run that names none.
const DefaultSeed = 1

func (o Options) check() error {
	if _, err := o.architectures(); err != nil {
		return err
	} else if o.Coverage < 0 || o.Coverage > 1 || o.MinConfidence < 0 || o.MinConfidence > 1 || o.MaxFalsePositives < 0 || o.MaxFalsePositives > 1 {
		return errors.New("--coverage, --min-confidence and --max-false-positives are shares, from 0 to 1")
	} else if _, err := engine.Open(o.Device); err != nil {
		return err
	}
	s := Settings{Optimiser: "adamw"}
	return s.override(o.Settings)
}

// earlier returns the models that the new one builds on.
func (o Options) earlier() []*model.Model {
	models := slices.Concat(o.Join, o.Teachers)
	if o.From != nil {
		models = append(models, o.From)
	}
	return models
}

// Run splits a set and trains a model on it.
func Run(ctx context.Context, set *dataset.Set, o Options) (*Outcome, error) {
	for _, m := range o.earlier() {
		if err := evaluate.CheckSet(m, set); err != nil {
			return nil, err
		}
		if o.Earlier == nil {
			o.Earlier = map[uint64]dataset.Part{}
		}
		for digest, parts := range m.Parts {
			part := parts.First()
			o.Earlier[digest] = min(part, cmp.Or(o.Earlier[digest], part))
		}
	}
	if o.From != nil {
		o.inherit(o.From)
	}
	split, err := set.Split(o.Splitter)
	if err != nil {
		return nil, err
	}
	return runSplit(ctx, set, o, split, "")
}

// inherit keeps an earlier model's strictness, wherever the options are silent.
func (o *Options) inherit(from *model.Model) {
	o.Coverage = cmp.Or(o.Coverage, from.Card.Rejection.Coverage)
	o.MinConfidence = cmp.Or(o.MinConfidence, from.Card.Rejection.MinConfidence)
	o.MaxFalsePositives = cmp.Or(o.MaxFalsePositives, from.Card.MaxFalsePositives)
	if q := from.Quarantine; q != nil && o.MaxFalsePositives == 0 { // a card that does not say allowed at least its own bound
		o.MaxFalsePositives = max(q.Bound, DefaultMaxFalsePositives)
	}
}

// CrossValidate trains a model for each of k folds, and scores each sample with the one that did not see it.
func CrossValidate(ctx context.Context, set *dataset.Set, k int, o Options) (*evaluate.Report, error) {
	if k < 2 || k > len(set.Samples) {
		return nil, fmt.Errorf("--folds must be from 2 to the number of samples, not %d", k)
	} else if o.earlier() != nil {
		return nil, errors.New("--folds cannot go with --from, --teacher or --join: those models have seen the folds")
	}
	defer func(samples []dataset.Sample) { set.Samples = samples }(slices.Clone(set.Samples))
	var outcomes []evaluate.Outcome
	var last *model.Model
	for fold := range k {
		o.Progress.Notef("fold %d of %d", fold+1, k)
		set.Fold(fold, k, o.Splitter)
		if len(set.In(dataset.Test)) == 0 {
			return nil, fmt.Errorf("there are too few distinct samples for %d folds", k)
		}
		trained, err := runSplit(ctx, set, o, "", fmt.Sprint("fold", fold+1, "-"))
		if err != nil {
			return nil, err
		}
		outcomes, last = append(outcomes, trained.outcomes...), trained.Model
	}
	report := evaluate.Summarise(last, set, outcomes)
	report.Model, report.ScoredOn = last.Card.Recipe, fmt.Sprintf("%d-fold cross-validation, seed %d", k, o.Seed)
	if o.Ungrouped {
		report.Notes = append(report.Notes, "LEAKY: the folds are ungrouped, so copies of a sample may lie in several")
	}
	return report, nil
}

func runSplit(ctx context.Context, set *dataset.Set, o Options, split, prefix string) (*Outcome, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	r := &run{Options: o, set: set, prefix: prefix, training: set.In(dataset.Train), validation: set.In(dataset.Validation)}
	var err error
	if r.engine, err = engine.Open(o.Device); err != nil {
		return nil, err
	}
	if err := r.nameClasses(); err != nil {
		return nil, err
	}
	if err := r.recordKinds(ctx); err != nil {
		return nil, err
	}
	m := r.newModel(split)
	if o.From != nil {
		err = r.fineTune(ctx, m)
	} else {
		err = r.build(ctx, m)
	}
	if err == nil && (o.Cascade || o.From != nil && o.From.Cascade != nil && r.replays()) {
		err = r.addCascade(ctx, m)
	}
	if err != nil {
		return nil, err
	}
	return r.finish(ctx, m)
}

func (r *run) newModel(split string) *model.Model {
	audit := r.set.Audit(split)
	m := &model.Model{
		Name: cmp.Or(r.Name, "model"), Classes: r.classes, Width: r.set.Width, Parts: map[uint64]provenance.Parts{},
		Card: model.Card{
			Scope: r.Scope, Recipe: cmp.Or(r.Recipe, DefaultRecipe), Seed: r.Seed,
			Data: r.set.Sources, Split: split, Leaky: r.Ungrouped, Counts: audit.Classes,
			Rejection: r.Rejection, MaxFalsePositives: r.MaxFalsePositives,
		},
	}
	for _, earlier := range r.earlier() {
		maps.Copy(m.Parts, earlier.Parts)
	}
	for _, x := range r.set.Samples {
		m.Parts[x.Digest] = m.Parts[x.Digest].With(x.Part)
	}
	var untested []string
	for _, class := range audit.Classes {
		if !class.Tested {
			untested = append(untested, class.Name)
		}
	}
	if untested != nil {
		r.note("not independently tested, for want of distinct held-out samples: %s", strings.Join(untested, ", "))
	}
	for _, warning := range audit.Warnings() {
		r.note("%s", warning)
	}
	if n := len(audit.Leaks); n > 0 {
		r.note("LEAKY: %d held-out samples have a copy on another side of the split, which flatters the scores; malkin data lists them", n)
	}
	if n := len(r.set.Unreadable); n > 0 {
		r.note("%d unreadable samples were left out", n)
	}
	if err := m.CheckFiles(); err != nil && r.From == nil {
		r.note("the model will take views only, as it is not known how these images were rendered; if you know, give --row-width")
	}
	return m
}
