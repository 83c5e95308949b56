package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/hunt/similar"
	"github.com/malkin-project/malkin/internal/present"
	"github.com/malkin-project/malkin/result"
)

func (a *app) similarCommand() *cobra.Command {
	var (
		data      dataset.Options
		in        []string
		modelPath string
		top       int
		format    = "text"
	)
	c := &cobra.Command{
		Use:   "similar (--in DATA | --model MODEL) PATH...",
		Short: "List the known samples most like each file, and what they share",
		Long: "List the known samples most like each file, and what they share.\n\n" +
			"DATA is a folder, an archive or a label file. It needs no labels, and a folder is indexed once and cached.",
		Example: "  malkin similar --in collection/ new.exe\n  malkin similar --model families.malkin --top 3 --format jsonl incoming/",
		Args:    needs("a file, a folder or -"),
	}
	c.Flags().StringArrayVar(&in, "in", nil, "compare with the samples of this `folder`, archive or label file (repeatable)")
	c.Flags().StringVarP(&modelPath, "model", "m", "", "compare with the known samples of this model `file`")
	c.Flags().IntVar(&top, "top", similar.DefaultTop, "how many samples to list for each file")
	choiceFlag(c, &format, "format", "the output format", present.SimilarFormats...)
	choiceFlag(c, &data.Input, "input", "what the files of --in are (default: seen from their content)", "files", "views")
	intakeFlags(c, &data.Intake)

	openCorpus := func(c *cobra.Command) (*similar.Corpus, error) {
		if in != nil {
			defer a.endBar()
			data.Progress = a.reporter()
			return similar.OfData(c.Context(), in, data)
		}
		m, err := loadModel(modelPath)
		if err != nil {
			return nil, err
		}
		return similar.OfModel(m)
	}
	c.RunE = func(c *cobra.Command, paths []string) error {
		if c.Flags().Changed("in") == c.Flags().Changed("model") {
			return usageError(c, "needs either --in or --model, for the samples to compare with")
		}
		corpus, err := openCorpus(c)
		if err != nil {
			return err
		}
		walk := data.Intake
		walk.Stdin = a.stdin
		out := present.Similar(a.stdout, format)
		err = corpus.Search(c.Context(), paths, walk, top, func(found *result.Similar) error {
			if found.Error != "" {
				a.exit = exitError
			}
			return out.Write(found)
		})
		return errors.Join(err, out.Close())
	}
	return c
}
