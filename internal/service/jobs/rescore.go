package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/malkin-project/malkin/internal/engine"
	"github.com/malkin-project/malkin/internal/service/store"
)

// rescoreLimit is the time for one sample.
const rescoreLimit = 2 * time.Minute

// rescorer scores samples again after a lesson or a change of the model. It works on one at a time, and queues nothing.
type rescorer struct {
	s *Service
	// upToDate is the revision for which it last found nothing to do.
	upToDate int64
}

// step is called after each pause.
func (r *rescorer) step(ctx context.Context) error {
	s := r.s
	now, err := s.Store.Learning(ctx)
	if err != nil {
		return err
	}
	if s.scoredLate.Swap(false) {
		r.upToDate = 0
	}
	if now.Revision == r.upToDate {
		return nil
	}
	stale, err := s.Store.ToRescore(ctx, now, recentUnknowns)
	if err != nil {
		return err
	}
	if len(stale) == 0 {
		r.upToDate = now.Revision
	}
	for _, sha256 := range stale {
		live, err := s.liveVersion(ctx)
		if err != nil || live != (version{now.Model, now.Revision}) { // the next step starts afresh
			return err
		}
		if err := s.rescore(ctx, live, sha256); err != nil && !errors.Is(err, store.ErrConflict) {
			return errors.Join(err, s.Store.AbandonRescoring(context.WithoutCancel(ctx), sha256, now.Revision))
		}
	}
	return nil
}

func (s *Service) rescore(ctx context.Context, live version, sha256 string) error {
	c, release, err := s.open(ctx, live)
	if err != nil {
		return err
	}
	defer release()
	if err := s.Store.ClaimRescoring(ctx, sha256, live.revision); err != nil {
		return err
	}
	x, err := s.Store.Sample(ctx, sha256)
	if err != nil || x.State != store.Done {
		return err
	}
	working, cancel := context.WithTimeout(ctx, rescoreLimit)
	defer cancel()
	var found store.Analysis
	var changed bool
	panicked := engine.Guard(func() {
		found, err = s.analyse(working, c, x, nil)
		changed = err == nil && verdictsChanged(x, found)
		if err == nil && s.Settings.Annotate != nil && (changed || x.Model != live.model) { // annotating may cost money
			found, err = s.analyse(working, c, x, s.Settings.Annotate)
		}
	})
	if panicked != nil || found.Failed || working.Err() != nil && ctx.Err() == nil {
		s.Log.Warn("a sample could not be scored again, and keeps its result", "sha256", sha256, "error", errors.Join(panicked, err))
		return nil
	}
	if err != nil {
		return err
	}
	found.Profile.Revision = live.revision
	return s.Store.Tx(ctx, func(tx store.Tx) error {
		if changed || x.Model != live.model {
			if err := tx.Rescore(ctx, live.model, found); err != nil {
				return err
			}
		}
		if changed {
			if err := s.announce(ctx, tx, sha256); err != nil {
				return err
			}
		}
		return tx.PutProfile(ctx, sha256, found.Profile)
	})
}

// verdictsChanged reports whether an analysis gives the sample, or one of the members that it lists, another verdict.
func verdictsChanged(x *store.Sample, found store.Analysis) bool {
	verdicts := map[string]string{}
	for _, f := range found.Files() {
		if f.Result.Family != nil {
			verdicts[f.Result.SHA256] = f.Result.Family.Verdict
		}
	}
	for _, member := range append(x.Members, x.Result) {
		// A container shows its lead's verdict, and not its own.
		if member.Family != nil && member.Lead == "" && verdicts[member.SHA256] != member.Family.Verdict {
			return true
		}
	}
	return false
}
