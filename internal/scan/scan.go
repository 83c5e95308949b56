// Package scan turns files into results.
package scan

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"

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
	// Observe, if set, sees the score behind each verdict.
	Observe func(*result.Result, *model.Score)
	// Annotate, if set, may add to each classified file's result while its bytes are at hand.
	Annotate func(context.Context, *intake.File, *result.Result)
}

// Files yields an answer for each of the source's files, in its order.
func (s *Scanner) Files(ctx context.Context, source intake.Source, yield func(Answer) error) error {
	if err := s.Classifier.CheckFiles(); err != nil {
		return err
	}
	type scored struct {
		score *result.Result
		depth int
	}
	score := func(ctx context.Context, f *intake.File) scored { return scored{s.File(ctx, f), f.Depth} }
	d := decider{allowed: s.Allowed}
	return intake.Map(ctx, source, score, func(file scored) error {
		return yield(d.decide(file.score, file.depth))
	})
}

// begin starts a result with what the walk found out.
func begin(f *intake.File) *result.Result {
	r := result.New(f.Name, f.Size)
	if f.Err != nil {
		r.Fail(f.Status, f.Err)
	}
	return r
}

// File scores one file's bytes. The result has no action yet.
func (s *Scanner) File(ctx context.Context, f *intake.File) *result.Result {
	r := begin(f)
	if !f.Readable() {
		return r
	}
	if err := s.classify(ctx, f, r); err != nil {
		r.Fail(intake.StatusOf(err), err)
	}
	return r
}

func (s *Scanner) classify(ctx context.Context, f *intake.File, r *result.Result) (err error) {
	data := f.Reader(ctx)
	tee, depth, addHashes := io.Discard, facts.Glance, func(*result.Facts) {}
	if s.Facts {
		tee, addHashes = facts.Hashes(f.Size)
		depth = facts.Structure
	}
	var v *view.Views
	var sum [sha256.Size]byte
	if r.Status == result.OK || r.Status == result.Partial {
		v, err = s.readViews(data, tee)
		if err != nil {
			return err
		}
		sum = v.SHA256
	} else if sum, err = hashFile(data, tee); err != nil {
		return err
	}
	r.SHA256 = hex.EncodeToString(sum[:])
	report := facts.Read(data, f.Start, depth)
	r.Warnings = report.Warnings
	if s.Facts {
		r.Facts = &report.Facts
		addHashes(r.Facts)
	}
	if v == nil {
		return nil
	}
	if view.LooksRendered(f.Start) {
		r.Warnings = append(r.Warnings, "it is a grey image, scanned as bytes: if it is a rendered view of a sample, use --input views")
	}
	scores, err := s.Classifier.Score(v)
	if err != nil {
		return err
	}
	s.Classifier.Describe(r, &scores[0])
	// Compressed data looks like any packed family. A package, such as an APK, may be what a model was trained on.
	if f.Container != "" && !f.Package {
		r.Family.Withhold("it is a " + f.Container + " container, so the verdicts are on its members")
	}
	if s.Observe != nil {
		s.Observe(r, &scores[0])
	}
	if s.Annotate != nil {
		s.Annotate(ctx, f, r)
	}
	return nil
}

// readsTokens reports whether a model's scores depend on a sample's tokens.
func readsTokens(m *model.Model) bool { return m.Index != nil }

// readViews returns a file's SHA-256 and the views that the model reads, and writes its bytes to tee.
func (s *Scanner) readViews(data *io.SectionReader, tee io.Writer) (*view.Views, error) {
	if readsTokens(s.Classifier.Model) {
		return view.Read(data, data.Size(), s.Classifier.Width, tee)
	}
	return view.ReadImages(data, data.Size(), s.Classifier.Width, tee)
}

// hashFile returns the SHA-256 of a file, and writes its bytes to tee.
func hashFile(data io.Reader, tee io.Writer) ([sha256.Size]byte, error) {
	sum := sha256.New()
	_, err := io.Copy(io.MultiWriter(sum, tee), data)
	return [sha256.Size]byte(sum.Sum(nil)), err
}
