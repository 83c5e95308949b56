package cli

import (
	"github.com/spf13/cobra"

	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/present"
	"github.com/malkin-project/malkin/internal/train"
)

func (a *app) teachCommand() *cobra.Command {
	var (
		job       train.TeachJob
		data      dataFlags
		format    reportFormat
		modelPath string
	)
	c := &cobra.Command{
		Use:   "teach --model MODEL [--family NAME] [--forget NAME] DATA... -o MODEL2",
		Short: "Add, correct or remove samples and families in seconds, with no training",
		Long: "Add, correct or remove samples and families in seconds, with no training.\n\n" +
			"DATA is labelled as for train. With --family it is any files, folders or archives.\n" +
			"A sample that the model knows under another label is corrected.",
		Example: "  malkin teach --model families.malkin --family Lumma a.exe b.exe c.exe -o families-2.malkin\n" +
			"  malkin teach --model families.malkin new-families/ -o families-2.malkin\n" +
			"  malkin teach --model families.malkin --forget Gbot -o families-2.malkin",
		Args: needsOutput("the model file to write"),
	}
	f := c.Flags()
	f.StringVarP(&modelPath, "model", "m", "", "the model `file` to teach (default: the built-in starter model)")
	f.StringVarP(&job.Output, "output", "o", "", "the model `file` to write, which may be the same")
	f.StringVar(&data.Label, "family", "", "give every sample this `label`: a family, or benign")
	f.StringArrayVar(&job.Forget, "forget", nil, "remove this `family` and its samples (repeatable)")
	f.StringVar(&job.Name, "name", "", "the model's name in results (default: its file's)")
	data.add(c)
	format.add(c)

	c.RunE = func(c *cobra.Command, paths []string) (err error) {
		if job.Model, err = loadModel(modelPath); err != nil {
			return err
		}
		if modelPath == "" {
			a.notef("no --model was given, so the new model is the built-in starter model with these changes")
		}
		job.Data = paths
		job.Load = data.options(a)
		m, taught, err := train.Teach(c.Context(), job)
		if err != nil {
			return err
		}
		a.notef("wrote %s", job.Output)
		return a.report(format, struct {
			Model string `json:"model"`
			model.Taught
		}{m.ID(), taught}, present.Teaching(m, taught))
	}
	return c
}
