package jobs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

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

// withLead calls use with the file that speaks for a sample.
func (s *Service) withLead(ctx context.Context, x *store.Sample, use func(*intake.File) error) error {
	data, closer, err := s.Store.OpenBlob(ctx, x.Blob)
	if err != nil {
		return err
	}
	defer closer.Close()
	lead := x.Leader()
	used := errors.New("used")
	err = s.source(x, data)(ctx, func(f *intake.File) error {
		defer f.Close()
		if f.Size != lead.Size || !f.Readable() {
			return nil
		}
		// Members can share a name, so the lead is told by its hash.
		sum := sha256.New()
		if _, err := io.Copy(sum, f.Reader(ctx)); err != nil {
			return err
		}
		if hex.EncodeToString(sum.Sum(nil)) != lead.SHA256 {
			return nil
		}
		return cmp.Or(use(f), used)
	})
	if errors.Is(err, used) {
		return nil
	}
	return cmp.Or(err, store.ErrGone)
}
