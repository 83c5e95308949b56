// Package scan turns files into results.
package scan

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"path"

	"github.com/malkin-project/malkin/internal/facts"
	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/view"
	"github.com/malkin-project/malkin/result"
)

// Scanner classifies files with one model. It is safe for concurrent use.
type Scanner struct {
	Classifier *model.Classifier
	// Facts adds hashes, sections and imports to the results, which costs more than the verdict.
	Facts bool
	// Allowed holds the hashes that always pass.
	Allowed AllowList
	// Observe, if set, sees the score and the views behind each verdict. The views then have tokens, whatever the model reads.
	Observe func(*result.Result, *model.Score, *view.Views)
	// Annotate, if set, may add to each classified file's result while its bytes are at hand.
	Annotate func(context.Context, *intake.File, *result.Result)
}

// Files yields an answer for each of the source's files, in its order.
func (s *Scanner) Files(ctx context.Context, source intake.Source, yield func(Answer) error) error {
	if err := s.Classifier.CheckFiles(); err != nil {
		return err
	}
	if s.Annotate == nil {
		read := func(ctx context.Context, yield func(*examined) error) error {
			return intake.Map(ctx, source, s.examine, yield)
		}
		return s.answerInBatches(ctx, read, yield)
	}
	// Annotate needs the score while the file is open, so no file can wait for a batch.
	score := func(ctx context.Context, f *intake.File) *examined {
		return &examined{Result: s.File(ctx, f), depth: f.Depth}
	}
	d := decider{allowed: s.Allowed}
	return intake.Map(ctx, source, score, func(file *examined) error { return yield(d.decide(file.Result, file.depth)) })
}

// begin starts a result with what the walk found out.
func begin(f *intake.File) *result.Result {
	r := result.New(f.Name, f.Size)
	r.Package = f.Package
	if f.Depth > 0 {
		r.Name = result.Escape(path.Base(f.Rel))
	}
	if f.Err != nil {
		r.Fail(f.Status, f.Err)
	}
	return r
}

// File scores one file's bytes. The result has no action yet.
func (s *Scanner) File(ctx context.Context, f *intake.File) *result.Result {
	file := s.examine(ctx, f)
	s.score(file)
	if s.Annotate != nil && file.Family != nil {
		s.Annotate(ctx, f, file.Result)
	}
	return file.Result
}

// An examined file has been read, and needs its bytes no more.
type examined struct {
	*result.Result
	depth int
	// views is set while the file waits for its score.
	views *view.Views
	// wrapper is the file's kind of container, if the verdicts are on its members.
	wrapper string
}

func (s *Scanner) examine(ctx context.Context, f *intake.File) *examined {
	file := &examined{Result: begin(f), depth: f.Depth}
	facts.CheckName(file.Result)
	if f.ParentHash != nil {
		// An error is the container's to report: it asks for the same hash.
		if sum, err := f.ParentHash.Sum(ctx); err == nil {
			file.ParentSHA256 = hex.EncodeToString(sum[:])
		}
	}
	if !f.Readable() {
		return file
	}
	// Compressed data looks like any packed family. A package, such as an APK, may be what a model was trained on.
	if !f.Package {
		file.wrapper = f.Container
	}
	var err error
	if file.views, err = s.read(ctx, f, file.Result); err != nil {
		file.Fail(intake.StatusOf(err), err)
	}
	return file
}

// read adds a file's hashes, facts and warnings to its result. It returns its views, unless it is not to be classified.
func (s *Scanner) read(ctx context.Context, f *intake.File, r *result.Result) (v *view.Views, err error) {
	data := f.Reader(ctx)
	tee, depth, addCollected := io.Discard, facts.Glance, func(*result.Facts) error { return nil }
	if s.Facts {
		tee, addCollected = facts.Collect(data)
		depth = facts.Structure
	}
	hash := sha256.New()
	if f.Hash == nil {
		tee = io.MultiWriter(hash, tee)
	}
	if r.Status == result.OK || r.Status == result.Partial {
		v, err = s.readViews(data, tee)
	} else {
		_, err = io.Copy(tee, data)
	}
	if err != nil {
		return nil, err
	}
	sum := [sha256.Size]byte(hash.Sum(nil))
	if f.Hash != nil {
		sum, err = f.Hash.Sum(ctx)
		if err != nil {
			return nil, err
		}
	}
	r.SHA256 = hex.EncodeToString(sum[:])
	report := facts.Read(data, f.Start, depth)
	report.Describe(r)
	if f.Container != "" && !f.Package {
		r.FileKind = f.Container
	}
	if err := addCollected(&report.Facts); err != nil {
		return nil, err
	}
	if s.Facts {
		r.Facts = &report.Facts
	}
	if v != nil {
		v.SHA256 = s.identity(ctx, f, sum)
	}
	if v != nil && view.LooksRendered(f.Start) {
		r.Warnings = append(r.Warnings, "it is a grey image, scanned as bytes: if it is a rendered view of a sample, use --input views")
	}
	return v, nil
}

// identity returns the hash by which the model may know a file. A sample that was given packed is known by the packed file's.
func (s *Scanner) identity(ctx context.Context, f *intake.File, own [sha256.Size]byte) [sha256.Size]byte {
	if !f.Unpacked {
		return own
	}
	packed, err := f.ParentHash.Sum(ctx)
	if err != nil || !s.Classifier.Knows(packed) { // an error is the container's to report
		return own
	}
	return packed
}

// score gives a verdict to each of the files that waits for one.
func (s *Scanner) score(files ...*examined) {
	var waiting []*examined
	var views []*view.Views
	for _, file := range files {
		if file.views != nil {
			waiting = append(waiting, file)
			views = append(views, file.views)
			file.views = nil
		}
	}
	if len(views) == 0 {
		return
	}
	scores, err := s.Classifier.Score(views...)
	for i, file := range waiting {
		if err != nil {
			file.Fail(intake.StatusOf(err), err)
			continue
		}
		s.Classifier.Describe(file.Result, &scores[i])
		if file.wrapper != "" {
			file.Family.Withhold("it is a " + file.wrapper + " container, so the verdicts are on its members")
		}
		if s.Observe != nil {
			s.Observe(file.Result, &scores[i], views[i])
		}
	}
}

// readsTokens reports whether a model's scores depend on a sample's tokens.
func readsTokens(m *model.Model) bool { return m.Index != nil }

// readViews returns the views that the model reads, and writes the file's bytes to tee.
func (s *Scanner) readViews(data *io.SectionReader, tee io.Writer) (*view.Views, error) {
	if readsTokens(s.Classifier.Model) || s.Observe != nil {
		return view.RenderWithTokens(data, data.Size(), s.Classifier.Width, tee)
	}
	return view.Render(data, data.Size(), s.Classifier.Width, tee)
}

// hashFile returns the SHA-256 of a file.
func hashFile(data io.Reader) ([sha256.Size]byte, error) {
	sum := sha256.New()
	_, err := io.Copy(sum, data)
	return [sha256.Size]byte(sum.Sum(nil)), err
}
