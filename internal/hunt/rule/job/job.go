// Package job makes a file of YARA rules from data sets on disk.
package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/durable"
	"github.com/malkin-project/malkin/internal/hunt/rule"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/progress"
	"github.com/malkin-project/malkin/internal/table"
)

// ErrNoRule says that no family has a sound rule. The report that comes with it says why.
var ErrNoRule = errors.New("no sound rule was found, so nothing was written")

// Job says what to make rules from.
type Job struct {
	Data []string
	Load dataset.Options
	// Family, if set, is the only family to get a rule. It also labels the data that has no labels.
	Family string
	// Clean holds harmless files, folders and archives.
	Clean  []string
	Output string
}

// Run makes the rules and writes them.
func Run(ctx context.Context, job Job) (rule.Report, error) {
	if err := job.check(); err != nil {
		return rule.Report{}, err
	}
	job.Load.UnnamedGroups = true
	c := &corpus{cleanPaths: job.Clean, intake: job.Load.Intake, progress: job.Load.Progress}
	if err := job.load(ctx, c); err != nil {
		return rule.Report{}, err
	}
	families := c.families()
	if job.Family != "" {
		families = slices.DeleteFunc(families, func(name string) bool { return !job.isFamily(name) })
	}
	if len(families) == 0 {
		return rule.Report{}, errors.New("the data holds no family: a benign, background or unknown class gets no rule")
	}
	report, err := rule.Make(ctx, c, families, job.Load.Progress)
	if err != nil {
		return rule.Report{}, err
	}
	if len(report.Rules) == 0 {
		return report, ErrNoRule
	}
	return report, durable.Write(job.Output, func(w io.Writer) error { return rule.Write(w, report.Rules) })
}

func (job *Job) check() error {
	switch {
	case job.Output == "":
		return errors.New("rules need the path of a file to write")
	case len(job.Data) == 0:
		return errors.New("no samples were given")
	}
	inputs := slices.Concat(job.Data, job.Clean)
	for _, path := range inputs {
		if _, err := os.Stat(path); err != nil {
			return fmt.Errorf("%s: %w", path, errors.Unwrap(err))
		}
	}
	return durable.Check(job.Output, inputs...)
}

func (job *Job) isFamily(label string) bool { return strings.EqualFold(label, table.Label(job.Family)) }

// load adds the job's data to a corpus.
func (job *Job) load(ctx context.Context, c *corpus) error {
	labelled, unlabelled, err := job.sortData(ctx)
	if err != nil {
		return err
	}
	add := func(paths []string, label string) error {
		if len(paths) == 0 {
			return nil
		}
		o := job.Load
		o.Label = label
		set, err := dataset.Load(ctx, paths, o)
		if err != nil {
			return err
		}
		return c.add(set)
	}
	if err := add(labelled, ""); err != nil {
		return err
	}
	return add(unlabelled, job.Family)
}

// sortData tells the paths that keep their own labels from those that take the job's family.
func (job *Job) sortData(ctx context.Context) (labelled, unlabelled []string, err error) {
	var flat, classes []string
	quiet := job.Load
	quiet.Progress = progress.Reporter{OnStep: quiet.Progress.OnStep}
	for _, path := range job.Data {
		isSet := dataset.IsSet(path)
		switch {
		case !isSet && job.Family == "":
			return nil, nil, fmt.Errorf("%s has no label: name its family with --family, or give a folder for each family", path)
		case !isSet:
			unlabelled = append(unlabelled, path)
			continue
		case job.Family == "":
			labelled = append(labelled, path)
			continue
		}
		set, err := dataset.Load(ctx, []string{path}, quiet)
		if err != nil {
			return nil, nil, err
		}
		classes = append(classes, set.Classes...)
		only := set.Classes[0]
		if len(set.Classes) > 1 || dataset.IsTable(path) || job.isFamily(only) || model.RoleByName(only) != model.Family {
			labelled = append(labelled, path)
		} else {
			flat = append(flat, path)
		}
	}
	switch {
	case job.Family == "":
		return labelled, nil, nil
	case slices.ContainsFunc(classes, job.isFamily): // so a flat folder of another name is another family
		return append(labelled, flat...), unlabelled, nil
	case len(flat)+len(unlabelled) == 0:
		return nil, nil, fmt.Errorf("the data has no family %q, only %s; if its folders all hold that family, name each of them",
			job.Family, dataset.ListSome(classes))
	}
	return labelled, append(unlabelled, flat...), nil
}
