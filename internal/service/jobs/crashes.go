package jobs

import (
	"context"
	"errors"
	"fmt"

	"github.com/malkin-project/malkin/internal/engine"
	"github.com/malkin-project/malkin/internal/service/store"
	"github.com/malkin-project/malkin/result"
)

// maxCrashes is how often a worker may die while it has a sample to itself.
const maxCrashes = 2

// carefully runs an analysis that might kill the process. After a worker's
// death all its jobs are suspects, so each is retried alone, and counted
// before it starts: only a sample that dies by itself, twice, is given up.
func (s *Service) carefully(ctx context.Context, x *store.Sample, suspect bool, analyse func() (finding, error)) (found finding, err error) {
	if !suspect {
		s.alone.RLock()
		defer s.alone.RUnlock()
	} else {
		s.alone.Lock()
		defer s.alone.Unlock()
		crashes, err := s.Store.Suspect(ctx, x.SHA256, +1)
		if err != nil {
			return found, err
		}
		defer s.Store.Suspect(context.WithoutCancel(ctx), x.SHA256, -1) //nolint:errcheck // at worst the sample is given up a try sooner
		if crashes > maxCrashes {
			return failure(x, result.Unreadable, errors.New("it crashed the workers that analysed it")), nil
		}
	}
	if panicked := engine.Guard(func() { found, err = analyse() }); panicked != nil {
		return failure(x, result.Unreadable, fmt.Errorf("its analysis failed: %w", panicked)), nil
	}
	return found, err
}
