package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/table"
	"github.com/malkin-project/malkin/result"
)

var partNames = map[string]Part{
	"train": Train, "training": Train, "val": Validation, "valid": Validation, "validation": Validation, "dev": Validation,
	"test": Test, "testing": Test,
}

func partNamed(name string) Part { return partNames[table.Key(wrapper.ReplaceAllString(name, ""))] }

// fromTree finds the layout of a folder or archive: class folders, else a table of labels, else tables of pixels.
func (l *loader) fromTree(ctx context.Context, items []*item) error {
	var files, tables []*item
	for _, it := range items {
		if it.rel == "" && it.err != nil { // the archive itself, which may hide any number of samples
			if !slices.ContainsFunc(items, func(member *item) bool { return member.rel != "" && member.err != nil }) {
				return it.err
			}
			l.leaveOut(it.name, it.err)
		} else if it.table {
			tables = append(tables, it)
		} else {
			files = append(files, it)
		}
	}
	classed, loose := byFolder(files)
	if l.Label != "" && len(files) > 0 {
		l.layout = "one class, as named"
		all := append(classed, loose...)
		for i := range all {
			all[i].label = l.Label
		}
		l.assemble(all)
		return nil
	}
	classes := map[string]bool{}
	for _, f := range classed {
		classes[f.label] = true
	}
	m, err := l.chooseLabelFile(ctx, tables, files, classes)
	if err != nil {
		return err
	}
	if m != nil {
		return l.fromLabelsInTree(ctx, m, files)
	}
	if slices.ContainsFunc(tables, func(t *item) bool { return t.guessed }) {
		l.noGuesses = true
		return l.fromPath(ctx)
	}
	if len(classes) < 2 {
		if l.fromPixels(tables) {
			return nil
		}
		for _, t := range tables {
			if t.err != nil && !l.KeepUnlabelled {
				return fmt.Errorf("%s: %w", t.name, t.err)
			}
		}
	}
	for _, t := range tables {
		if t.labels != nil {
			l.Progress.Notef("%s is not used, since the folders give the classes; name it to use its labels", t.name)
		}
	}
	l.layout = "class folders"
	if l.KeepUnlabelled {
		l.layout = "labelled by folder, if at all"
		classed = append(classed, loose...)
		loose = nil
	} else if len(classes) == 0 {
		l.layout = "one class, named after the folder"
		for _, f := range loose {
			f.label = folderLabel(setName(l.path))
			classed = append(classed, f)
		}
		loose = nil
	}
	for _, f := range loose {
		l.leaveOut(f.name, errors.New("it lies in no class folder"))
	}
	if slices.ContainsFunc(classed, func(f labelled) bool { return f.part != Unassigned }) {
		l.layout += ", with a published split"
	}
	l.assemble(classed)
	return nil
}

// byFolder labels each file by the first folder of its path that is neither a wrapper around everything nor a part of a split.
func byFolder(files []*item) (classed, loose []labelled) {
	dirs := make([][]string, len(files))
	parts := make([]Part, len(files))
	for i, f := range files {
		for name := range strings.SplitSeq(path.Dir(f.rel), "/") {
			if part := partNamed(name); part != Unassigned {
				parts[i] = part
			} else if name != "." && !wrapper.MatchString(name) {
				dirs[i] = append(dirs[i], name)
			}
		}
	}
	depth := 0
	for wraps(dirs, depth) {
		depth++
	}
	for i, f := range files {
		if len(dirs[i]) > depth {
			classed = append(classed, labelled{item: f, label: folderLabel(dirs[i][depth]), part: parts[i]})
		} else {
			loose = append(loose, labelled{item: f, part: parts[i]})
		}
	}
	return classed, loose
}

func folderLabel(name string) string { return result.Escape(cmp.Or(table.Label(name), name)) }

// wraps reports whether there is only one folder at a depth, with most of its files in folders further down.
func wraps(dirs [][]string, depth int) bool {
	name, here, deeper := "", 0, 0
	for _, d := range dirs {
		switch {
		case len(d) <= depth:
		case name != "" && d[depth] != name:
			return false
		case len(d) == depth+1:
			name, here = d[depth], here+1
		default:
			name, deeper = d[depth], deeper+1
		}
	}
	return deeper > here
}

// fromPixels takes the rows of tables such as Virus-MNIST's train.csv and test.csv.
func (l *loader) fromPixels(tables []*item) bool {
	tables = slices.DeleteFunc(slices.Clone(tables), func(t *item) bool { return t.rows == nil })
	for _, t := range tables {
		for _, row := range t.rows {
			if len(tables) > 1 {
				row.Part = partNamed(strings.TrimSuffix(path.Base(t.rel), path.Ext(t.rel)))
			}
			row.label = cmp.Or(l.Label, row.label)
			l.samples = append(l.samples, row)
		}
		l.layout, l.Input = "tables of pixels", Views
	}
	return len(tables) > 0
}
