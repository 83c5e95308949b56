package jobs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/riverqueue/river/rivertype"

	"github.com/malkin-project/malkin/internal/engine"
	"github.com/malkin-project/malkin/internal/service/store"
	"github.com/malkin-project/malkin/result"
)

const (
	// maxCrashes is how many more workers may die on a sample after the first.
	maxCrashes = 3
	// turnPause is how long a suspect goes back to the queue for, while another has its turn.
	turnPause = time.Second
)

var errNotItsTurn = errors.New("another sample that may kill workers is being analysed")

// guardAgainstCrashes runs an analysis that might panic, or kill the process.
//
// After a worker's death all its samples are suspects, and each further try is counted before it starts.
// Most deaths are no sample's doing, so the first try is like any other. Those that see a second death
// take turns, so that the guilty one does not count against the rest. Other samples never wait for them.
func (s *Service) guardAgainstCrashes(ctx context.Context, job *rivertype.JobRow, x *store.Sample, analyse func() (store.Analysis, error)) (found store.Analysis, err error) {
	if x.Crashes > 0 {
		if !s.suspectsTurn.TryLock() {
			return found, errNotItsTurn
		}
		defer s.suspectsTurn.Unlock()
	}
	if x.Crashes > 0 || wasRescued(job) {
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
