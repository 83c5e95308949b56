package cluster

import (
	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/result"
)

// Report says what became of every file. Each list but Groups is in the order of paths.
type Report struct {
	// Groups come largest first.
	Groups []Group
	Loners []*File
	// Known holds the files to which the model gave a verdict.
	Known []*File
	// Skipped holds what was too small to group, or could not be read in full.
	Skipped []*File
}

// Group is two or more files that are likely of one family.
type Group struct {
	// ID counts from 1.
	ID int
	// Members come most typical first.
	Members []*File
	// Strings are words that most members hold, and hardly any other file.
	Strings []string
}

// File is a file or an archive's member.
type File struct {
	// Path has "!" between an archive and its member.
	Path   string
	SHA256 string
	Size   int64
	// Similarity is to the first member of the file's group, from 0 to 1.
	Similarity float64
	// Verdict is the model's, for a file that it knows.
	Verdict string
	// Status and Err say why a file was skipped.
	Status result.Status
	Err    error

	// disk is the file itself, or the outermost archive around it.
	disk    string
	profile *Profile
}

// Incomplete reports whether anything could not be read. An empty or tiny file has been read.
func (r *Report) Incomplete() bool {
	for _, f := range r.Skipped {
		if !f.Status.Complete() {
			return true
		}
	}
	return false
}

// WriteLabels writes a label file of the groups and the loners, for the user to name.
func (r *Report) WriteLabels(file string) error {
	groups := make([][]string, len(r.Groups))
	for i, g := range r.Groups {
		groups[i] = absolutePaths(g.Members)
	}
	return dataset.WriteUnnamed(file, groups, absolutePaths(r.Loners))
}

func absolutePaths(files []*File) []string {
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = f.absolutePath()
	}
	return paths
}
