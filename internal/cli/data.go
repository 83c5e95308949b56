package cli

import (
	"github.com/spf13/cobra"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/present"
)

func (a *app) dataCommand() *cobra.Command {
	var (
		data   dataFlags
		split  dataset.Splitter
		format reportFormat
	)
	c := &cobra.Command{
		Use:     "data DATA...",
		Short:   "Audit a data set: counts, copies, conflicting labels, packed families, leaks and unreadable files",
		Example: "  malkin data samples/\n  malkin data --format json labels.csv",
		Args:    needs("a data set"),
		RunE: func(c *cobra.Command, paths []string) error {
			data.TLSH = true // so that train finds in the cache all that it needs
			set, err := data.load(c, a, paths)
			if err != nil {
				return err
			}
			description, err := set.Split(split)
			if err != nil {
				return err
			}
			audit := set.Audit(description)
			return a.report(format, audit, present.Audit(audit))
		},
	}
	data.add(c)
	splitFlags(c, &split)
	format.add(c)
	return c
}
