package jobs

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"

	"github.com/malkin-project/malkin/internal/service/store"
)

// River takes a job back from a dead worker only once the job's own timeout has passed, which may be days.
// So each process keeps renewing attempted_at for the jobs that it runs, and rescues those that no one renews.

const (
	defaultLease = 30 * time.Second
	// beatsPerLease is how many heartbeats in a row must be missing.
	beatsPerLease = 6
	workerDied    = "its worker died"
)

// runningJobs is the River middleware that knows which jobs this process has.
type runningJobs struct {
	river.MiddlewareDefaults
	mu   sync.Mutex
	jobs map[*rivertype.JobRow]bool
}

func (r *runningJobs) Work(ctx context.Context, job *rivertype.JobRow, work func(context.Context) error) error {
	r.mu.Lock()
	r.jobs[job] = true
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.jobs, job)
	}()
	return work(ctx)
}

func (r *runningJobs) list() []*rivertype.JobRow {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.jobs))
}

// heartbeat shows that this process's jobs are alive.
func (s *Service) heartbeat(ctx context.Context) (err error) {
	for _, job := range s.running.list() {
		renewal := &riverdriver.JobUpdateFullParams{ID: job.ID, AttemptedAtDoUpdate: true, AttemptedAt: new(time.Now())}
		if _, updateErr := s.Store.Queue.GetExecutor().JobUpdateFull(ctx, renewal); updateErr != nil {
			err = updateErr
		}
	}
	return err
}

// A silence is a job's last heartbeat, and how many times since then it was looked for in vain.
// Counting, and not reading the clock, keeps an outage or a wrong clock from passing for a death.
type silence struct {
	lastBeat time.Time
	missed   int
}

// rescuer finds the jobs of dead workers.
type rescuer struct {
	s        *Service
	silences map[int64]silence
}

// beatAndRescue is called beatsPerLease times in each lease.
func (r *rescuer) beatAndRescue(ctx context.Context) error {
	before := r.silences
	r.silences = map[int64]silence{}
	if err := r.s.heartbeat(ctx); err != nil {
		return err
	}
	everyRunningJob := &riverdriver.JobGetStuckParams{Max: 100_000, StuckHorizon: time.Now().AddDate(1, 0, 0)}
	running, err := r.s.Store.Queue.GetExecutor().JobGetStuck(ctx, everyRunningJob)
	if err != nil {
		return err
	}
	for _, job := range running {
		now := silence{lastBeat: *job.AttemptedAt}
		if last := before[job.ID]; last.lastBeat.Equal(now.lastBeat) {
			now.missed = last.missed + 1
		}
		r.silences[job.ID] = now
		if now.missed < beatsPerLease {
			continue
		}
		if err := r.s.rescue(ctx, job); err != nil {
			return err
		}
	}
	return nil
}

// rescue hands a job back to its queue, unless it has had a heartbeat since it was read.
func (s *Service) rescue(ctx context.Context, job *rivertype.JobRow) error {
	now := time.Now()
	cause, err := json.Marshal(rivertype.AttemptError{At: now, Attempt: job.Attempt, Error: workerDied})
	if err != nil {
		return err
	}
	state := rivertype.JobStateAvailable
	var finalized *time.Time
	if job.Attempt >= job.MaxAttempts {
		state = rivertype.JobStateDiscarded
		finalized = &now
	}
	_, err = s.Store.Queue.GetExecutor().JobRescueMany(ctx, &riverdriver.JobRescueManyParams{
		ID:           []int64{job.ID},
		Error:        [][]byte{cause},
		FinalizedAt:  []*time.Time{finalized},
		ScheduledAt:  []time.Time{job.ScheduledAt},
		State:        []string{string(state)},
		StuckHorizon: job.AttemptedAt.Add(time.Millisecond),
	})
	if err != nil {
		return err
	}
	s.Log.Warn("a job's worker died", "kind", job.Kind, "job", job.ID, "state", state)
	if finalized != nil && job.Kind == (retrainArgs{}).Kind() {
		return s.Store.Record(ctx, store.Event{Actor: "malkin", Event: "model-retrain", Subject: "ended", Detail: "failed: " + workerDied})
	}
	return nil
}

// wasRescued reports whether a worker has died while it had a job.
func wasRescued(job *rivertype.JobRow) bool {
	return slices.ContainsFunc(job.Errors, func(e rivertype.AttemptError) bool { return e.Error == workerDied })
}
