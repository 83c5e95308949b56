// Package jobs is the triage service's work: taking samples in, analysing them, and learning from their labels.
package jobs

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/malkin-project/malkin/internal/engine"
	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/service/store"
	"github.com/malkin-project/malkin/result"
)

// Config says how a process takes part in the service.
type Config struct {
	// Workers is how many samples this process analyses at once. At 0 it only takes them in.
	Workers int
	Device  engine.Device
	Intake  intake.Options
	// Facts adds hashes, sections and imports to each stored result.
	Facts bool
	// Annotate may add to each result, as a jury of language models does.
	Annotate func(context.Context, *intake.File, *result.Result)

	MaxUpload int64
	MaxQueue  int
	// Retention is how long the bytes of a sample are kept. At 0 they are kept for good.
	Retention time.Duration

	Webhook, WebhookSecret string

	// TrainingData is the data sets that the model was trained on.
	TrainingData []string
	RetrainEvery time.Duration
	// ManualPromotion leaves even a model that passes the regression gate to an admin.
	ManualPromotion bool

	// Lease is how long a job must go without a heartbeat to be taken from its worker. At 0 it is 30 seconds.
	Lease time.Duration
	// LessonPause is the time between looks for new labels, and for samples to score again. At 0 it is a second.
	LessonPause time.Duration
}

// Service is one process's handle on the triage service.
type Service struct {
	Store    *store.Store
	Settings Config
	Log      *slog.Logger
	Metrics  *Metrics

	queue   *river.Client[*sql.Tx]
	models  models
	waiters waiters
	depth   depth
	running runningJobs
	// scoredLate is set when a sample was scored by a version that is no longer live.
	scoredLate atomic.Bool
	// suspectsTurn is held by an analysis that may be the one that kills workers.
	suspectsTurn sync.Mutex
	// stopChores ends the heartbeat and the housekeeping.
	stopChores func()
	explaining chan struct{}
}

// Queues. Slow work has its own, so that it holds up nothing else.
const (
	quickQueue    = river.QueueDefault
	slowQueue     = "slow"
	trainingQueue = "training"
	webhookQueue  = "webhooks"
)

// quickLimit is the time for a job on the quick queue.
const quickLimit = 15 * time.Second

// Workers are woken for new jobs. They poll only for retries, and for what another process could not tell them of.
const (
	pollInterval       = time.Second
	rarePollInterval   = 3 * time.Second
	pooledPollInterval = 200 * time.Millisecond
)

// New prepares the service. It works on nothing until Start.
func New(st *store.Store, c Config, log *slog.Logger) (*Service, error) {
	s := &Service{Store: st, Settings: c, Log: log, explaining: make(chan struct{}, 2)}
	s.Metrics = newMetrics(s)
	s.running.jobs = map[*rivertype.JobRow]bool{}
	workers := river.NewWorkers()
	river.AddWorker(workers, &analyser{s: s})
	river.AddWorker(workers, &trainer{s: s})
	river.AddWorker(workers, river.WorkFunc(s.notify))
	river.AddWorker(workers, river.WorkFunc(s.expire))
	config := &river.Config{
		Workers: workers, Logger: slog.New(quieter{log.Handler()}), RetryPolicy: backOff{},
		// A sample outlasts any outage; one that kills workers is stopped by its own count.
		MaxAttempts: 30_000, JobTimeout: quickLimit, Middleware: []rivertype.Middleware{&s.running},
		FetchCooldown: time.Millisecond, FetchPollInterval: pollInterval, CompletedJobRetentionPeriod: time.Minute,
		Hooks: []rivertype.Hook{river.HookInsertBeginFunc(s.wakeForJob)},
	}
	quickPoll := pollInterval
	if st.Pooled {
		quickPoll = pooledPollInterval
	}
	if c.Webhook != "" {
		st.OnDecision = s.queueDecisionWebhook
	}
	if c.Workers > 0 {
		config.Queues = map[string]river.QueueConfig{
			quickQueue:    {MaxWorkers: c.Workers, FetchPollInterval: quickPoll},
			slowQueue:     {MaxWorkers: max(1, c.Workers/4)},
			trainingQueue: {MaxWorkers: 1, FetchPollInterval: rarePollInterval},
			webhookQueue:  {MaxWorkers: 8, FetchPollInterval: rarePollInterval},
		}
		config.PeriodicJobs = s.schedule()
	}
	var err error
	s.queue, err = river.NewClient(st.Queue, config)
	return s, err
}

// wakeForJob runs before a job is committed. That is soon enough on SQLite, where the worker waits its turn to write.
// An upload cannot afford a miss on any database, so it wakes the quick queue itself, after its commit.
func (s *Service) wakeForJob(_ context.Context, job *rivertype.JobInsertParams) error {
	if job.Queue != quickQueue {
		s.Store.WakeOwnWorkers(job.Queue)
	}
	return nil
}

func (s *Service) schedule() (periodic []*river.PeriodicJob) {
	every := func(period time.Duration, args river.JobArgs, atStart bool) {
		periodic = append(periodic, river.NewPeriodicJob(onTheClock(period), func() (river.JobArgs, *river.InsertOpts) { return args, nil }, &river.PeriodicJobOpts{RunOnStart: atStart}))
	}
	if s.Settings.Retention > 0 {
		every(min(time.Hour, s.Settings.Retention), expireArgs{}, true)
	}
	if s.Settings.RetrainEvery > 0 {
		every(s.Settings.RetrainEvery, retrainArgs{Actor: scheduleActor}, false)
	}
	return periodic
}

// onTheClock falls due at each multiple of its length, so that restarts do not put it off.
type onTheClock time.Duration

func (d onTheClock) Next(now time.Time) time.Time {
	return now.Truncate(time.Duration(d)).Add(time.Duration(d))
}

// Start begins the housekeeping and, if this process has workers, work on the queues.
func (s *Service) Start(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	if s.Settings.Workers > 0 {
		if err := s.queue.Start(ctx); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	var chores sync.WaitGroup
	s.stopChores = func() {
		cancel()
		chores.Wait()
	}
	chores.Go(func() { s.repeat(ctx, "housekeeping", time.Minute, s.keepHouse) })
	if s.Settings.Workers > 0 {
		beat := cmp.Or(s.Settings.Lease, defaultLease) / beatsPerLease
		chores.Go(func() { s.repeat(ctx, "the heartbeat", beat, (&rescuer{s: s}).beatAndRescue) })
		pause := cmp.Or(s.Settings.LessonPause, defaultLessonPause)
		chores.Go(func() { s.repeat(ctx, "teaching", pause, (&teacher{s: s}).step) })
		chores.Go(func() { s.repeat(ctx, "scoring again", pause, (&rescorer{s: s}).step) })
	}
	return nil
}

// repeat does a chore now, and again after each pause, until ctx is done.
func (s *Service) repeat(ctx context.Context, what string, pause time.Duration, chore func(context.Context) error) {
	for ctx.Err() == nil {
		if err := chore(ctx); err != nil && ctx.Err() == nil {
			s.Log.Warn(what+" failed, and will be tried again", "error", err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// keepHouse deletes what dead processes and failed deletions left behind.
func (s *Service) keepHouse(ctx context.Context) error {
	return errors.Join(s.Store.SweepIncoming(), s.Store.DeleteLooseBlobs(ctx, time.Now()))
}

// Stop lets running jobs finish until ctx is done, and then hands them back to the queue.
func (s *Service) Stop(ctx context.Context) error {
	defer s.stopChores()
	if s.Settings.Workers == 0 || s.queue.Stop(ctx) == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	return s.queue.StopAndCancel(ctx)
}

// backOff retries soon at first, and then every five minutes.
type backOff struct{}

func (backOff) NextRetry(job *rivertype.JobRow) time.Time {
	seconds := min(float64(job.Attempt*job.Attempt), 300) * (0.5 + rand.Float64())
	return time.Now().Add(time.Duration(seconds * float64(time.Second)))
}

// quieter passes on River's warnings and errors only.
type quieter struct{ slog.Handler }

func (q quieter) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && q.Handler.Enabled(ctx, level)
}

type expireArgs struct{}

func (expireArgs) Kind() string { return "expire" }

func (expireArgs) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: slowQueue, MaxAttempts: 3}
}

func (s *Service) expire(ctx context.Context, _ *river.Job[expireArgs]) error {
	if s.Settings.Retention == 0 {
		return nil
	}
	n, err := s.Store.Expire(ctx, time.Now().Add(-s.Settings.Retention))
	if n > 0 {
		s.Log.Info("retention removed the bytes of old samples", "samples", n)
		return river.JobSnooze(0) // there may be more
	}
	return err
}
