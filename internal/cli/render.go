package cli

import (
	"github.com/spf13/cobra"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/progress"
	"github.com/malkin-project/malkin/internal/view"
)

func (a *app) renderCommand() *cobra.Command {
	var (
		walk  = intake.Options{Stdin: a.stdin}
		width = view.DefaultWidth
		dir   string
	)
	c := &cobra.Command{
		Use:     "render PATH... -o DIR",
		Short:   "Write samples as views: images and hashes that cannot be run",
		Example: "  malkin render samples/ -o views/",
		Args:    cobra.MatchAll(needs("a file or a folder"), needsOutput("the folder to write to")),
		RunE: func(c *cobra.Command, paths []string) error {
			failures := progress.Reporter{OnNote: a.note} // shown even with --quiet
			n, err := dataset.Render(c.Context(), paths, dir, width, walk, a.reporter(), func(p dataset.Problem) {
				a.exit = exitError
				failures.Notef("not rendered: %s: %s", p.Name, p.Cause)
			})
			a.notef("%d samples rendered into %s, at row width %v", n, dir, width)
			return err
		},
	}
	c.Flags().StringVarP(&dir, "output", "o", "", "the `folder` to write to")
	widthFlag(c, &width, "the bytes in a row of the plot (default 256)")
	intakeFlags(c, &walk)
	return c
}
