package present

import (
	"fmt"
	"strings"

	"github.com/malkin-project/malkin/internal/dataset"
)

func (d *Document) sources(sources []dataset.Source) {
	t := d.table("Data", "set", "samples", "read as", "layout")
	for _, s := range worst(t, sources, maxClassRows, "smallest sets", func(s dataset.Source) float64 { return float64(s.Samples) }) {
		t.row(s.Name, s.Samples, s.Input, s.Layout)
	}
}

func (d *Document) counts(classes []dataset.ClassCount) {
	t := d.table("Samples", "class", "all", "distinct", "train", "validation", "test")
	for _, c := range worst(t, classes, maxClassRows, "classes with the fewest", func(c dataset.ClassCount) float64 { return float64(c.Groups) }) {
		remark := ""
		if !c.Tested {
			remark = "not independently tested"
		}
		t.row(c.Name, c.Samples, c.Groups, c.Train, c.Validation, c.Test, remark)
	}
}

// maxListed is how many findings of one kind text shows. JSON has them all.
const maxListed = 20

// maxClassRows is the length at which a table of classes or data sets is cut.
const maxClassRows = 50

func (d *Document) findings(title string, n int, line func(int) string) {
	var lines []string
	for i := range min(n, maxListed) {
		lines = append(lines, line(i))
	}
	if n > maxListed {
		lines = append(lines, fmt.Sprintf("and %d more, which --format json lists", n-maxListed))
	}
	d.lines(fmt.Sprintf("%s (%d)", title, n), lines...)
}

func (d *Document) problems(problems []dataset.Problem) {
	d.findings("Unreadable, and left out", len(problems), func(i int) string { return problems[i].Name + ": " + problems[i].Cause })
}

// Audit lays out what is known of a data set.
func Audit(a *dataset.Audit) (d Document) {
	t := d.table("")
	t.row("samples", fmt.Sprintf("%d in %d classes", a.Samples, len(a.Classes)))
	t.row("views", a.Views)
	t.row("tokens", fmt.Sprintf("%d of %d samples", a.WithTokens, a.Samples))
	t.row("row width", a.Width)
	t.row("split", a.Split)
	t.row("copies", fmt.Sprintf("%d exact, %d near", a.ExactCopies, a.NearCopies))
	t.row("conflicting labels", len(a.Conflicts))
	t.row("leaks", len(a.Leaks))
	t.row("unreadable", len(a.Unreadable))
	d.lines("Warnings", a.Warnings()...)
	d.sources(a.Sources)
	var labelFiles []string
	for _, file := range a.LabelFiles {
		labelFiles = append(labelFiles, file.Lines()...)
	}
	d.lines("Label files", labelFiles...)
	d.counts(a.Classes)
	d.findings("Merged labels", len(a.Merges), func(i int) string {
		return fmt.Sprintf("%s is read as %s (%d)", a.Merges[i].Label, a.Merges[i].Class, a.Merges[i].Samples)
	})
	d.findings("Classes with packed samples", len(a.Packed), func(i int) string {
		return fmt.Sprintf("%s: %d of %d", a.Packed[i].Name, a.Packed[i].Packed, a.Packed[i].Samples)
	})
	d.findings("Copies with conflicting labels", len(a.Conflicts), func(i int) string {
		return strings.Join(a.Conflicts[i].Labels, " and ") + ": " + strings.Join(a.Conflicts[i].Samples, ", ")
	})
	d.findings("Leaks", len(a.Leaks), func(i int) string {
		l := a.Leaks[i]
		return fmt.Sprintf("%s (%s) is a copy of %s (%s)", l.Sample, l.Part, l.Copy, l.CopyPart)
	})
	d.problems(a.Unreadable)
	return d
}
