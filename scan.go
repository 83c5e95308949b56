package malkin

import (
	"cmp"
	"context"
	"io"
	"iter"
	"time"

	"golang.org/x/text/encoding"

	"github.com/malkin-project/malkin/internal/explain"
	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/scan"
	"github.com/malkin-project/malkin/result"
)

// Limits bound the work for one input. A field left at zero takes its default.
type Limits struct {
	// FileSize is the largest file or member, in bytes.
	FileSize int64
	// Expanded is how many bytes an archive may expand to, beyond ten times its own size.
	Expanded int64
	// Depth is how many archives deep a member may lie.
	Depth int
	// Members is how many members an archive may have, nested ones included.
	Members int
	// Time is how long one file or member may take.
	Time time.Duration
}

// Options adjust a scan. A nil *Options means the defaults.
type Options struct {
	// Facts adds hashes, sections, imports, exports and addresses to each result, at several times the cost of the verdict.
	Facts bool
	// Passwords are tried on archives before "infected", "malware" and "virus".
	Passwords []string
	// ZipEncoding is the code page of zip names and passwords, such as charmap.CodePage866. If nil, their bytes are taken as they are.
	ZipEncoding encoding.Encoding
	Limits      Limits
	// Allow lists the SHA-256 hashes, in hex, of files whose action is always [result.Pass].
	Allow []string
	// Strictness, from 0.1 to 10, multiplies each file's distance: above 1, more verdicts are unknown. If 0, it is 1.
	Strictness float64
}

// walk returns the options that concern opening files.
func (o *Options) walk() intake.Options {
	if o == nil {
		return intake.Options{}
	}
	l := o.Limits
	return intake.Options{
		Passwords:   o.Passwords,
		ZipEncoding: o.ZipEncoding,
		Limits:      intake.Limits{FileSize: l.FileSize, Expanded: l.Expanded, Depth: l.Depth, Members: l.Members, Time: l.Time},
	}
}

func (m *Model) scanner(o *Options) (*scan.Scanner, error) {
	if o == nil {
		o = new(Options)
	}
	allowed, err := scan.NewAllowList(o.Allow)
	if err != nil {
		return nil, err
	}
	classifier, err := m.classifier.WithStrictness(cmp.Or(o.Strictness, 1))
	if err != nil {
		return nil, err
	}
	return &scan.Scanner{Classifier: classifier, Facts: o.Facts, Allowed: allowed}, m.classifier.CheckFiles()
}

// Classify returns the result for one file's own bytes. An archive is not
// opened, and so comes back as [result.Partial]; [Model.ScanReader] opens it. A program that UPX has packed is unpacked.
//
// What is wrong with the file is its result's status. The error is for the model, the options or the context.
func (m *Model) Classify(ctx context.Context, name string, data io.ReaderAt, size int64, o *Options) (*result.Result, error) {
	s, err := m.scanner(o)
	if err != nil {
		return nil, err
	}
	f := intake.Whole(ctx, name, data, size, o.walk().Limits)
	if f.IsPacked() {
		return last(m.ScanReader(ctx, name, data, size, o))
	}
	score := s.File(ctx, f)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return s.Decide(score), nil
}

// last returns the result of the file itself, which follows those of its members.
func last(results iter.Seq2[*result.Result, error]) (r *result.Result, err error) {
	for r, err = range results {
		if err != nil {
			return nil, err
		}
	}
	return r, nil
}

// Explain finds the ranges of a file that speak for a class or, if class is empty, for the model's best guess.
// For a program that UPX has packed, they are ranges of its content, and the explanation's path is that member's.
func (m *Model) Explain(ctx context.Context, name string, data io.ReaderAt, size int64, class string) (*result.Explanation, error) {
	source := intake.Bytes(name, data, size, intake.Options{Open: func(f *intake.File) bool { return f.Depth == 0 }})
	var x *explain.Explanation
	var err error
	if f := intake.Whole(ctx, name, data, size, intake.Limits{}); f.IsPacked() {
		x, err = explain.Member(ctx, m.classifier, source, name, explain.Options{Class: class})
	} else {
		x, err = explain.File(ctx, m.classifier, f, explain.Options{Class: class})
	}
	if err != nil {
		return nil, err
	}
	return &x.Explanation, nil
}

// Scan yields a result for every file under the paths and every member of the
// archives among them, in order, working on all cores. An error ends the sequence.
//
// An archive follows its members, and has the action and verdict of the most pressing one.
func (m *Model) Scan(ctx context.Context, paths []string, o *Options) iter.Seq2[*result.Result, error] {
	return m.results(ctx, intake.Paths(paths, o.walk()), o)
}

// ScanReader is [Model.Scan] for one file that the caller holds. The last result is the file's own.
func (m *Model) ScanReader(ctx context.Context, name string, data io.ReaderAt, size int64, o *Options) iter.Seq2[*result.Result, error] {
	return m.results(ctx, intake.Bytes(name, data, size, o.walk()), o)
}

func (m *Model) results(ctx context.Context, source intake.Source, o *Options) iter.Seq2[*result.Result, error] {
	return sequence(func(emit func(*result.Result) error) error {
		s, err := m.scanner(o)
		if err != nil {
			return err
		}
		return s.Files(ctx, source, func(answer scan.Answer) error { return emit(answer.Result) })
	})
}
