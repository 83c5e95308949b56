package explain

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/scan"
	"github.com/malkin-project/malkin/result"
)

// Path explains the one sample that a path names: a file, a member such as
// "in.zip!a.exe", the only member of an archive or, with views, a rendered sample.
func Path(ctx context.Context, c *model.Classifier, path string, views bool, walk intake.Options, o Options) (*Explanation, error) {
	input := path
	for _, err := os.Stat(input); err != nil && strings.Contains(input, "!"); _, err = os.Stat(input) {
		input = input[:strings.LastIndex(input, "!")]
	}
	if !views {
		// A program that is named is explained itself, even if it carries an archive.
		walk.Open = func(f *intake.File) bool { return f.Name != path || !intake.IsProgram(f.Start) || f.IsPacked() }
		return Member(ctx, c, intake.Paths([]string{input}, walk), path, o)
	}
	p := picker{name: path}
	return p.result(scan.Gather(ctx, c.Model, []string{input}, walk, func(sample *scan.Rendered) error {
		return p.offer(sample.Path, input == path, func() (*Explanation, error) { return Views(c, sample, o) })
	}))
}

// Member explains the file of a source that has a name, or the only one that lies under it.
func Member(ctx context.Context, c *model.Classifier, source intake.Source, name string, o Options) (*Explanation, error) {
	p := picker{name: name}
	return p.result(source(ctx, func(f *intake.File) error {
		defer f.Close()
		if f.Container != "" && p.first != "" {
			return nil
		}
		return p.offer(f.Name, f.Disk != "" && f.Rel != "", func() (*Explanation, error) { return File(ctx, c, f, o) })
	}))
}

// A picker explains the one sample that goes by a name.
type picker struct {
	name, first string
	explanation *Explanation
}

// offer takes a sample if its name matches, or if it is known to lie within what was named.
func (p *picker) offer(name string, within bool, explain func() (*Explanation, error)) (err error) {
	if name, want := result.Escape(name), result.Escape(p.name); !within && name != want && !strings.HasPrefix(name, want+"!") {
		return nil
	} else if p.first != "" {
		return fmt.Errorf("%s holds more than one sample; name one, such as '%s'", p.name, p.first)
	}
	p.first = name
	p.explanation, err = explain()
	return err
}

func (p *picker) result(err error) (*Explanation, error) {
	if err != nil {
		return nil, err
	} else if p.explanation == nil {
		return nil, fmt.Errorf("%s: no such file or member", p.name)
	}
	return p.explanation, nil
}
