package cluster

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/progress"
	"github.com/malkin-project/malkin/internal/scan"
	"github.com/malkin-project/malkin/internal/tokens"
	"github.com/malkin-project/malkin/result"
)

// Job groups the files under some paths, and the members of the archives among them.
type Job struct {
	Paths  []string
	Intake intake.Options
	// Classifier, if set, takes out the files to which it gives a verdict.
	Classifier *model.Classifier
	// Outputs are files that the caller will write. An earlier run's are no part of the heap.
	Outputs  []string
	Progress progress.Reporter
}

// Run reads the files and groups them. What is wrong with one file is in the report.
func (j Job) Run(ctx context.Context) (*Report, error) {
	if j.Classifier != nil {
		if err := j.Classifier.CheckFiles(); err != nil {
			return nil, err
		}
	}
	files, err := j.readAll(ctx)
	if err != nil {
		return nil, err
	}
	report := new(Report)
	var candidates []*File
	var profiles []*Profile
	for _, f := range files {
		switch {
		case f.Err != nil:
			report.Skipped = append(report.Skipped, f)
		case f.Verdict != "":
			report.Known = append(report.Known, f)
		default:
			candidates = append(candidates, f)
			profiles = append(profiles, f.profile)
		}
	}
	parts, err := Partition(ctx, profiles)
	if err != nil {
		return nil, err
	}
	for i, part := range parts {
		group := Group{ID: i + 1}
		for _, m := range part.Members {
			candidates[m.Index].Similarity = m.Similarity
			group.Members = append(group.Members, candidates[m.Index])
			candidates[m.Index] = nil
		}
		report.Groups = append(report.Groups, group)
	}
	report.Loners = slices.DeleteFunc(candidates, func(f *File) bool { return f == nil })
	if err := j.readStrings(ctx, report.Groups, parts); err != nil {
		return nil, err
	}
	return report, nil
}

// readAll returns the files in the order of their paths, each once however many inputs lead to it.
func (j Job) readAll(ctx context.Context) ([]*File, error) {
	var files, members, passed []*File
	options := j.Intake.KeepPacked()
	options.Passed = func(path, _ string) {
		cause := errors.New("it is a link, pipe or device inside a folder; name a link itself to have it followed")
		passed = append(passed, &File{Path: path, Status: result.Unreadable, Err: cause})
	}
	type outcome struct {
		files []*File
		disk  string
		depth int
	}
	read := func(ctx context.Context, f *intake.File) outcome { return outcome{j.read(ctx, f), f.Disk, f.Depth} }
	err := intake.Map(ctx, intake.Paths(j.Paths, options), read, func(o outcome) error {
		members = append(members, o.files...)
		if o.depth == 0 { // an archive follows its members
			for _, f := range members {
				f.disk = o.disk
			}
			files = append(files, members...)
			members = members[:0]
		}
		j.Progress.Step("reading files", len(files)+len(members), 0)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return j.tidy(append(files, passed...)), nil
}

// tidy sorts files, and drops the repeats and the job's own outputs.
func (j Job) tidy(files []*File) []*File {
	slices.SortStableFunc(files, func(a, b *File) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), strings.Compare(a.SHA256, b.SHA256))
	})
	outputs := map[string]bool{}
	for _, path := range j.Outputs {
		outputs[absolute(path)] = path != ""
	}
	seen := map[[2]string]bool{}
	return slices.DeleteFunc(files, func(f *File) bool {
		path := f.absolutePath()
		key := [2]string{path, f.SHA256}
		repeated := seen[key]
		seen[key] = true
		return repeated || outputs[path]
	})
}

// absolutePath is Path, from the root. A member's name stays as its archive has it.
func (f *File) absolutePath() string {
	disk := cmp.Or(f.disk, f.Path)
	return absolute(disk) + strings.TrimPrefix(f.Path, disk)
}

func absolute(path string) string {
	full, err := filepath.Abs(path)
	if err != nil { // there is no working folder
		return path
	}
	return full
}

// read returns a file's entries in the report: the sample that it is, if any, and what is wrong with it, if anything.
func (j Job) read(ctx context.Context, f *intake.File) []*File {
	var files []*File
	skip := func(status result.Status, err error) {
		files = append(files, &File{Path: f.Name, Size: f.Size, Status: status, Err: err})
	}
	if f.Err != nil {
		skip(f.Status, f.Err)
	}
	// An archive stands for its members. A package or a self-extracting program is a sample as well.
	isSample := f.Err == nil
	if f.Container != "" {
		isSample = f.Readable() && (f.Package || intake.IsProgram(f.Start))
	}
	if !isSample {
		return files
	}
	sample, err := j.readSample(ctx, f)
	if err != nil {
		skip(intake.StatusOf(err), err)
		return files
	}
	return append(files, sample)
}

func (j Job) readSample(ctx context.Context, f *intake.File) (*File, error) {
	file := &File{Path: f.Name, Size: f.Size, Status: result.OK}
	f, err := f.Content(ctx, j.Intake.Limits)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if j.Classifier != nil {
		scanner := scan.Scanner{Classifier: j.Classifier}
		r := scanner.File(ctx, f)
		if r.Family == nil {
			return nil, errors.New(r.Error)
		}
		if r.Family.Verdict != result.Unknown {
			file.SHA256 = r.SHA256
			file.Verdict = r.Family.Verdict
			return file, nil
		}
	}
	found, digest, err := tokens.Read(f.Reader(ctx), f.Size)
	if err == nil && f.Hash != nil {
		digest, err = f.Hash.Sum(ctx)
	}
	if err != nil {
		return nil, err
	}
	file.SHA256 = hex.EncodeToString(digest[:])
	file.profile = NewProfile(digest, found)
	return file, nil
}
