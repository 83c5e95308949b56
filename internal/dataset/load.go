package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"github.com/malkin-project/malkin/internal/intake"
)

// A loader reads one source: a folder, an archive or a table, or else the files that were named one by one.
type loader struct {
	Options
	cache  *viewCache
	name   string
	path   string
	folder bool
	files  []string
	// selected is what the label file names, if the source is one.
	selected selection
	// namedTable is the source, if that is a table of hashes, whose folder is then read.
	namedTable *item
	// roots are the paths that were last read.
	roots     []string
	unwrapper unwrapper
	// disguised holds the archives that only the hashes of their members show to be wrappers.
	disguised map[string]bool
	// noGuesses is set once the files that looked like tables have turned out to be samples.
	noGuesses bool
	report    *LabelReport

	layout   string
	samples  []Sample
	problems []Problem
	dateErr  error
}

func (l *loader) load(ctx context.Context) (err error) {
	if l.files != nil {
		err = l.fromNamedFiles(ctx)
	} else {
		err = l.fromPath(ctx)
	}
	switch {
	case err != nil || len(l.samples) > 0:
		return err
	case l.report != nil && l.report.NoFamily > 0:
		return fmt.Errorf("none of its samples has a family in the column %q; --label-column chooses another", l.report.Columns.Label)
	case len(l.problems) == 1:
		return fmt.Errorf("its only sample could not be read: %s: %s", l.problems[0].Name, l.problems[0].Cause)
	case len(l.problems) > 0:
		return fmt.Errorf("none of its %d samples could be read; the first, %s: %s", len(l.problems), l.problems[0].Name, l.problems[0].Cause)
	case l.Label != "":
		return errors.New("it holds no samples")
	}
	return errors.New("it holds no samples: expected a folder for each class, or a .csv file of paths and labels; to teach single files, give --family")
}

func (l *loader) fromPath(ctx context.Context) error {
	items, err := l.read(ctx, []string{l.path})
	if err != nil {
		return err
	}
	zippedTable := !l.folder && len(items) == 1 && items[0].labels != nil
	if !zippedTable && (l.folder || len(items) != 1 || items[0].rel != "" || items[0].rows != nil) {
		return l.fromTree(ctx, items)
	}
	if items[0].labels == nil {
		return cmp.Or(items[0].err, errors.New("a data set is a folder, an archive, or a .csv file of paths and labels"))
	}
	return l.fromLabelFile(ctx, items[0])
}

// isArgument reports whether f is the very archive or table that the loader was given.
func (l *loader) isArgument(f *intake.File) bool { return l.path != "" && f.Disk == l.path }

// opens reports whether a container stands for its members.
func (l *loader) opens(f *intake.File) bool {
	if l.disguised[f.Name] {
		l.unwrapper.add(f)
		return true
	}
	return l.isArgument(f) && !isWorkbook(f.Name) || l.selected.archives[f.Name] || !l.selected.passesOver(f.Name) && l.unwrapper.open(f)
}

// source walks paths, and opens the containers that open approves.
func (l *loader) source(paths []string, open func(*intake.File) bool) func(context.Context, func(*intake.File) error) error {
	o := l.Intake
	o.SkipDir = func(folder string) bool { return strayFolder(filepath.Base(folder)) }
	o.Open = open
	var links [][2]string
	o.Passed = func(path, rel string) { links = append(links, [2]string{path, rel}) }
	return func(ctx context.Context, next func(*intake.File) error) error {
		yield := func(f *intake.File) error {
			l.unwrapper.place(f)
			return next(f)
		}
		err := intake.Paths(paths, o)(ctx, yield)
		// People build sets out of links to files, so those are followed. Links to folders could loop.
		for i := 0; i < len(links) && err == nil; i++ {
			if info, statErr := os.Stat(links[i][0]); statErr == nil && info.IsDir() {
				return fmt.Errorf("%s is a link to a folder, which is not followed; name that folder as a data set of its own", links[i][0])
			}
			err = intake.Paths(links[i][:1], o)(ctx, func(f *intake.File) error {
				l.unwrapper.place(f)
				if f.Depth > 0 && !wrapper.MatchString(links[i][0]) {
					f.Rel = ""
				}
				f.Rel = path.Join(links[i][1], f.Rel)
				return next(f)
			})
		}
		return err
	}
}

// read examines every file once, and settles whether the set holds views or raw files.
func (l *loader) read(ctx context.Context, paths []string) (items []*item, err error) {
	l.roots = paths
	var images, tokenFiles, others, done int
	total := countSamples(paths)
	err = intake.Map(ctx, l.source(paths, l.opens), l.examine, func(it *item) error {
		switch {
		case it == nil:
			return nil
		case errors.Is(it.err, errCache):
			return it.err
		case it.image || it.rows != nil:
			images++
		case it.kind == tokensKind:
			tokenFiles++
		case it.err == nil && !it.table:
			others++
		}
		items = append(items, it)
		if namesSample(it.name) {
			done++
			l.Progress.Step("reading samples", done, total)
		}
		return nil
	})
	switch {
	case err != nil || l.Input != "" || images+tokenFiles+others == 0:
		return items, err
	case images > others || others == 0:
		l.Input = Views
		return items, nil
	}
	l.Input = Files
	if images+tokenFiles > 0 { // among raw files, these are bytes like any other
		return l.read(ctx, paths)
	}
	return items, nil
}

func (l *loader) leaveOut(name string, cause error) {
	l.problems = append(l.problems, Problem{name, cause.Error()})
}
