package service

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/malkin-project/malkin/internal/service/store"
)

// watchedFolder returns the absolute path of a folder to watch.
// It refuses one through which the service would take in its own files.
func watchedFolder(dir string, st store.Config) (string, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder", dir)
	}
	if liesIn(st.Dir, dir) {
		return "", errors.New("the data folder cannot lie in a watched folder")
	}
	for _, own := range st.Folders() {
		if liesIn(own, dir) || liesIn(dir, own) {
			return "", fmt.Errorf("%s overlaps %s, where the service keeps its own files", dir, own)
		}
	}
	return filepath.Abs(dir)
}

// liesIn reports whether a path, which need not exist yet, is a folder or is below it, through whatever links.
func liesIn(path, folder string) bool {
	outer, err := os.Stat(folder)
	if err != nil {
		return false
	}
	path = filepath.Clean(path)
	here, err := os.Stat(path)
	for err != nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
		here, err = os.Stat(path)
	}
	for err == nil && !os.SameFile(here, outer) {
		path += string(filepath.Separator) + ".." // which the system resolves after the links, and Join would before
		below := here
		here, err = os.Stat(path)
		if err == nil && os.SameFile(here, below) {
			return false
		}
	}
	return err == nil
}
