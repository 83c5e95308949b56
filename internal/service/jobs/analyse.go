package jobs

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/riverqueue/river"

	"github.com/malkin-project/malkin/internal/hunt/cluster"
	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/policy"
	"github.com/malkin-project/malkin/internal/scan"
	"github.com/malkin-project/malkin/internal/service/store"
	"github.com/malkin-project/malkin/internal/view"
	"github.com/malkin-project/malkin/result"
)

type analyseArgs struct {
	SHA256 string `json:"sha256"`
	// Slow is set for a sample that the quick queue had no time for.
	Slow bool `json:"slow,omitempty"`
}

func (analyseArgs) Kind() string { return "analyse" }

const (
	slowLimit = 30 * time.Minute
	// maxQuickMembers is how many members a quick job has the time to store.
	maxQuickMembers = 5000
)

type analyser struct {
	river.WorkerDefaults[analyseArgs]
	s *Service
}

func (*analyser) Timeout(job *river.Job[analyseArgs]) time.Duration {
	if job.Args.Slow {
		return slowLimit
	}
	return quickLimit
}

func (w *analyser) Work(ctx context.Context, job *river.Job[analyseArgs]) error {
	s, began := w.s, time.Now()
	x, err := s.Store.Sample(ctx, job.Args.SHA256)
	if err != nil || x.State != store.Queued {
		return err
	}
	c, live, release, err := s.openLive(ctx)
	if err != nil {
		return err
	}
	defer release()
	found, err := s.earlierAnalysis(ctx, x.SHA256, live)
	if errors.Is(err, store.ErrNotFound) {
		working, cancel := context.WithDeadline(ctx, began.Add(w.Timeout(job)*2/3))
		defer cancel()
		found, err = s.guardAgainstCrashes(working, job.JobRow, x, func() (store.Analysis, error) { return s.analyse(working, c, x, s.Settings.Annotate) })
		if errors.Is(err, errNotItsTurn) {
			return river.JobSnooze(turnPause)
		}
		if err != nil && errors.Is(working.Err(), context.DeadlineExceeded) && job.Args.Slow {
			found, err = failure(x, result.TooLarge, errors.New("its analysis ran out of time")), nil
		} else if err != nil && errors.Is(working.Err(), context.DeadlineExceeded) {
			_, err = s.queue.Insert(ctx, analyseArgs{x.SHA256, true}, &river.InsertOpts{Queue: slowQueue})
			return err
		}
	}
	if err == nil {
		if len(found.Members) > maxQuickMembers && !job.Args.Slow {
			_, err = s.queue.Insert(ctx, analyseArgs{x.SHA256, true}, &river.InsertOpts{Queue: slowQueue})
			return err
		}
		found.Profile.Revision = live.revision
		err = s.record(ctx, c.ID(), found)
	}
	if now, err := s.liveVersion(ctx); err != nil || now != live {
		s.scoredLate.Store(true)
	}
	if err != nil {
		s.Log.Warn("a sample will be tried again", "sha256", x.SHA256, "error", err)
		return err
	}
	s.Metrics.analysis.Observe(time.Since(began).Seconds())
	return nil
}

// earlierAnalysis returns what the live model made of a sample before, unless there are lessons, which may change that.
func (s *Service) earlierAnalysis(ctx context.Context, sha256 string, live version) (store.Analysis, error) {
	found, err := s.Store.FinalAnalysis(ctx, sha256, live.model)
	if err != nil {
		return found, err
	}
	taught, err := s.Store.HasLessons(ctx)
	if err == nil && taught {
		return store.Analysis{}, store.ErrNotFound
	}
	return found, err
}

func failure(x *store.Sample, status result.Status, cause error) store.Analysis {
	r := result.New(x.Name, x.Size)
	r.SHA256 = x.SHA256
	r.Fail(status, cause)
	return store.Analysis{Result: r, Failed: true}
}

func (s *Service) source(x *store.Sample, data *io.SectionReader) intake.Source {
	return intake.Bytes(x.Name, data, data.Size(), s.Settings.Intake)
}

type annotator = func(context.Context, *intake.File, *result.Result)

// analyse scores a sample and every file inside it. It decides nothing.
func (s *Service) analyse(ctx context.Context, c *model.Classifier, x *store.Sample, annotate annotator) (found store.Analysis, err error) {
	data, closer, err := s.Store.OpenBlob(ctx, x.Blob)
	if errors.Is(err, store.ErrNotFound) {
		return failure(x, result.Unreadable, err), nil
	} else if err != nil {
		return found, err
	}
	defer closer.Close()
	positions := map[*result.Result][]float32{}
	profiles := map[*result.Result]*cluster.Profile{}
	observe := func(r *result.Result, score *model.Score, v *view.Views) {
		positions[r] = score.By.Position(score.Embedding)
		profiles[r] = cluster.NewProfile(v.SHA256, v.Tokens)
		if c.OwesToLessons(score) {
			found.Profile.ByLessons = true
		}
	}
	scanner := scan.Scanner{Classifier: c, Facts: s.Settings.Facts, Annotate: annotate, Observe: observe}
	err = s.source(x, data)(ctx, func(f *intake.File) error {
		defer f.Close()
		r := scanner.File(ctx, f)
		if taken, ok := fingerprint(ctx, f, r.SHA256); ok {
			found.Fingerprints = append(found.Fingerprints, taken)
		}
		if f.Depth == 0 {
			found.Result = r
		} else {
			found.Members = append(found.Members, policy.File{Result: r, Depth: f.Depth})
		}
		return ctx.Err()
	})
	if err != nil {
		return found, err
	}
	if found.Result.SHA256 != "" && found.Result.SHA256 != x.SHA256 {
		return failure(x, result.Unreadable, errors.New("its stored bytes are damaged; send it again")), nil
	}
	found.Result.SHA256 = x.SHA256
	lead := cmp.Or(policy.Decide(found.Files())[len(found.Members)].Lead, found.Result)
	found.Position = positions[lead]
	if profile := profiles[lead]; profile != nil {
		found.Profile.File = lead.SHA256
		found.Profile.Data = profile.Encode()
		found.Profile.Keys = profile.Keys()
	}
	return found, nil
}

// record stores an analysis and queues its webhook, or does neither.
func (s *Service) record(ctx context.Context, modelID string, found store.Analysis) error {
	sha256 := found.Result.SHA256
	var action result.Action
	err := s.Store.Tx(ctx, func(tx store.Tx) (err error) {
		if err := tx.Finish(ctx, modelID, found); err != nil {
			return err
		}
		if found.Profile.Data != nil {
			if err := tx.PutProfile(ctx, sha256, found.Profile); err != nil {
				return err
			}
		}
		if err := s.announce(ctx, tx, sha256); err != nil {
			return err
		}
		action, err = tx.Action(ctx, sha256)
		return err
	})
	if errors.Is(err, store.ErrConflict) {
		return nil
	} else if err != nil {
		return err
	}
	s.waiters.wake(sha256)
	s.Metrics.results.WithLabelValues(string(found.Result.Status), string(action)).Inc()
	s.Log.Info("analysed", "sha256", sha256, "status", found.Result.Status, "action", action, "model", modelID)
	return nil
}

// announce queues the webhook for a sample's result, if there is one.
func (s *Service) announce(ctx context.Context, tx store.Tx, sha256 string) error {
	if s.Settings.Webhook == "" {
		return nil
	}
	_, err := s.queue.InsertTx(ctx, tx.Tx, webhookArgs{SHA256: sha256}, nil)
	return err
}
