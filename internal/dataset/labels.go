package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/malkin-project/malkin/internal/table"
	"github.com/malkin-project/malkin/internal/view"
)

// LabelReport says how a label file was read.
type LabelReport struct {
	File    string  `json:"file"`
	Sheet   string  `json:"sheet,omitempty"`
	Columns Columns `json:"columns"`
	// NoFamily counts the samples whose row gives no family, and NoRow the files that no hash matches. Both are left out.
	NoFamily int `json:"no_family"`
	NoRow    int `json:"no_row"`
	// NoFile counts the rows whose hash matches no file.
	NoFile int `json:"no_file"`
}

// Lines describes the report in words.
func (r LabelReport) Lines() []string {
	name := r.File
	if r.Sheet != "" {
		name += fmt.Sprintf(", sheet %q", r.Sheet)
	}
	lines := []string{fmt.Sprintf("%s: %v", name, r.Columns)}
	count := func(what string, n int) {
		if n > 0 {
			lines = append(lines, fmt.Sprintf("%s: %s: %d", name, what, n))
		}
	}
	count("samples with no family, left out", r.NoFamily)
	count("files with no row, left out", r.NoRow)
	count("rows with no file", r.NoFile)
	return lines
}

func (r *LabelReport) countLeftOut(it *item, hasRow bool) {
	switch {
	case it.kind != view.Plot: // the views of a sample count once
	case hasRow:
		r.NoFamily++
	default:
		r.NoRow++
	}
}

// useLabels starts the report on a label file, and reads its dates.
func (l *loader) useLabels(t *item) {
	l.report = &LabelReport{File: t.name, Sheet: t.labels.sheet, Columns: t.labels.columns}
	l.readDates(t)
}

// readDates gives the rows of a table their dates. A failure is kept for a split that needs them.
func (l *loader) readDates(t *item) {
	var cells []table.Cell
	for _, row := range t.labels.rows {
		cells = append(cells, row.dateCells...)
	}
	dates, err := table.Dates(cells)
	if err != nil {
		l.dateErr = fmt.Errorf("%s: %w", t.name, err)
		return
	}
	for i := range t.labels.rows {
		row := &t.labels.rows[i]
		for range row.dateCells {
			row.date = earlier(row.date, dates[0])
			dates = dates[1:]
		}
	}
}

// fromLabelFile reads the files and archive members that a table names, which lie relative to it.
func (l *loader) fromLabelFile(ctx context.Context, t *item) error {
	if t.labels.hashed && !pathsLeadToFiles(filepath.Dir(l.path), t.labels) {
		return l.fromFolderAround(ctx, t)
	}
	l.useLabels(t)
	markItemised(t.labels.rows)
	rows, err := l.dropUnnamed(t)
	if err != nil {
		return err
	}
	l.selected = selection{rows: map[string]labelRow{}, archives: map[string]bool{}, unwrapper: &l.unwrapper}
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
	l.applyLabels(items, func(it *item) (*labelRow, error) {
		row, ok := l.selected.rowOf(it.name)
		if !ok {
			return nil, errNoRow
		}
		used[row.line] = true
		return &row, nil
	})
	for _, row := range memberRows {
		if !used[row.line] {
			l.leaveOutMissing(row, filepath.Base(l.path))
		}
	}
	return err
}

// pathsLeadToFiles reports whether a table with hashes can be followed by its paths, so that no folder need be searched.
func pathsLeadToFiles(dir string, file *labelFile) bool {
	if file.pathsRepeat {
		return false
	}
	all := true
	for _, row := range file.rows {
		if isHash(row.path) {
			return false
		}
		outermost, _, _ := strings.Cut(row.path, "!")
		found := locateCell(dir, row.path) != "" || locateCell(dir, outermost) != ""
		if found && strings.ContainsAny(row.path, `/\`) {
			return true
		}
		all = all && found
	}
	return all
}

// fromFolderAround looks for the files of a table of hashes in the folder that holds it.
func (l *loader) fromFolderAround(ctx context.Context, t *item) error {
	l.namedTable = t
	items, err := l.read(ctx, []string{filepath.Dir(l.path)})
	if err != nil {
		return err
	}
	files := slices.DeleteFunc(items, (*item).isTable)
	m := newMatcher(t)
	if err := l.hashUnmatched(ctx, m, files); err != nil {
		return err
	}
	return l.fromLabelsInTree(ctx, m, files)
}

var errNoRow = errors.New("the table gives it no label")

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

// fromLabelsInTree labels the files that lie around a table.
func (l *loader) fromLabelsInTree(ctx context.Context, m *matcher, files []*item) error {
	t := m.table
	l.useLabels(t)
	if _, err := l.dropUnnamed(t); err != nil {
		return err
	}
	if l.disguised = m.archivesInDisguise(files); len(l.disguised) > 0 {
		items, err := l.read(ctx, l.roots)
		if err != nil {
			return err
		}
		files = slices.DeleteFunc(items, (*item).isTable)
	}
	used := map[int]bool{}
	l.applyLabels(files, func(it *item) (*labelRow, error) {
		row, err := m.find(it)
		if row != nil {
			used[row.line] = true
		} else if err == nil && !t.labels.hashed {
			err = errNoRow
		}
		return row, err
	})
	for _, row := range t.labels.rows {
		switch {
		case used[row.line] || row.unnamed:
		case row.hashes != nil: // a feed lists far more than anyone holds
			l.report.NoFile++
		default:
			l.leaveOutMissing(row, path.Base(t.name))
		}
	}
	if len(used) == 0 && len(l.problems) == 0 {
		return fmt.Errorf("no hash in %s matches any of the %d files in its folder", path.Base(t.name), len(files))
	}
	return nil
}

// big2015Families names the classes 1 to 9 of BIG2015's trainLabels.csv.
var big2015Families = []string{"Ramnit", "Lollipop", "Kelihos_ver3", "Vundo", "Simda", "Tracur", "Kelihos_ver1", "Obfuscator.ACY", "Gatak"}

// applyLabels makes samples of the files that have a family. find returns no row and no error for a file that is only to be counted.
func (l *loader) applyLabels(items []*item, find func(*item) (*labelRow, error)) {
	l.layout = "a table of labels"
	var files []labelled
	for _, it := range items {
		found, err := find(it)
		if err != nil || found == nil && it.err != nil {
			l.leaveOut(it.name, cmp.Or(it.err, err))
			continue
		}
		row := *cmp.Or(found, new(labelRow))
		if l.Label != "" && found != nil {
			row.label, row.written, row.unnamed = l.Label, "", false
		}
		if row.unnamed {
			continue
		}
		if row.label == "" && !l.KeepUnlabelled {
			l.report.countLeftOut(it, found != nil)
			continue
		}
		if n, err := strconv.Atoi(row.label); err == nil && l.Label == "" && path.Ext(it.name) == ".bytes" && n >= 1 && n <= len(big2015Families) {
			row.label, row.written = big2015Families[n-1], ""
		}
		files = append(files, labelled{item: it, label: row.label, written: row.written, part: row.part, date: row.date})
	}
	if slices.ContainsFunc(files, func(f labelled) bool { return f.part != Unassigned }) {
		l.layout += ", with a published split"
	}
	l.assemble(files)
}
