package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/present"
)

func (a *app) modelCommand() *cobra.Command {
	var format reportFormat
	info := &cobra.Command{
		Use:   "info [MODEL]",
		Short: "Show a model's card (default: the starter model's)",
		Args:  takesAtMost(1, "one model"),
		RunE: func(_ *cobra.Command, args []string) error {
			m, err := loadModel(strings.Join(args, ""))
			if err != nil {
				return err
			}
			return a.report(format, struct {
				ID string `json:"id"`
				*model.Model
			}{m.ID(), m}, present.Card(m))
		},
	}
	format.add(info)

	var dir string
	export := &cobra.Command{
		Use:   "export MODEL -o DIR",
		Short: "Write a model's weights for PyTorch and timm, with its labels and preprocessing",
		Args:  cobra.MatchAll(needs("a model"), takesAtMost(1, "one model"), needsOutput("the folder to write to")),
		RunE: func(_ *cobra.Command, args []string) error {
			m, err := loadModel(args[0])
			if err != nil {
				return err
			}
			paths, err := m.Export(dir)
			if err == nil {
				_, err = fmt.Fprintln(a.stdout, strings.Join(paths, "\n"))
			}
			return err
		},
	}
	export.Flags().StringVarP(&dir, "output", "o", "", "the `folder` to write to")
	return group("model", "Inspect or export a model", info, export)
}
