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
		namedOnly      bool
	)
	c := &cobra.Command{
		Use:   "scan PATH...",
		Short: "Name the family of files, folders, archives or standard input (-)",
		Long: "Name the family of files, folders, archives or standard input (-).\n\n" +
			"Exit codes: 0 nothing was named; 1 a file was named to a family; otherwise 2 for an error, or a file that was not fully scanned.",
		Example: "  malkin scan --model families.malkin samples.zip\n  malkin scan --format jsonl incoming/ > results.jsonl",
		Args:    needs("a file, a folder or -"),
	}
	models.add(c)
	intakeFlags(c, &walk)
	voters.add(c, true)
	choiceFlag(c, &input, "input", "take every file as bytes, or as rendered views", "files", "views")
	choiceFlag(c, &format, "format", "the output format", present.ResultFormats...)
	c.Flags().BoolVarP(&verbose, "verbose", "v", false, "show the evidence for each verdict, and every member of an archive")
	c.Flags().BoolVar(&namedOnly, "named-only", false, "show only named files and their containers; the summary and exit code still count all")
	c.Flags().BoolVar(&facts, "facts", false, "add hashes, sections, imports, exports and addresses, at several times the cost (default: off for csv, and for text without -v)")
	c.Flags().StringVar(&allow, "allow", "", "a `file` of SHA-256 hashes whose action is always pass")

	c.RunE = func(c *cobra.Command, paths []string) error {
		if !c.Flags().Changed("facts") {
			facts = verbose || format != "text" && format != "csv"
		}
		classifier, err := models.open()
		if err != nil {
			return err
		}
		if err := classifier.CheckFiles(); err != nil && input == dataset.Files {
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
		out := present.Results(a.stdout, present.ResultOptions{Format: format, Verbose: verbose, Facts: facts, NamedOnly: namedOnly})
		walk.Passed = func(string, string) { counts.passed++ }
		emit := func(answer scan.Answer) error {
			counts.add(answer)
			return out.Write(answer)
		}
		if input == dataset.Views {
			err = scanner.Views(c.Context(), paths, walk, emit)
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

// A tally counts the results of a scan.
type tally struct {
	files, named, benign, unknown, allowed, unscanned, passed int
	// anyNamed and anyIncomplete are about the inputs, each with all that it holds.
	anyNamed, anyIncomplete bool
}

func (t *tally) add(a scan.Answer) {
	if a.Depth == 0 {
		t.anyNamed = t.anyNamed || a.Outcome.Named()
		t.anyIncomplete = t.anyIncomplete || a.Outcome.Incomplete
	}
	speaksForMember := a.Outcome.Lead != nil
	if speaksForMember && a.Status.Complete() {
		return // its members were counted
	}
	t.files++
	switch {
	case a.Outcome.Named() && !speaksForMember:
		t.named++
	case a.Outcome.Incomplete:
		t.unscanned++
	case a.Action != result.Pass:
		t.unknown++
	case a.Family != nil && a.Family.Verdict == result.Benign:
		t.benign++
	default:
		t.allowed++
	}
}

func (a *app) summarise(t tally, scope string) {
	a.notef("%d scanned: %d named, %d benign, %d unknown, %d not fully scanned", t.files, t.named, t.benign, t.unknown, t.unscanned)
	if t.allowed > 0 {
		a.notef("%d passed by the allow-list", t.allowed)
	}
	if t.passed > 0 {
		a.notef("%d links, pipes or devices inside folders were not followed", t.passed)
	}
	if scope != "" {
		a.notef("%s", scope)
	}
	switch {
	case t.anyNamed:
		a.exit = exitNamed
	case t.anyIncomplete:
		a.exit = exitError
	}
}
