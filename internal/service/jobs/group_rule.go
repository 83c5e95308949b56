package jobs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/malkin-project/malkin/internal/hunt/rule"
	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/progress"
	"github.com/malkin-project/malkin/internal/service/store"
)

// What a rule is made from, so that it comes while the analyst waits.
const (
	ruleFiles       = 100
	ruleCleanFiles  = 200
	maxRuleCleanLen = 8 << 20
)

// GroupRule returns a YARA rule for some files. It uses no string that the latest samples to pass hold.
func (s *Service) GroupRule(ctx context.Context, actor, family string, hashes []string) ([]byte, error) {
	files, err := s.chosenFiles(ctx, hashes)
	if err != nil {
		return nil, err
	}
	c := &storedCorpus{s: s, family: cmp.Or(family, "group_"+files[0].SHA256[:12])}
	used := min(len(files), ruleFiles)
	for i := range used { // from the most typical to the least
		c.files = append(c.files, files[i*len(files)/used])
	}
	if c.clean, err = s.Store.Passed(ctx, ruleCleanFiles, maxRuleCleanLen); err != nil {
		return nil, err
	}
	c.clean = slices.DeleteFunc(c.clean, func(sha256 string) bool { return slices.Contains(hashes, sha256) })
	report, err := rule.Make(ctx, c, []string{c.family}, progress.Reporter{})
	if errors.Is(err, errQueued) {
		return nil, fmt.Errorf("%w: one of the files is still queued", store.ErrConflict)
	}
	if err != nil {
		return nil, err
	}
	if len(report.Rules) == 0 {
		return nil, fmt.Errorf("%w: no sound rule was found: %s", store.ErrConflict, report.Skipped[0].Reason)
	}
	var text bytes.Buffer
	if err := rule.Write(&text, report.Rules); err != nil {
		return nil, err
	}
	event := store.Event{Actor: actor, Event: "rule", Subject: files[0].SHA256, Detail: report.Rules[0].Name}
	return text.Bytes(), s.Store.Record(ctx, event)
}

// storedCorpus offers stored files as a [rule.Corpus] of one family.
type storedCorpus struct {
	s      *Service
	family string
	files  []*store.Sample
	clean  []string
}

func (c *storedCorpus) Samples() (samples []rule.Sample) {
	for i, x := range c.files {
		samples = append(samples, rule.Sample{Name: x.SHA256, Family: c.family, Group: i})
	}
	return samples
}

func (c *storedCorpus) Read(ctx context.Context, indexes []int, visit func(int, *io.SectionReader) error) error {
	for _, i := range indexes {
		if err := c.s.withStoredFile(ctx, c.files[i], func(f *intake.File) error { return visit(i, f.Reader(ctx)) }); err != nil {
			return err
		}
	}
	return nil
}

func (c *storedCorpus) ReadClean(ctx context.Context, visit func(string, *io.SectionReader) error) error {
	for _, sha256 := range c.clean {
		x, err := c.s.Store.Sample(ctx, sha256)
		if err != nil {
			return err
		}
		err = c.s.withStoredFile(ctx, x, func(f *intake.File) error { return visit(sha256, f.Reader(ctx)) })
		if err != nil && !errors.Is(err, store.ErrNotFound) && !errors.Is(err, errQueued) {
			return err
		}
	}
	return nil
}
