package malkin

import (
	"context"

	"golang.org/x/text/encoding"

	"github.com/malkin-project/malkin/internal/hunt/cluster"
	"github.com/malkin-project/malkin/result"
)

// ClusterOptions adjust grouping. A nil *ClusterOptions means the defaults.
type ClusterOptions struct {
	// Model, if set, takes out the files to which it gives a verdict.
	Model *Model
	// Passwords are tried on archives before "infected", "malware" and "virus".
	Passwords []string
	// ZipEncoding is the code page of zip names and passwords, such as charmap.CodePage866. If nil, their bytes are taken as they are.
	ZipEncoding encoding.Encoding
	Limits      Limits
	// LabelFile, if set, is a .csv file to write. [Train] and [Model.Teach] take it once its groups are named.
	// A file that already holds labels is not overwritten.
	LabelFile string
}

// Clustering says what became of every file.
type Clustering struct {
	// Groups come largest first.
	Groups []Group
	// Loners resemble no group and no other file.
	Loners []ClusteredFile
	// Known holds the files to which [ClusterOptions.Model] gave a verdict.
	Known []ClusteredFile
	// Skipped holds what was too small to group, or could not be read in full.
	Skipped []ClusteredFile
}

// Group is two or more files that are likely of one family.
type Group struct {
	// ID counts from 1.
	ID int
	// Members come most typical first.
	Members []ClusteredFile
	// Strings are up to five words that most members hold, and hardly any other file.
	Strings []string
}

// ClusteredFile is a file or an archive's member.
type ClusteredFile struct {
	// Path joins an archive and its member with "!".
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
}

// Cluster groups the files under the paths, and the members of the archives among them, into likely families.
// The same files give the same groups in any order.
func Cluster(ctx context.Context, paths []string, o *ClusterOptions) (*Clustering, error) {
	if o == nil {
		o = new(ClusterOptions)
	}
	reading := Options{Passwords: o.Passwords, ZipEncoding: o.ZipEncoding, Limits: o.Limits}
	job := cluster.Job{Paths: paths, Intake: reading.walk(), Outputs: []string{o.LabelFile}}
	if o.Model != nil {
		job.Classifier = o.Model.classifier
	}
	report, err := job.Run(ctx)
	if err != nil {
		return nil, err
	}
	if o.LabelFile != "" {
		if err := report.WriteLabels(o.LabelFile); err != nil {
			return nil, err
		}
	}
	c := &Clustering{
		Loners:  clusteredFiles(report.Loners),
		Known:   clusteredFiles(report.Known),
		Skipped: clusteredFiles(report.Skipped),
	}
	for _, g := range report.Groups {
		c.Groups = append(c.Groups, Group{ID: g.ID, Members: clusteredFiles(g.Members), Strings: g.Strings})
	}
	return c, nil
}

func clusteredFiles(files []*cluster.File) (public []ClusteredFile) {
	for _, f := range files {
		public = append(public, ClusteredFile{
			Path:       f.Path,
			SHA256:     f.SHA256,
			Size:       f.Size,
			Similarity: f.Similarity,
			Verdict:    f.Verdict,
			Status:     f.Status,
			Err:        f.Err,
		})
	}
	return public
}
