package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/malkin-project/malkin/internal/table"
	"github.com/malkin-project/malkin/internal/view"
)

type labelRow struct {
	line        int
	path, label string
	part        Part
	// unnamed marks a label that is still the placeholder of malkin cluster.
	unnamed bool
	// itemised marks an archive whose members have rows of their own, and so do not take its label.
	itemised bool
	// dateCells holds the date of each row that names the path, and date the earliest of them, once read.
	dateCells []table.Cell
	date      time.Time
}

var (
	labelColumn  = table.Column{Names: []string{"label", "family", "class", "malwarefamily", "familyname", "classname", "labels", "category"}}
	labelColumns = []table.Column{
		{Names: []string{"path", "filepath", "file", "filename", "image", "sample", "name", "id", "sha256", "hash", "md5"}},
		labelColumn,
		{Names: []string{"split", "part", "subset", "set"}, Optional: true},
		{Names: []string{
			"firstseen", "firstseenutc", "firstseendate", "firstseenat", "datefirstseen", "firstsubmission", "firstsubmissiondate", "firstsubmitted",
			"date", "dateutc", "timestamp", "timestamputc", "datetime", "dateadded", "added", "seen", "submitted", "collected", "appeared",
			"released", "releasedate", "created", "createdat", "time",
		}, Optional: true},
	}
)

var errNoRows = errors.New("it has a header but no rows")

func readLabels(r io.Reader) (rows []labelRow, err error) {
	looksLikePath := func(first []string) bool {
		return strings.ContainsAny(first[0], `/\.`) && first[1] != "" && (len(first) == 2 || first[2] == "" || partNamed(first[2]) != Unassigned)
	}
	t, err := table.Open(r, looksLikePath, labelColumns...)
	if err != nil {
		return nil, err
	}
	rowOf := map[string]int{}
	err = t.Each(func(r table.Row) error {
		row := labelRow{line: r.Line, path: r.Values[0], label: table.Label(r.Values[1]), part: partNamed(r.Values[2])}
		row.unnamed = placeholder.MatchString(row.label)
		at, repeated := rowOf[row.path]
		badLabel := checkLabel(row.label)
		switch {
		case row.path == "":
			return errors.New("it has a label but no path")
		case badLabel != nil:
			return badLabel
		case row.part == Unassigned && r.Values[2] != "":
			return fmt.Errorf("%q is not train, val or test", r.Values[2])
		case repeated && (!row.unnamed || !rows[at].unnamed) && !strings.EqualFold(rows[at].label, row.label):
			return fmt.Errorf("%s is %q here, but %q on line %d", row.path, row.label, rows[at].label, rows[at].line)
		case !repeated:
			at = len(rows)
			rowOf[row.path] = at
			rows = append(rows, row)
		}
		if r.Values[3] != "" {
			rows[at].dateCells = append(rows[at].dateCells, table.Cell{Line: r.Line, Text: r.Values[3]})
		}
		return nil
	})
	if err == nil && rows == nil {
		err = errNoRows
	}
	if err != nil {
		return nil, err
	}
	return rows, nil
}

func checkLabel(label string) error {
	if !utf8.ValidString(label) {
		return errors.New("the label is not UTF-8 text; save a label file as CSV UTF-8")
	}
	if strings.ContainsFunc(label, unicode.IsControl) {
		return fmt.Errorf("the label %q holds a control character", label)
	}
	return nil
}

// readDates gives the rows of a table their dates. A failure is kept for a split that needs them.
func (l *loader) readDates(t *item) {
	var cells []table.Cell
	for _, row := range t.labels {
		cells = append(cells, row.dateCells...)
	}
	dates, err := table.Dates(cells)
	if err != nil {
		l.dateErr = fmt.Errorf("%s: %w", t.name, err)
		return
	}
	for i := range t.labels {
		row := &t.labels[i]
		for range row.dateCells {
			row.date = earlier(row.date, dates[0])
			dates = dates[1:]
		}
	}
}

// fromLabelFile reads the files and archive members that a table names, which lie relative to it.
func (l *loader) fromLabelFile(ctx context.Context, t *item) error {
	l.readDates(t)
	markItemised(t.labels)
	rows, err := l.dropUnnamed(t)
	if err != nil {
		return err
	}
	l.selected = selection{rows: map[string]labelRow{}, archives: map[string]bool{}}
	var paths []string
	var memberRows []labelRow
	listed := map[string]bool{}
	list := func(name string) {
		if !listed[name] {
			listed[name] = true
			paths = append(paths, name)
		}
	}
	dir := filepath.Dir(l.path)
	for _, row := range rows {
		if found := locateCell(dir, row.path); found != "" {
			for _, name := range l.sampleFilesOf(found) {
				if !l.selected.names(name) {
					l.selected.rows[name] = row
				}
				list(name)
			}
		} else if archive := l.selected.addMember(dir, row); archive != "" {
			memberRows = append(memberRows, row)
			list(archive)
		} else {
			l.leaveOutMissing(row, filepath.Base(l.path))
		}
	}
	items, err := l.read(ctx, paths)
	used := map[int]bool{}
	l.applyLabels(items, func(it *item) (labelRow, bool) {
		row, ok := l.selected.rowOf(it.name)
		used[row.line] = true
		return row, ok
	})
	for _, row := range memberRows {
		if !used[row.line] {
			l.leaveOutMissing(row, filepath.Base(l.path))
		}
	}
	return err
}

func (l *loader) leaveOutMissing(row labelRow, tableName string) {
	l.leaveOut(row.path, fmt.Errorf("line %d of %s names it, but there is no such file", row.line, tableName))
}

func locateCell(dir, cell string) string {
	for _, name := range spellings(cell) {
		if found := locate(dir, name); found != "" {
			return found
		}
	}
	return ""
}

// locate finds the file that a row names: as typed on any system, or by an id as in BIG2015.
func locate(dir, name string) string {
	slashed := filepath.FromSlash(strings.ReplaceAll(name, `\`, "/"))
	for _, candidate := range []string{name, slashed, norm.NFC.String(slashed), norm.NFD.String(slashed), slashed + ".png", slashed + ".bytes", filepath.Join("train", slashed+".bytes")} {
		if !filepath.IsAbs(candidate) {
			candidate = filepath.Join(dir, candidate)
		}
		if info, err := os.Stat(candidate); err == nil && !info.IsDir() {
			return candidate
		}
	}
	return ""
}

// fromLabelsInTree matches files to a table that lies among them: by path, else by name, else by name without its ending.
func (l *loader) fromLabelsInTree(t *item, files []*item) error {
	l.readDates(t)
	if _, err := l.dropUnnamed(t); err != nil {
		return err
	}
	rowOf, unused := map[string]labelRow{}, map[int]bool{}
	for _, row := range t.labels {
		unused[row.line] = !row.unnamed
		for _, name := range spellings(row.path) {
			name = strings.ReplaceAll(name, `\`, "/")
			rowOf[path.Clean(name)] = row
			rowOf[path.Clean(strings.ReplaceAll(name, "!", "/"))] = row // as item.rel names a member
		}
	}
	l.applyLabels(files, func(it *item) (labelRow, bool) {
		rel := strings.TrimPrefix(it.rel, path.Dir(t.rel)+"/")
		id, _ := identify(rel)
		for _, name := range []string{rel, view.Plot.FileName(id), id, strings.TrimSuffix(rel, path.Ext(rel)), path.Dir(rel)} {
			for _, key := range []string{name, path.Base(name)} {
				if row, ok := rowOf[key]; ok {
					delete(unused, row.line)
					return row, true
				}
			}
		}
		return labelRow{}, false
	})
	for _, row := range t.labels {
		if unused[row.line] {
			l.leaveOutMissing(row, path.Base(t.rel))
		}
	}
	return nil
}

// big2015Families names the classes 1 to 9 of BIG2015's trainLabels.csv.
var big2015Families = []string{"Ramnit", "Lollipop", "Kelihos_ver3", "Vundo", "Simda", "Tracur", "Kelihos_ver1", "Obfuscator.ACY", "Gatak"}

func (l *loader) applyLabels(items []*item, find func(*item) (labelRow, bool)) {
	l.layout = "a table of labels"
	var files []labelled
	for _, it := range items {
		row, ok := find(it)
		if row.unnamed && l.Label == "" {
			continue
		}
		row.label = cmp.Or(l.Label, row.label)
		if !ok || row.label == "" {
			l.leaveOut(it.name, cmp.Or(it.err, errors.New("the table gives it no label")))
			continue
		}
		if n, err := strconv.Atoi(row.label); err == nil && l.Label == "" && path.Ext(it.name) == ".bytes" && n >= 1 && n <= len(big2015Families) {
			row.label = big2015Families[n-1]
		}
		files = append(files, labelled{item: it, label: row.label, part: row.part, date: row.date})
	}
	if slices.ContainsFunc(files, func(f labelled) bool { return f.part != Unassigned }) {
		l.layout += ", with a published split"
	}
	l.assemble(files)
}
