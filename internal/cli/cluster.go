package cli

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/durable"
	"github.com/malkin-project/malkin/internal/hunt/cluster"
	"github.com/malkin-project/malkin/internal/present"
)

func (a *app) clusterCommand() *cobra.Command {
	var (
		job          cluster.Job
		models       modelFlags
		labels, page string
		verbose      bool
		format       = "text"
	)
	c := &cobra.Command{
		Use:   "cluster PATH...",
		Short: "Group unlabelled files into likely families",
		Long: "Group unlabelled files, folders and archives into likely families. No model is needed.\n\n" +
			"Name the groups in the label file, and give it to train, teach or rule.\n" +
			"Exit codes: 0 everything was read; 2 for an error, or a file that could not be read in full.",
		Example: "  malkin cluster heap/ -o groups.csv --report groups.html\n" +
			"  malkin cluster --model families.malkin --format jsonl incoming/",
		Args: needs("a file or a folder"),
	}
	f := c.Flags()
	f.StringVarP(&labels, "output", "o", "", "write a label `file` (.csv) in which to name the groups")
	f.StringVar(&page, "report", "", "write a self-contained HTML `file` with a picture of the groups")
	f.StringVarP(&models.path, "model", "m", "", "group only the files that this model `file` calls unknown")
	f.Float64Var(&models.strictness, "strictness", 1, "with --model: above 1, it says unknown more often")
	f.BoolVarP(&verbose, "verbose", "v", false, "list every group and every file")
	deviceFlag(c, &models.device)
	choiceFlag(c, &format, "format", "the output format", "text", "json", "jsonl")
	intakeFlags(c, &job.Intake)

	c.RunE = func(c *cobra.Command, paths []string) (err error) {
		if err := checkClusterPaths(paths, labels, page); err != nil {
			return err
		}
		if f.Changed("model") {
			if job.Classifier, err = models.open(); err != nil {
				return err
			}
			defer job.Classifier.Close()
		}
		job.Paths = paths
		job.Outputs = []string{labels, page}
		job.Progress = a.reporter()
		report, err := job.Run(c.Context())
		if err != nil {
			return err
		}
		a.endBar()
		if report.Incomplete() {
			a.exit = exitError
		}
		if err := present.Groups(a.stdout, report, format, verbose); err != nil {
			return err
		}
		if format != "text" {
			a.notef("%s", present.GroupsSummary(report))
		}
		return a.writeClusterFiles(report, labels, page)
	}
	return c
}

// checkClusterPaths finds what can be found wrong before any file is read.
func checkClusterPaths(paths []string, labels, page string) error {
	if len(paths) == 1 {
		if _, err := os.Stat(paths[0]); err != nil {
			return err
		}
	}
	switch labels {
	case "":
		return nil
	case page:
		return errors.New("--output and --report name the same file")
	}
	return dataset.CheckUnnamed(labels)
}

func (a *app) writeClusterFiles(report *cluster.Report, labels, page string) error {
	if labels != "" {
		if err := report.WriteLabels(labels); err != nil {
			return err
		}
		a.notef("wrote %s: replace its unnamed-group labels with names, and give it to train, teach or rule", labels)
	}
	if page != "" {
		if err := durable.Write(page, present.GroupsPage(report).Write); err != nil {
			return err
		}
		a.notef("wrote %s", page)
	}
	return nil
}
