package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/malkin-project/malkin/internal/behaviour"
	"github.com/malkin-project/malkin/internal/durable"
	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/present"
)

// juryFlags names the voters. Nothing goes to a language model without them.
type juryFlags struct {
	behaviour.Options
	file   string
	inline []string
}

func (f *juryFlags) add(c *cobra.Command, stopsEarly bool) {
	c.Flags().StringVar(&f.file, "voters", "", "a YAML `file` of language models to ask what kind of malware a sample is")
	c.Flags().StringArrayVar(&f.inline, "voter", nil, "one voter, as `API:MODEL[@URL]`, such as ollama:qwen3:4b-instruct")
	c.Flags().StringVar(&f.Prompt, "prompt", "default", "the prompt: default, p1 to p5, or a template file")
	c.Flags().IntVar(&f.Budget, "budget", behaviour.DefaultBudget, "the characters of a sample that each voter gets")
	f.Method = behaviour.Hierarchical
	choiceFlag(c, &f.Method, "method", "how votes are counted", "hierarchical", "gated", "weighted", "uniform")
	if stopsEarly {
		c.Flags().BoolVar(&f.AllVotes, "all-votes", false, "ask every voter, even once the vote is settled")
	}
}

func (f *juryFlags) given() bool { return f.file != "" || f.inline != nil }

func (f *juryFlags) open() (jury *behaviour.Jury, err error) {
	var voters []behaviour.Voter
	if !f.given() {
		return nil, errors.New("name the language models to ask, with --voters FILE or --voter API:MODEL")
	} else if f.file != "" {
		voters, err = behaviour.LoadVoters(f.file)
	}
	for i := 0; i < len(f.inline) && err == nil; i++ {
		var v behaviour.Voter
		v, err = behaviour.ParseVoter(f.inline[i])
		voters = append(voters, v)
	}
	if err != nil {
		return nil, err
	}
	return behaviour.NewJury(voters, f.Options)
}

type juryRun func(ctx context.Context, jury *behaviour.Jury, paths []string, walk intake.Options) error

// withJury completes a command that asks voters about its arguments.
func (a *app) withJury(c *cobra.Command, voters *juryFlags, stopsEarly bool, run juryRun) *cobra.Command {
	walk := intake.Options{Stdin: a.stdin}
	voters.add(c, stopsEarly)
	intakeFlags(c, &walk)
	c.Args = needs("code, a program, or a .jsonl or .csv file of records")
	c.RunE = func(c *cobra.Command, paths []string) error {
		jury, err := voters.open()
		if err != nil {
			return err
		}
		defer func() { a.notef("%s", jury.Usage()) }()
		return run(c.Context(), jury, paths, walk)
	}
	return c
}

func (a *app) behaviourCommand() *cobra.Command {
	c := group("behaviour", "Ask a weighted ensemble of language models what kind of malware a sample is",
		a.labelCommand(), a.calibrateCommand(), a.juryEvalCommand())
	c.Aliases = []string{"behavior"}
	return c
}

func (a *app) labelCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "label INPUT...", Short: "Label code, programs or records with one of ten kinds",
		Example: "  malkin behaviour label --voter ollama:qwen3:4b-instruct sample.exe\n  malkin behaviour label --voters voters.yaml --format jsonl records.jsonl",
	}
	format := "text"
	choiceFlag(c, &format, "format", "the output format", present.Formats...)
	return a.withJury(c, new(juryFlags), true, func(ctx context.Context, jury *behaviour.Jury, paths []string, walk intake.Options) error {
		out := present.Verdicts(a.stdout, format)
		err := jury.JudgeAll(ctx, func(ctx context.Context, yield func(*behaviour.Sample) error) error {
			return behaviour.Read(ctx, paths, walk, yield)
		}, func(v *behaviour.Verdict) error {
			if v.Error != "" {
				a.exit = exitError
			}
			return out.Write(v)
		})
		return cmp.Or(err, out.Close())
	})
}

func basisFlag(c *cobra.Command) *behaviour.Basis {
	by := behaviour.ByAccuracy
	choiceFlag(c, &by, "by", "what weights are in proportion to; dawid-skene needs no labels", "accuracy", "macro-f1", "dawid-skene")
	return &by
}

func (a *app) calibrateCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "calibrate INPUT...", Short: "Work out the voters' weights, from a gold set or from how they agree",
		Example: "  malkin behaviour calibrate --voters voters.yaml gold.jsonl -o weighted.yaml",
	}
	var format reportFormat
	format.add(c)
	by, voters := basisFlag(c), new(juryFlags)
	output := c.Flags().StringP("output", "o", "", "write the voters `file` with the new weights")
	return a.withJury(c, voters, false, func(ctx context.Context, jury *behaviour.Jury, paths []string, walk intake.Options) error {
		if *output != "" && voters.inline != nil {
			return errors.New("-o rewrites the --voters file, so it cannot go with --voter")
		} else if *by == behaviour.ByDawidSkene && len(jury.Names) < 3 {
			return errors.New("dawid-skene needs at least three voters: of two that differ, it cannot tell which is right")
		}
		samples, err := behaviour.Load(ctx, paths, walk, *by != behaviour.ByDawidSkene)
		if err = cmp.Or(err, durable.Check(*output, paths...)); err != nil {
			return err
		}
		verdicts, err := jury.Poll(ctx, samples, "asking", a.reporter())
		if err != nil {
			return err
		}
		standings := behaviour.Standings(jury.Names, verdicts, *by)
		if *output != "" {
			data, err := behaviour.Reweigh(voters.file, behaviour.WeightsOf(standings))
			if err != nil {
				return err
			} else if err := durable.WriteBytes(*output, data); err != nil {
				return err
			}
			a.notef("wrote %s", *output)
		}
		return a.report(format, map[string]any{"by": *by, "samples": len(samples), "weights": standings}, present.Standings(standings, *by))
	})
}

func (a *app) juryEvalCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "eval INPUT...", Short: "Score the voters, the ensembles and the prompts on a gold set",
		Example: "  malkin behaviour eval --voters voters.yaml --prompts all --report voters.html gold.jsonl",
	}
	var format reportFormat
	format.add(c)
	by := basisFlag(c)
	prompts := c.Flags().StringSlice("prompts", nil, "also score every voter under these `prompts`; all means p1 to p5")
	page := c.Flags().String("report", "", "also write a self-contained HTML `file`, with charts")
	return a.withJury(c, new(juryFlags), false, func(ctx context.Context, jury *behaviour.Jury, paths []string, walk intake.Options) error {
		if slices.Equal(*prompts, []string{"all"}) {
			*prompts = behaviour.Prompts[1:]
		}
		samples, err := behaviour.Load(ctx, paths, walk, true)
		if err = cmp.Or(err, durable.Check(*page, paths...)); err != nil {
			return err
		}
		report, err := jury.Evaluate(ctx, samples, *by, *prompts, a.reporter())
		if err != nil {
			return err
		}
		return cmp.Or(a.writePage(*page, present.JuryPage(report)), a.report(format, report, present.JuryReport(report)))
	})
}
