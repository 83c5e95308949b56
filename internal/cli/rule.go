package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/malkin-project/malkin/internal/hunt/rule/job"
	"github.com/malkin-project/malkin/internal/present"
)

func (a *app) ruleCommand() *cobra.Command {
	var (
		j      job.Job
		format reportFormat
	)
	c := &cobra.Command{
		Use:   "rule [--family NAME] DATA... -o FILE.yar",
		Short: "Write a YARA rule for each family, from what persists in it and occurs nowhere else",
		Long: "Write a YARA rule for each family, from what persists in it and occurs nowhere else.\n\n" +
			"DATA is labelled as for train, and a benign class counts as clean files.\n" +
			"--family picks one family from labelled data, or names loose files and flat folders.",
		Example: "  malkin rule samples/ --clean /mnt/windows -o families.yar\n" +
			"  malkin rule --family Lumma samples/ -o lumma.yar\n" +
			"  malkin rule --family Lumma a.exe b.exe c.exe -o lumma.yar",
		Args: cobra.MatchAll(needs("samples"), needsOutput("the file of rules to write")),
	}
	f := c.Flags()
	f.StringVarP(&j.Output, "output", "o", "", "the `file` of rules to write")
	f.StringVar(&j.Family, "family", "", "write only the rule of the family with this `name`")
	f.StringArrayVar(&j.Clean, "clean", nil, "a `folder`, archive or file that is harmless, and that no rule may match (repeatable)")
	choiceFlag(c, &j.Load.Input, "input", "take the data as files, even if they are images (default: seen from their content)", "files")
	labelFlags(c, &j.Load.Labels)
	intakeFlags(c, &j.Load.Intake)
	format.add(c)

	c.RunE = func(c *cobra.Command, paths []string) error {
		j.Data = paths
		j.Load.Progress = a.reporter()
		report, err := job.Run(c.Context(), j)
		if err == nil {
			a.notef("wrote %s", j.Output)
		} else if !errors.Is(err, job.ErrNoRule) {
			return err
		}
		return errors.Join(err, a.report(format, report, present.Rules(report)))
	}
	return c
}
