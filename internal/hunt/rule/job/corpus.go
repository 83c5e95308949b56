package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/hunt/rule"
	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/progress"
)

// A corpus offers data sets and folders of clean files as a [rule.Corpus].
type corpus struct {
	samples []rule.Sample
	// files holds where each of samples lies.
	files      []*dataset.Sample
	benign     []*dataset.Sample
	cleanPaths []string
	intake     intake.Options
	progress   progress.Reporter
	// cleanRead keeps a second reading from repeating the notes of the first.
	cleanRead bool
}

// add takes a set's samples. An exact copy within a family is taken once.
func (c *corpus) add(set *dataset.Set) error {
	for _, source := range set.Sources {
		if source.Input == dataset.Views {
			return fmt.Errorf("%s holds views, and views hold no strings; give the files themselves", source.Name)
		}
	}
	type copyKey struct {
		family string
		sha256 [32]byte
	}
	seen := map[copyKey]bool{}
	spelling := map[string]string{}
	firstGroup := 0
	for i, sample := range c.samples {
		seen[copyKey{sample.Family, c.files[i].SHA256}] = true
		spelling[strings.ToLower(sample.Family)] = sample.Family
		firstGroup = max(firstGroup, sample.Group+1)
	}
	for i := range set.Samples {
		x := &set.Samples[i]
		family := set.Classes[x.Class]
		if known, ok := spelling[strings.ToLower(family)]; ok {
			family = known
		}
		key := copyKey{family, x.SHA256}
		switch {
		case model.RoleByName(family) == model.Benign:
			c.benign = append(c.benign, x)
		case !seen[key]:
			seen[key] = true
			c.files = append(c.files, x)
			c.samples = append(c.samples, rule.Sample{Name: x.Name, Family: family, Group: firstGroup + x.Group, Date: x.Date})
		}
	}
	return nil
}

// families returns the labels that name a family, in order.
func (c *corpus) families() []string {
	var names []string
	for _, sample := range c.samples {
		names = append(names, sample.Family)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return model.RoleByName(name) != model.Family })
}

func (c *corpus) Samples() []rule.Sample { return c.samples }

func (c *corpus) Read(ctx context.Context, indexes []int, visit func(int, *io.SectionReader) error) error {
	files := make([]*dataset.Sample, len(indexes))
	for i, index := range indexes {
		files[i] = c.files[index]
	}
	return dataset.Reread(ctx, files, c.intake, func(i int, content *io.SectionReader) error { return visit(indexes[i], content) })
}

func (c *corpus) ReadClean(ctx context.Context, visit func(string, *io.SectionReader) error) error {
	err := dataset.Reread(ctx, c.benign, c.intake, func(i int, content *io.SectionReader) error { return visit(c.benign[i].Name, content) })
	if err != nil {
		return err
	}
	for _, path := range c.cleanPaths {
		if err := c.readCleanPath(ctx, path, visit); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	c.cleanRead = true
	return nil
}

// readCleanPath visits the files under a path: archives, their members, and files that links lead to, which yara follows.
func (c *corpus) readCleanPath(ctx context.Context, path string, visit func(string, *io.SectionReader) error) error {
	var links []string
	o := c.intake
	o.Passed = func(path, _ string) {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			links = append(links, path)
		}
	}
	source := func(ctx context.Context, yield func(*intake.File) error) error {
		if err := intake.Paths([]string{path}, o)(ctx, yield); err != nil {
			return err
		}
		return intake.Paths(links, o)(ctx, yield)
	}
	type outcome struct {
		name         string
		read         bool
		problem, err error
	}
	search := func(ctx context.Context, f *intake.File) outcome {
		result := outcome{name: f.Name, read: f.Readable(), problem: f.Err}
		if result.read {
			result.err = visit(f.Name, f.Reader(ctx))
		}
		return result
	}
	read := 0
	err := intake.Map(ctx, source, search, func(result outcome) error {
		if result.read {
			read++
		} else if !c.cleanRead {
			c.progress.Notef("left out %s: %v", result.name, result.problem)
		}
		return result.err
	})
	if err == nil && read == 0 {
		return errors.New("it holds no clean file that can be read")
	}
	return err
}
