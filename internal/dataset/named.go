package dataset

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/view"
)

// loaders returns a loader for each source. Under one label, the files that are samples themselves form one source.
func loaders(paths []string, o Options, c *viewCache) (all []*loader, err error) {
	var named *loader
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
		}
		if o.Label == "" || IsSet(path) {
			all = append(all, &loader{Options: o, cache: c, path: path, name: setName(path), folder: info.IsDir()})
			continue
		}
		if named == nil {
			named = &loader{Options: o, cache: c, name: o.Label}
			all = append(all, named)
		}
		named.files = append(named.files, filepath.Clean(path))
	}
	return all, nil
}

// fromNamedFiles reads samples that were named one by one.
func (l *loader) fromNamedFiles(ctx context.Context) error {
	var paths []string
	listed := map[string]bool{}
	for _, file := range l.files {
		for _, name := range l.sampleFilesOf(file) {
			if !listed[name] {
				listed[name] = true
				paths = append(paths, name)
			}
		}
	}
	items, err := l.read(ctx, paths)
	if err != nil {
		return err
	}
	files := make([]labelled, len(items))
	for i, it := range items {
		files[i] = labelled{item: it, label: l.Label}
	}
	l.layout = "named files"
	l.assemble(files)
	return nil
}

// sampleFilesOf returns a file on disk and, if it is named as a view, the other views of its sample.
func (l *loader) sampleFilesOf(name string) []string {
	id, kind := identify(name)
	if id == name || l.Input == Files {
		return []string{name}
	}
	if kind == tokensKind {
		plot := view.Plot.FileName(id)
		if !exists(plot) {
			return []string{name}
		}
		return slices.Compact(append(view.Siblings(plot), name))
	}
	names := view.Siblings(name)
	if file := view.TokensFileName(id); exists(file) && !slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, file) }) {
		names = append(names, file)
	}
	return names
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}
