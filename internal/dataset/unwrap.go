package dataset

import (
	"slices"
	"sync"

	"github.com/malkin-project/malkin/internal/intake"
)

// An unwrapper decides which files of a set stand for their content. It is safe for concurrent use.
type unwrapper struct {
	// places holds the Rel of each file that was opened though it is not named as an archive.
	places sync.Map
}

// open approves what is named as an archive, and a plain wrapper of any name. An APK or a document is a sample, though it is a zip.
func (u *unwrapper) open(f *intake.File) bool {
	if wrapper.MatchString(f.Name) {
		return true
	}
	if !intake.IsPlainWrapper(f) {
		return false
	}
	u.add(f)
	return true
}

func (u *unwrapper) add(f *intake.File) { u.places.Store(f.Name, f.Rel) }

// isWrapper reports whether a file that has been met stands for its content.
func (u *unwrapper) isWrapper(name string) bool {
	_, opened := u.places.Load(name)
	return opened || wrapper.MatchString(name)
}

// place puts a wrapper's content where the wrapper lies, or the wrapper's name would pass for a class folder.
func (u *unwrapper) place(f *intake.File) {
	for _, outer := range slices.Backward(enclosing(f.Name)) {
		if rel, ok := u.places.Load(outer); ok && rel != "" {
			f.Rel = rel.(string)
			return
		}
	}
}
