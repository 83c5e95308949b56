package present

import (
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/malkin-project/malkin/internal/hunt/cluster"
)

// How much the text shows without -v.
const (
	briefGroups = 50
	briefFiles  = 10
)

// Groups writes the outcome of malkin cluster as text, json or jsonl.
func Groups(w io.Writer, r *cluster.Report, format string, verbose bool) error {
	switch format {
	case "json":
		return JSON(w, newGroupsRecord(r))
	case "jsonl":
		return newGroupsRecord(r).writeLines(w)
	}
	return groupsDocument(r, verbose).Text(w)
}

// GroupsSummary counts what became of the files.
func GroupsSummary(r *cluster.Report) string {
	grouped := 0
	for _, g := range r.Groups {
		grouped += len(g.Members)
	}
	summary := fmt.Sprintf("%s in %s, %s", counted(grouped, "file"), counted(len(r.Groups), "group"), counted(len(r.Loners), "loner"))
	if len(r.Groups) == 0 {
		summary = "no groups, " + counted(len(r.Loners), "loner")
	}
	if len(r.Known) > 0 {
		summary += ", " + humanize.Comma(int64(len(r.Known))) + " known to the model"
	}
	if len(r.Skipped) > 0 {
		summary += ", " + humanize.Comma(int64(len(r.Skipped))) + " skipped"
	}
	return summary
}

func counted(n int, noun string) string {
	return english.Plural(n, noun, "")
}

func groupsDocument(r *cluster.Report, verbose bool) Document {
	var d Document
	for i, g := range r.Groups {
		if i == briefGroups && !verbose {
			d.lines("", fmt.Sprintf("and %s of %d files or fewer; -v lists all", counted(len(r.Groups)-i, "more group"), len(g.Members)))
			break
		}
		block := d.table(groupTitle(g))
		block.row("typical", g.Members[0].Path)
		if len(g.Strings) > 0 {
			block.row("strings", strings.Join(g.Strings, "  "))
		}
		if verbose {
			for _, f := range g.Members[1:] {
				block.row(fmt.Sprintf("%.2f", f.Similarity), f.Path)
			}
		}
	}
	for _, list := range ungroupedLists(r) {
		shown := list.Files
		if !verbose {
			shown = shown[:min(len(shown), briefFiles)]
		}
		var lines []string
		for _, f := range shown {
			lines = append(lines, fileLine(f))
		}
		if len(shown) < len(list.Files) {
			lines = append(lines, fmt.Sprintf("and %s more; -v lists all", humanize.Comma(int64(len(list.Files)-len(shown)))))
		}
		d.lines(list.Title, lines...)
	}
	d.lines("", GroupsSummary(r))
	return d
}

func groupTitle(g cluster.Group) string {
	title := fmt.Sprintf("Group %d: %s", g.ID, counted(len(g.Members), "file"))
	for _, f := range g.Members {
		if f.SHA256 != g.Members[0].SHA256 {
			return title
		}
	}
	return title + ", all exact copies"
}

type fileList struct {
	Title string
	Files []*cluster.File
}

func ungroupedLists(r *cluster.Report) []fileList {
	return []fileList{{"Loners", r.Loners}, {"Known to the model", r.Known}, {"Skipped", r.Skipped}}
}

// fileLine is a file's path, and why it is in no group if there is a reason.
func fileLine(f *cluster.File) string {
	switch {
	case f.Err != nil:
		return f.Path + ": " + f.Err.Error()
	case f.Verdict != "":
		return f.Path + ": " + f.Verdict
	}
	return f.Path
}
