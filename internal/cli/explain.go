package cli

import (
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/durable"
	"github.com/malkin-project/malkin/internal/explain"
	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/present"
)

func (a *app) explainCommand() *cobra.Command {
	var (
		models modelFlags
		walk   = intake.Options{Stdin: a.stdin}
		input  = dataset.Files
		format reportFormat
		o      explain.Options
		output string
	)
	c := &cobra.Command{
		Use:   "explain FILE [FILE] -o report.html",
		Short: "Show which bytes of a file led to its verdict",
		Long: "Show which bytes of a file led to its verdict. Two files are shown side by side.\n\n" +
			"A member of an archive is named as scan prints it, such as 'in.zip!a.exe'; an archive with one member stands for it.",
		Example: "  malkin explain --model families.malkin sample.exe -o report.html\n  malkin explain --format json --class Gbot sample.exe",
		Args:    cobra.MatchAll(needs("a file"), takesAtMost(2, "two files")),
	}
	models.add(c)
	format.add(c)
	intakeFlags(c, &walk)
	choiceFlag(c, &input, "input", "take the file as bytes, or as a rendered view", "files", "views")
	c.Flags().StringVarP(&output, "output", "o", "", "write a page (.html), a grid of heat maps (.png) or JSON (.json) to this `file`")
	c.Flags().StringVar(&o.Class, "class", "", "the `class` to find the evidence for (default: the best guess)")
	c.Flags().IntVar(&o.Stage, "stage", explain.Stages, "the Grad-CAM stage, from 1 to 4, that regions are taken from")

	document := func(all []*explain.Explanation) any {
		if len(all) == 1 {
			return all[0]
		}
		return all
	}
	c.RunE = func(c *cobra.Command, paths []string) error {
		write, known := map[string]func(io.Writer, []*explain.Explanation) error{
			".html": present.ExplanationPage, ".htm": present.ExplanationPage, ".png": present.HeatGrid,
			".json": func(w io.Writer, all []*explain.Explanation) error { return present.JSON(w, document(all)) },
		}[strings.ToLower(filepath.Ext(output))]
		if output != "" && !known {
			return errors.New("the output's name must end in .html, .png or .json")
		} else if err := durable.Check(output, paths...); err != nil {
			return err
		}
		classifier, err := models.open()
		if err != nil {
			return err
		}
		var all []*explain.Explanation
		var text present.Document
		for _, path := range paths {
			e, err := explain.Path(c.Context(), classifier, path, input == dataset.Views, walk, o)
			if err != nil {
				return err
			}
			all, text = append(all, e), append(text, present.Explanation(e)...)
		}
		if output != "" {
			if err := durable.Write(output, func(w io.Writer) error { return write(w, all) }); err != nil {
				return err
			}
			a.notef("wrote %s", output)
		}
		return a.report(format, document(all), text)
	}
	return c
}
