package dataset

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/malkin-project/malkin/internal/view"
)

// namesSample reports whether a file of this name stands for one sample, as far as a name tells.
func namesSample(name string) bool {
	name = filepath.Base(name)
	_, kind := identify(name)
	return kind == view.Plot && !isTable(name) && filepath.Ext(name) != ".asm" && !junk.MatchString(name) && !notice.MatchString(name)
}

// countSamples returns how many samples the paths hold, for showing progress. It is 0 if an archive hides that.
func countSamples(paths []string) (n int) {
	archive := false
	for _, root := range paths {
		if info, err := os.Stat(root); err == nil && info.IsDir() {
			root += string(filepath.Separator) // so that a link to a folder is followed
		}
		// Whatever cannot be listed is reported when the set is read.
		_ = filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
			case entry.IsDir():
				if name != root && strayFolder(entry.Name()) {
					return fs.SkipDir
				}
			case wrapper.MatchString(name):
				archive = true
				return fs.SkipAll
			case namesSample(name):
				n++
			}
			return nil
		})
		if archive {
			return 0
		}
	}
	return n
}
