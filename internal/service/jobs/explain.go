package jobs

import (
	"context"
	"fmt"

	"github.com/malkin-project/malkin/internal/explain"
	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/service/store"
)

// Explain explains a sample, or its lead member, with the model that gave its result.
func (s *Service) Explain(ctx context.Context, x *store.Sample, class string) (*explain.Explanation, error) {
	if x.Result == nil || x.Leader().Family == nil {
		return nil, fmt.Errorf("%w: the sample has no verdict to explain", store.ErrConflict)
	}
	select { // each takes as long as dozens of verdicts, which come first
	case s.explaining <- struct{}{}:
		defer func() { <-s.explaining }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	c, release, err := s.classifier(ctx, x.Model)
	if err != nil {
		return nil, err
	}
	defer release()
	if class != "" && c.ClassOf("", class) < 0 {
		return nil, fmt.Errorf("%w: the model has no such class", store.ErrInvalid)
	}
	var e *explain.Explanation
	err = s.withLead(ctx, x, func(f *intake.File) (err error) {
		e, err = explain.File(ctx, c, f, explain.Options{Class: class})
		return err
	})
	return e, err
}
