package dataset

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/malkin-project/malkin/internal/durable"
	"github.com/malkin-project/malkin/internal/safetext"
)

// placeholder matches the labels that [WriteUnnamed] writes, which name no class.
var placeholder = regexp.MustCompile(`(?i)^unnamed-(group-\d+|loner)$`)

const lonerLabel = "unnamed-loner"

// WriteUnnamed writes a label file in which the user is to name some groups of files.
// The paths are absolute, with "!" between an archive and its member.
func WriteUnnamed(file string, groups [][]string, loners []string) error {
	if err := CheckUnnamed(file); err != nil {
		return err
	}
	dir, err := filepath.Abs(filepath.Dir(file))
	if err != nil {
		return err
	}
	rows := [][]string{{"path", "label", "cluster"}}
	// With numbers of one width, replacing one group's label changes no other.
	width := len(strconv.Itoa(len(groups)))
	for i, paths := range groups {
		label := fmt.Sprintf("unnamed-group-%0*d", width, i+1)
		for _, path := range paths {
			rows = append(rows, []string{pathCell(dir, path), label, strconv.Itoa(i + 1)})
		}
	}
	for _, path := range loners {
		rows = append(rows, []string{pathCell(dir, path), lonerLabel, ""})
	}
	return durable.Write(file, func(w io.Writer) error {
		// Without a byte-order mark, Excel does not read UTF-8.
		if _, err := io.WriteString(w, "\ufeff"); err != nil {
			return err
		}
		return csv.NewWriter(w).WriteAll(rows)
	})
}

// CheckUnnamed returns an error if [WriteUnnamed] would overwrite anything but its own, unedited output.
func CheckUnnamed(file string) error {
	if !isTable(file) {
		return fmt.Errorf("%s: the name of a label file must end in .csv", file)
	}
	f, err := os.Open(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	labels, err := labelReader{verbatim: true}.read(io.NewSectionReader(f, 0, info.Size()))
	isNamed := func(row labelRow) bool { return !row.unnamed }
	if errors.Is(err, errNoRows) || err == nil && !slices.ContainsFunc(labels.rows, isNamed) {
		return nil
	}
	return fmt.Errorf("%s exists and holds labels or other data; remove it, or write to another file", file)
}

// pathCell writes a path relative to dir if it lies below it. The leading "./" keeps a spreadsheet from
// seeing a formula, number or date. A path that would still not survive as a cell is percent-encoded.
func pathCell(dir, path string) string {
	if below, ok := strings.CutPrefix(path, dir+string(filepath.Separator)); ok {
		path = "./" + below
	}
	path = filepath.ToSlash(path)
	if safetext.Cell(path) == path && strings.TrimSpace(path) == path {
		return path
	}
	return strings.NewReplacer("%2F", "/", "%21", "!").Replace(url.PathEscape(path))
}

// spellings returns what a row's path may stand for: itself, or what pathCell encoded.
func spellings(cell string) []string {
	decoded, err := url.PathUnescape(cell)
	if err != nil || decoded == cell {
		return []string{cell}
	}
	return []string{cell, decoded}
}

// dropUnnamed returns the rows whose placeholder the user has replaced, and says how many are left.
func (l *loader) dropUnnamed(t *item) ([]labelRow, error) {
	all := t.labels.rows
	if l.Label != "" {
		return all, nil
	}
	if l.UnnamedGroups && !slices.ContainsFunc(all, func(row labelRow) bool { return !row.unnamed }) {
		for i := range all {
			all[i].unnamed = strings.EqualFold(all[i].label, lonerLabel)
		}
	}
	rows := slices.DeleteFunc(slices.Clone(all), func(row labelRow) bool { return row.unnamed })
	if len(rows) == 0 {
		return nil, errors.New("no group is named yet: replace labels such as unnamed-group-1 with a family's name, or benign")
	}
	if len(rows) < len(all) {
		l.Progress.Notef("%s: left out %d of %d files, which are still unnamed", filepath.Base(t.name), len(all)-len(rows), len(all))
	}
	return rows, nil
}
