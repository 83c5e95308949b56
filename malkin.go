// Package malkin tells which malware family a file belongs to, how sure it is,
// and why, without running the file.
//
// Build with GOEXPERIMENT=simd; without it the networks run several times slower.
package malkin

import (
	"context"
	"errors"
	"io"
	"iter"

	"github.com/malkin-project/malkin/internal/engine"
	"github.com/malkin-project/malkin/internal/explain"
	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/scan"
	"github.com/malkin-project/malkin/result"
	"github.com/malkin-project/malkin/starter"
)

// Model is a trained model. It is safe for concurrent use.
type Model struct {
	classifier *model.Classifier
}

// Open loads a model file.
func Open(path string) (*Model, error) { return open(model.Load(path)) }

// Starter loads the built-in model. It knows seven old backdoor families and
// nothing else, so it names one of them or says unknown, and never says benign.
func Starter() (*Model, error) { return open(starter.Load()) }

func open(m *model.Model, err error) (*Model, error) {
	if err != nil {
		return nil, err
	}
	c, err := m.Open(engine.Auto)
	if err != nil {
		return nil, err
	}
	return &Model{c}, nil
}

// Close frees the model's memory.
func (m *Model) Close() { m.classifier.Close() }

// ID returns the model's name and the start of its digest, as results give them.
func (m *Model) ID() string { return m.classifier.ID() }

// Classes returns the names of the model's classes.
func (m *Model) Classes() []string { return m.classifier.ClassNames() }

// Limits bound the work for one input. A field left at zero takes its default.
type Limits = intake.Limits

// Options adjust a scan. A nil *Options means the defaults.
type Options struct {
	// Facts adds hashes, sections and imports to each result, at several times the cost of the verdict.
	Facts bool
	// Passwords are tried on archives before "infected", "malware" and "virus".
	Passwords []string
	Limits    Limits
}

func (m *Model) scanner(o *Options) (*scan.Scanner, intake.Options) {
	if o == nil {
		o = new(Options)
	}
	return &scan.Scanner{Classifier: m.classifier, Facts: o.Facts}, intake.Options{Passwords: o.Passwords, Limits: o.Limits}
}

// Classify returns the result for one file's own bytes. An archive is not
// opened, and so comes back as [result.Partial]; [Model.Scan] opens them.
//
// What is wrong with the file is its result's status. The error is for the model or the context.
func (m *Model) Classify(ctx context.Context, name string, data io.ReaderAt, size int64, o *Options) (*result.Result, error) {
	if err := m.classifier.CheckFiles(); err != nil {
		return nil, err
	}
	s, walk := m.scanner(o)
	r := s.File(ctx, intake.Whole(ctx, name, data, size, walk.Limits))
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return r, nil
}

// Explain finds the ranges of a file that speak for a class or, if class is empty, for the model's best guess.
func (m *Model) Explain(ctx context.Context, name string, data io.ReaderAt, size int64, class string) (*result.Explanation, error) {
	x, err := explain.File(ctx, m.classifier, intake.Whole(ctx, name, data, size, Limits{}), explain.Options{Class: class})
	if err != nil {
		return nil, err
	}
	return &x.Explanation, nil
}

// Scan yields a result for every file under the paths and every member of the
// archives among them, in order, working on all cores. An error ends the sequence.
func (m *Model) Scan(ctx context.Context, paths []string, o *Options) iter.Seq2[*result.Result, error] {
	return func(yield func(*result.Result, error) bool) {
		s, walk := m.scanner(o)
		stopped := errors.New("the caller stopped")
		err := s.Files(ctx, intake.Paths(paths, walk), func(r *result.Result) error {
			if !yield(r, nil) {
				return stopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, stopped) {
			yield(nil, err)
		}
	}
}
