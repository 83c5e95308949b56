package cli

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/malkin-project/malkin/internal/durable"
	"github.com/malkin-project/malkin/internal/evaluate"
	"github.com/malkin-project/malkin/internal/present"
)

func (a *app) evalCommand() *cobra.Command {
	var (
		models       modelFlags
		data         dataFlags
		format       reportFormat
		o            evaluate.Options
		page, filler string
	)
	c := &cobra.Command{
		Use:   "eval --model MODEL DATA...",
		Short: "Score a model: accuracy, ablation, calibration and robustness",
		Long: "Score a model: accuracy, ablation, calibration and robustness.\n\n" +
			"Samples that the model was trained or calibrated on are left out, so the data that it was trained with gives its test scores.",
		Example: "  malkin eval --model families.malkin --report scores.html samples/\n  malkin eval --model families.malkin --attack fgsm,pgd,insert samples/",
		Args:    needs("a data set"),
	}
	models.add(c)
	data.add(c)
	format.add(c)
	f := c.Flags()
	f.BoolVar(&o.All, "all", false, "score every sample, even those that were trained on")
	f.StringVar(&page, "report", "", "also write a self-contained HTML `file`, with charts")
	f.StringSliceVar(&o.Attacks.Names, "attack", nil, "measure accuracy under `attacks`: fgsm, pgd, append, insert, shift, pad")
	numbersFlag(c, &o.Attacks.Epsilons, "epsilon", []float64{0.01, 0.03, 0.05}, "how far fgsm and pgd may move a pixel, as `shares` of the pixel range")
	numbersFlag(c, &o.Attacks.Rates, "rate", []float64{0.01, 0.05, 0.1}, "the bytes that append, insert and shift add, as `shares` of the file")
	f.IntVar(&o.Attacks.Steps, "steps", 10, "the steps of pgd")
	f.StringVar(&filler, "filler", "", "take the added bytes from this `file` (default: random bytes)")

	c.RunE = func(c *cobra.Command, paths []string) error {
		err := cmp.Or(o.Attacks.Check(), durable.Check(page, append(paths, models.path)...))
		if err == nil && filler != "" {
			o.Attacks.Filler, err = os.ReadFile(filler)
		}
		if err != nil {
			return err
		}
		classifier, err := models.open()
		if err != nil {
			return err
		}
		data.FileWidth, o.Progress = classifier.Width, a.reporter()
		data.TLSH = true
		set, err := data.load(c, a, paths)
		if err != nil {
			return err
		}
		report, err := evaluate.Run(c.Context(), classifier, set, o)
		if err != nil {
			return err
		}
		return cmp.Or(a.writePage(page, present.EvaluationPage(report)), a.report(format, report, present.Evaluation(report)))
	}
	return c
}
