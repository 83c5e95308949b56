package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/present"
	"github.com/malkin-project/malkin/internal/scan"
	"github.com/malkin-project/malkin/result"
)

func (a *app) scanCommand() *cobra.Command {
	var (
		models         modelFlags
		voters         juryFlags
		walk           = intake.Options{Stdin: a.stdin}
		input, format  = dataset.Files, "text"
		allow          string
		verbose, facts bool
	)
	c := &cobra.Command{
		Use:   "scan PATH...",
		Short: "Name the family of files, folders, archives or standard input (-)",
		Long: "Name the family of files, folders, archives or standard input (-).\n\n" +
			"Exit codes: 0 nothing was named; 1 a file was named to a family; 2 an error, or a file was not fully scanned.",
		Example: "  malkin scan --model families.malkin samples.zip\n  malkin scan --format jsonl incoming/ > results.jsonl",
		Args:    needs("a file, a folder or -"),
	}
	models.add(c)
	intakeFlags(c, &walk)
	voters.add(c, true)
	choiceFlag(c, &input, "input", "take every file as bytes, or as rendered views", "files", "views")
	choiceFlag(c, &format, "format", "the output format", present.Formats...)
	c.Flags().BoolVarP(&verbose, "verbose", "v", false, "show the evidence for each verdict")
	c.Flags().BoolVar(&facts, "facts", false, "add hashes, sections and imports, at several times the cost (default: on for json, jsonl and -v)")
	c.Flags().StringVar(&allow, "allow", "", "a `file` of SHA-256 hashes whose action is always pass")

	c.RunE = func(c *cobra.Command, paths []string) error {
		if !c.Flags().Changed("facts") {
			facts = verbose || format == "json" || format == "jsonl"
		}
		classifier, err := models.open()
		if err != nil {
			return err
		}
		scanner := &scan.Scanner{Classifier: classifier, Facts: facts}
		if allow != "" {
			if scanner.Allowed, err = scan.LoadAllowList(allow); err != nil {
				return err
			}
		}
		if voters.given() {
			jury, err := voters.open()
			if err != nil {
				return err
			} else if input == dataset.Views {
				return errors.New("voters read a sample's bytes, so they cannot go with --input views")
			}
			defer func() { a.notef("%s", jury.Usage()) }()
			scanner.Annotate = jury.Annotate
		}
		var counts tally
		out := present.Results(a.stdout, format, verbose, facts)
		walk.Passed = func(string, string) { counts.passed++ }
		emit := func(r *result.Result) error {
			counts.add(r)
			return out.Write(r)
		}
		if input == dataset.Views {
			err = scanner.Views(c.Context(), paths, walk, emit)
		} else if err = classifier.CheckFiles(); err != nil {
			return err
		} else {
			err = scanner.Files(c.Context(), intake.Paths(paths, walk), emit)
		}
		if err = errors.Join(err, out.Close()); err != nil {
			return err
		}
		a.summarise(counts, classifier.Card.Scope)
		return nil
	}
	return c
}

type tally struct{ files, named, benign, unknown, unscanned, passed int }

func (t *tally) add(r *result.Result) {
	switch t.files++; {
	case r.Status != result.OK:
		t.unscanned++
	case r.Named():
		t.named++
	case r.Family.Verdict == result.Benign:
		t.benign++
	default:
		t.unknown++
	}
}

func (a *app) summarise(t tally, scope string) {
	a.notef("%d scanned: %d named, %d benign, %d unknown, %d not fully scanned", t.files, t.named, t.benign, t.unknown, t.unscanned)
	if t.passed > 0 {
		a.notef("%d links, pipes or devices inside folders were not followed", t.passed)
	}
	if scope != "" {
		a.notef("%s", scope)
	}
	if t.unscanned > 0 {
		a.exit = exitError
	} else if t.named > 0 {
		a.exit = exitNamed
	}
}
