package jobs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"iter"

	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/service/store"
	"github.com/malkin-project/malkin/result"
)

// withLead calls use with the file that speaks for a sample.
func (s *Service) withLead(ctx context.Context, x *store.Sample, use func(*intake.File) error) error {
	return s.withFile(ctx, x, x.Leader(), use)
}

// withFile calls use with the file that a result is about, which lies somewhere in x's blob.
func (s *Service) withFile(ctx context.Context, x *store.Sample, wanted *result.Result, use func(*intake.File) error) error {
	data, closer, err := s.Store.OpenBlob(ctx, x.Blob)
	if err != nil {
		return err
	}
	defer closer.Close()
	used := errors.New("used")
	err = s.source(x, data)(ctx, func(f *intake.File) error {
		defer f.Close()
		if f.Size != wanted.Size || !f.Readable() {
			return nil
		}
		// Members can share a name, so the file is told by its hash.
		sum := sha256.New()
		if _, err := io.Copy(sum, f.Reader(ctx)); err != nil {
			return err
		}
		if hex.EncodeToString(sum.Sum(nil)) != wanted.SHA256 {
			return nil
		}
		return cmp.Or(use(f), used)
	})
	if errors.Is(err, used) {
		return nil
	}
	return cmp.Or(err, store.ErrGone)
}

// OpenFile returns the bytes of a sample or a member, once it has seen that they are the ones that came in.
func (s *Service) OpenFile(ctx context.Context, x *store.Sample) (*io.SectionReader, io.Closer, error) {
	if x.Inside == "" {
		return s.Store.OpenSample(ctx, x)
	}
	// A member can be read only during the walk of its archive, so the walk waits until the caller closes.
	var err error
	next, stop := iter.Pull(func(yield func(*io.SectionReader) bool) {
		err = s.withFile(ctx, x, x.Result, func(f *intake.File) error {
			yield(f.Reader(ctx))
			return nil
		})
	})
	data, found := next()
	if !found {
		return nil, nil, err
	}
	return data, closerFunc(stop), nil
}

type closerFunc func()

func (f closerFunc) Close() error {
	f()
	return nil
}
