package scan

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/view"
	"github.com/malkin-project/malkin/result"
)

// Rendered is a sample given as image files. Its result has the path, size and hash of its plot.
type Rendered struct {
	*result.Result
	Views view.Views

	id    string
	files [3]bool // which of its files have been met
}

// Gather groups image files into samples, and yields each once it has all that the model reads.
// A sample that never does is yielded, failed, at the end.
func Gather(ctx context.Context, m *model.Model, paths []string, o intake.Options, yield func(*Rendered) error) error {
	var all []string
	listed := map[string]bool{}
	for _, path := range paths {
		for _, name := range view.Siblings(path) {
			if !listed[name] {
				listed[name], all = true, append(all, name)
			}
		}
	}
	var waiting []*Rendered
	byID := map[string]*Rendered{}
	err := intake.Map(ctx, intake.Paths(all, o), decode, func(part *Rendered) error {
		if part == nil {
			return nil
		}
		sample := byID[part.id]
		if sample == nil || sample.files[view.Plot] && part.files[view.Plot] {
			sample, byID[part.id], waiting = part, part, append(waiting, part)
		} else if sample.Result != nil {
			sample.merge(part)
		}
		ready := sample.Result != nil && sample.files[view.Plot] && (!m.AllViews() || sample.Views.Complete() || sample.Status != result.OK)
		if !ready {
			return nil
		}
		if err := m.CheckWidth(sample.Views.Width); err != nil && sample.Status == result.OK {
			sample.Fail(result.Unreadable, err)
		}
		done := *sample
		sample.Result, sample.Views = nil, view.Views{} // what remains marks its other files as dealt with
		return yield(&done)
	})
	for _, sample := range slices.DeleteFunc(waiting, func(s *Rendered) bool { return s.Result == nil }) {
		if sample.Status == result.OK && sample.files[view.Plot] {
			sample.Fail(result.Unreadable, model.ErrNeedsViews)
		} else if sample.Status == result.OK {
			sample.Fail(result.Unreadable, errors.New("its plot is missing"))
		}
		if err == nil {
			err = yield(sample)
		}
	}
	return err
}

func (r *Rendered) merge(part *Rendered) {
	failed := r.Result
	if part.Status != result.OK {
		failed = part.Result
	}
	for kind, image := range part.Views.Images() {
		if part.files[kind] {
			r.files[kind], *r.Views.Images()[kind] = true, *image
		}
	}
	if part.files[view.Plot] {
		r.Result, r.Views.Width = part.Result, part.Views.Width
	}
	if failed.Status != result.OK && failed != r.Result {
		r.Fail(failed.Status, fmt.Errorf("%s: %s", failed.Path, failed.Error))
	}
}

func decode(ctx context.Context, f *intake.File) *Rendered {
	if f.Container != "" && f.Err == nil {
		return nil
	}
	id, kind := view.Identify(f.Name)
	part := &Rendered{Result: begin(f), id: id}
	if part.files[kind] = true; f.Status == result.Partial { // a container has no views, and so no family
		part.Status = result.Unreadable
	}
	if f.Err != nil {
		return part
	}
	sum := sha256.New()
	_, err := io.Copy(sum, f.Reader(ctx))
	if err == nil {
		part.SHA256, err = fmt.Sprintf("%x", sum.Sum(nil)), part.Views.Decode(kind, f.Reader(ctx), f.Size)
	}
	if err != nil {
		part.Fail(intake.StatusOf(err), err)
	}
	return part
}

// Views yields an answer for each sample among rendered views.
func (s *Scanner) Views(ctx context.Context, paths []string, o intake.Options, yield func(Answer) error) error {
	type scored struct {
		score *result.Result
		err   error
	}
	source := func(ctx context.Context, yield func(*Rendered) error) error {
		return Gather(ctx, s.Classifier.Model, paths, o, yield)
	}
	score := func(_ context.Context, sample *Rendered) scored {
		if sample.Status != result.OK {
			return scored{score: sample.Result}
		}
		scores, err := s.Classifier.Score(&sample.Views)
		if err == nil {
			s.Classifier.Describe(sample.Result, &scores[0])
		}
		return scored{sample.Result, err}
	}
	d := decider{allowed: s.Allowed}
	return intake.Ordered(ctx, source, score, func(*Rendered) {}, func(sample scored) error {
		if sample.err != nil {
			return sample.err
		}
		return yield(d.decide(sample.score, 0))
	})
}
