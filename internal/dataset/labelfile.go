package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/malkin-project/malkin/internal/table"
)

// A labelFile is a table that gives files their labels.
type labelFile struct {
	rows    []labelRow
	sheet   string
	columns Columns
	// hashed is set if some row has a hash, and pathsRepeat if rows with different hashes share a path.
	hashed, pathsRepeat bool
	// coarse is set if the labels are categories, or only benign and malicious.
	coarse bool
}

type labelRow struct {
	line int
	// path is the row's hash if it has nothing else.
	path string
	// hashes are in lower case.
	hashes []string
	// label is empty for a sample with no family. written is the vendor's name that it was reduced from.
	label, written string
	part           Part
	// unnamed marks a label that is still the placeholder of malkin cluster.
	unnamed bool
	// itemised marks an archive whose members have rows of their own, and so do not take its label.
	itemised bool
	// dateCells holds the date of each row that names the path, and date the earliest of them, once read.
	dateCells []table.Cell
	date      time.Time
}

var errNoRows = errors.New("it has a header but no rows")

// isHash reports whether text is an MD5, a SHA-1 or a SHA-256 in hex.
func isHash(text string) bool {
	return (len(text) == 32 || len(text) == 40 || len(text) == 64) && strings.TrimLeft(text, "0123456789abcdefABCDEF") == ""
}

func isWorkbook(name string) bool {
	return slices.Contains([]string{".xlsx", ".xlsm"}, strings.ToLower(filepath.Ext(name)))
}

// A labelReader reads label files.
type labelReader struct {
	LabelOptions
	// verbatim takes every label as it is written.
	verbatim bool
	// needHeader is set for a file that may as well be a sample.
	needHeader bool
}

// readWorkbook reads the one sheet that holds labels.
func (lr labelReader) readWorkbook(r *io.SectionReader) (*labelFile, error) {
	sheets, err := table.Sheets(r)
	if err != nil {
		return nil, err
	}
	var found *labelFile
	var names, candidates []string
	failure := table.ErrNoHeader
	for _, sheet := range sheets {
		names = append(names, sheet.Name)
		if lr.Sheet == "" && sheet.Hidden || lr.Sheet != "" && !strings.EqualFold(lr.Sheet, sheet.Name) {
			continue
		}
		lr.needHeader = lr.needHeader || len(sheets) > 1 && lr.Sheet == ""
		file, err := lr.read(inMemory(sheet.CSV))
		if err == nil {
			found = file
			found.sheet = sheet.Name
		}
		noLabels := errors.Is(err, table.ErrNoHeader) || errors.Is(err, errNoRows)
		if !noLabels {
			candidates = append(candidates, sheet.Name)
		}
		if err != nil && (!noLabels || candidates == nil) {
			failure = fmt.Errorf("sheet %q: %w", sheet.Name, err)
		}
	}
	switch {
	case lr.Sheet != "" && !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, lr.Sheet) }):
		return nil, fmt.Errorf("it has no sheet %q, only %s", lr.Sheet, ListSome(names))
	case len(candidates) > 1:
		return nil, ambiguity{fmt.Errorf("the labels may be on the sheet %s; choose one with --sheet", quotedChoices(candidates))}
	case found == nil:
		return nil, failure
	}
	return found, nil
}

// readJSONLines reads records such as EMBER's, of which it keeps the fields that a label file may have.
func (lr labelReader) readJSONLines(r io.Reader) (*labelFile, error) {
	chosen := []string{table.Key(lr.FileColumn), table.Key(lr.LabelColumn), table.Key(lr.DateColumn), table.Key(lr.SplitColumn)}
	text, err := table.FromJSONLines(r, slices.Concat(chosen, pathNames, hashNames, familyNames, fallbackNames, verdictNames, splitNames, dateNames))
	if err != nil {
		return nil, err
	}
	file, err := lr.read(inMemory(text))
	if err != nil {
		return nil, fmt.Errorf("as a table under a header line: %w", err)
	}
	return file, nil
}

func inMemory(text []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(text), 0, int64(len(text)))
}

// open finds the header. A file without one starts with a hash, or with a path and a label.
func (lr labelReader) open(r *io.SectionReader) (t *table.Table, c columns, err error) {
	byPath := false
	isRow := func(first []string) bool {
		if isHash(first[0]) {
			byPath = len(first) > 2 && partNamed(first[2]) != Unassigned
			return true
		}
		byPath = !lr.needHeader && strings.ContainsAny(first[0], `/\.`) && !strings.Contains(first[0], "\t") && first[1] != "" &&
			(len(first) == 2 || first[2] == "" || partNamed(first[2]) != Unassigned)
		return byPath
	}
	t, err = table.Open(io.NewSectionReader(r, 0, r.Size()), isRow, lr.wanted()...)
	if errors.Is(err, table.ErrNoHeader) {
		err = fmt.Errorf("%w (or a hash and family); name others with --file-column and --label-column", err)
	}
	if err != nil {
		return nil, c, err
	}
	c, err = findColumns(t, lr.LabelOptions)
	if t.Bare && byPath && lr.SplitColumn == "" && c.label != 2 {
		c.split = 2
	}
	if t.Bare && byPath && lr.DateColumn == "" {
		c.date = 3
	}
	return t, c, err
}

// read goes through a table twice: to choose its columns, and to take its rows.
func (lr labelReader) read(r *io.SectionReader) (*labelFile, error) {
	t, c, err := lr.open(r)
	if err == nil {
		err = c.chooseLabel(t)
	}
	if err == nil {
		t, _, err = lr.open(r)
	}
	if err != nil {
		return nil, err
	}
	file := &labelFile{columns: c.titles(t), coarse: true}
	rowOf, paths := map[[2]string]int{}, map[string]bool{}
	labels := map[string]cellLabel{}
	err = t.Each(func(r table.Row) error {
		row, err := lr.readRow(r, &c, labels)
		if err != nil || row.path == "" {
			return err
		}
		key := [2]string{row.path}
		if row.hashes != nil {
			file.hashed = true
			key[1] = row.hashes[0]
		}
		if at, repeated := rowOf[key]; repeated {
			return file.rows[at].join(row)
		}
		rowOf[key] = len(file.rows)
		file.rows = append(file.rows, row)
		if c.path != noColumn {
			file.pathsRepeat = file.pathsRepeat || paths[row.path]
			paths[row.path] = true
		}
		file.coarse = file.coarse && (row.label == "" || benignValue.MatchString(row.label) || maliciousValue.MatchString(row.label))
		return nil
	})
	if err == nil && file.rows == nil {
		err = errNoRows
	}
	if err != nil {
		return nil, err
	}
	file.coarse = file.coarse || table.Key(file.columns.Label) == "category"
	return file, nil
}

// join adds a later row for the same file.
func (row *labelRow) join(later labelRow) error {
	switch {
	case row.label == "":
		row.label, row.written, row.unnamed = later.label, later.written, later.unnamed
	case later.label == "" || row.unnamed && later.unnamed:
	case !strings.EqualFold(row.label, later.label):
		return fmt.Errorf("%s is %q here, but %q on line %d", row.path, later.label, row.label, row.line)
	}
	row.dateCells = append(row.dateCells, later.dateCells...)
	return nil
}

// A cellLabel is what a cell of the label column means.
type cellLabel struct {
	family, written string
	unnamed         bool
}

func (lr labelReader) readLabel(text string) (label cellLabel, err error) {
	label.family = table.Label(text)
	label.unnamed = placeholder.MatchString(label.family)
	if err := checkLabel(label.family); err != nil || lr.verbatim {
		return label, err
	}
	label.written, err = familyInCell(text)
	label.family = label.written
	if !lr.KeepVendorNames {
		label.family = vendorFamily(label.written)
	}
	return label, err
}

// readRow copies the cells that it keeps, so that the rest of a wide row is freed. labels remembers what each cell has meant.
func (lr labelReader) readRow(r table.Row, c *columns, labels map[string]cellLabel) (row labelRow, err error) {
	row = labelRow{line: r.Line, path: strings.Clone(cell(r, c.path)), part: partNamed(cell(r, c.split))}
	for _, column := range append(slices.Clip(c.hashes), c.path) {
		text := strings.Clone(cell(r, column))
		if isHash(text) {
			row.hashes = append(row.hashes, strings.ToLower(text))
		}
		if row.path == "" && (isHash(text) || !namesNoFamily(text)) {
			row.path = text
		}
	}
	if date := cell(r, c.date); date != "" {
		row.dateCells = []table.Cell{{Line: r.Line, Text: strings.Clone(date)}}
	}
	text := cell(r, c.label)
	label, known := labels[text]
	if !known {
		text = strings.Clone(text)
		if label, err = lr.readLabel(text); err != nil {
			return row, err
		}
		labels[text] = label
	}
	row.label, row.written, row.unnamed = label.family, label.written, label.unnamed
	switch verdict := cell(r, c.verdict); {
	case benignValue.MatchString(verdict) && !benignValue.MatchString(row.label), c.blankIsBenign && text == "":
		row.label, row.written = "benign", ""
	case unlabelledValue.MatchString(verdict):
		row.label = ""
	case row.hashes != nil && strings.EqualFold(row.label, "unknown"): // in a feed, this is not Malkin's background class
		row.label = ""
	}
	switch {
	case row.path == "" && row.label != "":
		return row, errors.New("it has a label but no path or hash")
	case row.part == Unassigned && cell(r, c.split) != "":
		return row, fmt.Errorf("%q is not train, val or test; --split-column none ignores the column", cell(r, c.split))
	}
	return row, nil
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
