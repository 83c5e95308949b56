package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/riverqueue/river"

	"github.com/malkin-project/malkin/internal/explain"
	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/scan"
	"github.com/malkin-project/malkin/internal/service/store"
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
	// maxMembers is how many of an archive's results are kept, the most pressing first.
	maxMembers = 1000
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
	c, release, err := s.live(ctx)
	if err != nil {
		return err
	}
	defer release()
	found := finding{state: store.Done}
	if found.Analysis, err = s.Store.Earlier(ctx, x.SHA256, c.ID()); errors.Is(err, store.ErrNotFound) {
		working, cancel := context.WithDeadline(ctx, began.Add(w.Timeout(job)*2/3))
		defer cancel()
		found, err = s.carefully(working, x, job.Attempt > 1 || x.Crashes > 0, func() (finding, error) { return s.analyse(working, c, x) })
		if err != nil && errors.Is(working.Err(), context.DeadlineExceeded) && job.Args.Slow {
			found, err = failure(x, result.TooLarge, errors.New("its analysis ran out of time")), nil
		} else if err != nil && errors.Is(working.Err(), context.DeadlineExceeded) {
			_, err = s.queue.Insert(ctx, analyseArgs{x.SHA256, true}, &river.InsertOpts{Queue: slowQueue})
			return err
		}
	}
	if err == nil {
		err = s.record(ctx, x, c.ID(), found)
	}
	if err != nil {
		s.Log.Warn("a sample will be tried again", "sha256", x.SHA256, "error", err)
		return err
	}
	s.Metrics.analysis.Observe(time.Since(began).Seconds())
	return nil
}

// A finding is an analysis and what goes with it into the store.
type finding struct {
	store.Analysis
	state    string
	position []float32
}

func failure(x *store.Sample, status result.Status, cause error) finding {
	r := result.New(x.Name, x.Size)
	r.SHA256 = x.SHA256
	r.Fail(status, cause)
	return finding{Analysis: store.Analysis{Result: r}, state: store.Failed}
}

func (s *Service) source(x *store.Sample, data *io.SectionReader) intake.Source {
	return intake.Bytes(x.Name, data, data.Size(), s.Settings.Intake)
}

func (s *Service) analyse(ctx context.Context, c *model.Classifier, x *store.Sample) (found finding, err error) {
	data, closer, err := s.Store.OpenBlob(ctx, x.Blob)
	if errors.Is(err, store.ErrNotFound) {
		return failure(x, result.Unreadable, err), nil
	} else if err != nil {
		return found, err
	}
	defer closer.Close()
	positions := map[*result.Result][]float32{}
	scanner := scan.Scanner{Classifier: c, Facts: s.Settings.Facts, Annotate: s.Settings.Annotate, Observe: func(r *result.Result, score *model.Score) {
		positions[r] = score.By.Position(score.Embedding)
	}}
	var leaves []*result.Result
	err = s.source(x, data)(ctx, func(f *intake.File) error {
		defer f.Close()
		r := scanner.File(ctx, f)
		if found.Result = r; f.Rel == "" { // the file itself, which comes last
			return ctx.Err()
		}
		if allowed, err := s.Store.Allowed(ctx, cmp.Or(r.SHA256, "none")); err != nil {
			return err
		} else if len(allowed) > 0 {
			r.Allow()
		}
		if f.Container == "" || r.Status != result.OK || r.Named() {
			leaves = append(leaves, r)
		}
		return ctx.Err()
	})
	if err != nil {
		return found, err
	} else if found.SHA256 != "" && found.SHA256 != x.SHA256 {
		return failure(x, result.Unreadable, errors.New("its stored bytes are damaged; send it again")), nil
	}
	found.SHA256, found.state = x.SHA256, store.Done
	found.Analysis = summarise(found.Result, leaves)
	found.position = positions[found.Leader()]
	return found, nil
}

// summarise lets an archive's most pressing member decide its action. It passes only if all of it was scanned and passes.
func summarise(whole *result.Result, members []*result.Result) store.Analysis {
	urgency := func(r *result.Result) float64 {
		switch {
		case r.Action == result.Pass:
			return 0
		case r.Action == result.Quarantine:
			return 5 + r.Family.Confidence
		case r.Named():
			return 3 + r.Family.Confidence
		case r.Family == nil:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(members, func(a, b *result.Result) int { return cmp.Compare(urgency(b), urgency(a)) })
	a := store.Analysis{Result: whole, Members: members[:min(len(members), maxMembers)]}
	if len(members) == 0 || whole.Named() && urgency(whole) >= urgency(members[0]) {
		return a
	}
	lead := members[0]
	if a.Lead = lead.Path; whole.Status == result.OK || lead.Action == result.Quarantine {
		whole.Action, whole.ActionReason = lead.Action, fmt.Sprintf("%s: %s", lead.Path, lead.ActionReason)
	}
	return a
}

// record stores a finding and queues its webhook, or does neither.
func (s *Service) record(ctx context.Context, x *store.Sample, modelID string, found finding) error {
	err := s.Store.Tx(ctx, func(tx store.Tx) error {
		err := tx.Finish(ctx, x.SHA256, modelID, found.state, found.Analysis, found.position)
		if err == nil && s.Settings.Webhook != "" {
			_, err = s.queue.InsertTx(ctx, tx.Tx, webhookArgs{x.SHA256}, nil)
		}
		return err
	})
	if errors.Is(err, store.ErrConflict) {
		return nil
	} else if err != nil {
		return err
	}
	s.waiters.wake(x.SHA256)
	s.Metrics.results.WithLabelValues(string(found.Status), string(found.Action)).Inc()
	s.Log.Info("analysed", "sha256", x.SHA256, "status", found.Status, "action", found.Action, "model", modelID)
	return nil
}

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
	used := errors.New("used")
	err = s.source(x, data)(ctx, func(f *intake.File) error {
		defer f.Close()
		if result.Escape(f.Name) != cmp.Or(x.Lead, x.Name) || !f.Readable() {
			return nil
		}
		return cmp.Or(use(f), used)
	})
	if errors.Is(err, used) {
		return nil
	}
	return cmp.Or(err, store.ErrGone)
}
