package dataset

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/table"
)

var (
	labelFileName = regexp.MustCompile(`(?i)\.labels$|(label|metadata|families|avclass)[^/\\!]*\.(xlsx|xlsm|txt|jsonl)$`)
	// avclassStart matches the start of AVClass's output, which has no customary name.
	avclassStart = regexp.MustCompile(`^[0-9a-fA-F]{32,64}\t\S`)
)

// isNamedAsLabels reports whether a name marks a label file, though samples have its ending too.
func isNamedAsLabels(name string) bool { return labelFileName.MatchString(name) }

// mayBeTable reports whether a name has an ending that both label files and samples have.
func mayBeTable(name string) bool {
	return isWorkbook(name) || slices.Contains([]string{".txt", ".labels", ".jsonl"}, strings.ToLower(filepath.Ext(name)))
}

func (it *item) isTable() bool { return it.table }

// readIfTable reads a file that is a table. A workbook or a text file near the top of a set is one if it holds labels, and else a sample.
func (l *loader) readIfTable(ctx context.Context, f *intake.File, it *item) bool {
	if !f.Readable() || intake.IsProgram(f.Start) {
		return false
	}
	mayBe := mayBeTable(f.Name)
	nearTop := strings.Count(f.Rel, "/") <= 1
	certain := isTable(f.Name) || mayBe && l.isArgument(f) || avclassStart.Match(f.Start) && nearTop ||
		isNamedAsLabels(f.Name) && l.files == nil && !strings.Contains(f.Rel, "/")
	if l.namedTable != nil { // the other tables in its folder are not needed
		it.table = certain || mayBe && nearTop && f.Disk != "" && IsTable(f.Disk) || f.Disk == filepath.Clean(l.path)
		return it.table
	}
	if !certain && (!mayBe || !nearTop || l.Label != "" || l.noGuesses) {
		return false
	}
	reader := labelReader{LabelOptions: l.Labels, verbatim: f.Disk != "" && f.Disk == l.Verbatim, needHeader: !certain}
	err := reader.readTable(f.Reader(ctx), it)
	_, ambiguous := errors.AsType[ambiguity](err)
	if it.table = certain || err == nil || ambiguous; it.table {
		it.err = err
		it.guessed = !certain
	}
	return it.table
}

func (lr labelReader) readTable(r *io.SectionReader, it *item) (err error) {
	if isWorkbook(it.name) {
		it.labels, err = lr.readWorkbook(r)
		return err
	}
	if strings.EqualFold(filepath.Ext(it.name), ".jsonl") {
		it.labels, err = lr.readJSONLines(r)
		return err
	}
	it.rows, err = readPixels(io.NewSectionReader(r, 0, r.Size()), it.name)
	if !errors.Is(err, errNotPixels) {
		return err
	}
	it.labels, err = lr.read(r)
	return err
}

// An ambiguity is an error that names the candidates for a choice.
type ambiguity struct{ error }

// chooseLabelFile returns the matcher of the label file that a set is labelled by, or nil if none is.
// classes holds the names of the folders that could be classes.
func (l *loader) chooseLabelFile(ctx context.Context, tables, files []*item, classes map[string]bool) (*matcher, error) {
	var candidates []*matcher
	var unmatched *matcher
	broken := slices.ContainsFunc(tables, func(t *item) bool { return t.err != nil && !errors.Is(t.err, table.ErrNoHeader) })
	for _, t := range tables {
		_, ambiguous := errors.AsType[ambiguity](t.err)
		if ambiguous && !l.KeepUnlabelled && (!t.guessed || !strings.Contains(t.rel, "/")) {
			return nil, fmt.Errorf("%s: %w", t.name, t.err)
		}
		if t.labels == nil || len(files) == 0 {
			continue
		}
		m := newMatcher(t)
		if err := l.hashUnmatched(ctx, m, files); err != nil {
			return nil, err
		}
		switch {
		case len(classes) >= 2 && !m.outranksFolders(files, classes):
		case len(classes) >= 2 || m.matchesAny(files):
			candidates = append(candidates, m)
		case unmatched == nil && !broken && (!t.guessed || t.labels.hashed):
			unmatched = m
		}
	}
	isCoarse := func(m *matcher) bool { return m.table.labels.coarse }
	if fine := slices.DeleteFunc(slices.Clone(candidates), isCoarse); len(fine) > 0 {
		candidates = fine
	}
	switch {
	case len(candidates) == 0:
		return unmatched, nil
	case len(candidates) == 1 || l.KeepUnlabelled:
		return candidates[0], nil
	}
	var names []string
	for _, m := range candidates {
		names = append(names, m.table.name)
	}
	return nil, fmt.Errorf("the labels may be in %s; name the ones to use, in place of their folder", quotedChoices(names))
}

func (m *matcher) matchesAny(files []*item) bool {
	return len(m.archivesInDisguise(files)) > 0 || slices.ContainsFunc(files, func(it *item) bool {
		row, _ := m.find(it) // a conflict is reported when the labels are applied
		return row != nil
	})
}

// outranksFolders reports whether a table has a row for most files, and the folders are not named after its families.
// Such folders hold the files of a day, or those whose hashes start alike.
func (m *matcher) outranksFolders(files []*item, folders map[string]bool) bool {
	families := map[string]bool{}
	matched := 0
	for _, it := range files {
		row, _ := m.find(it) // a conflict is reported when the labels are applied
		if row == nil || row.unnamed {
			continue
		}
		matched++
		if row.label != "" && !strings.EqualFold(row.label, "unknown") {
			families[table.Key(row.label)] = true
			families[table.Key(row.written)] = true
		}
	}
	named := 0
	for folder := range folders {
		if families[table.Key(folder)] {
			named++
		}
	}
	numbers := !slices.ContainsFunc(m.table.labels.rows, func(row labelRow) bool { return strings.Trim(row.label, "0123456789") != "" })
	return !m.table.labels.coarse && !numbers && len(families) > 0 && 2*matched > len(files) && 2*named <= len(folders)
}
