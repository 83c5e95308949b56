package jobs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/riverqueue/river"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/progress"
	"github.com/malkin-project/malkin/internal/service/store"
	"github.com/malkin-project/malkin/internal/train"
)

type retrainArgs struct {
	Actor string `json:"actor"`
}

// The names under which the service itself acts.
const (
	gateActor     = "gate"
	scheduleActor = "schedule"
)

func (retrainArgs) Kind() string { return "retrain" }

func (retrainArgs) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: trainingQueue, MaxAttempts: 3}
}

// Retrain queues the fine-tuning of a model on the analysts' labels. While one run is under way, it starts no other.
func (s *Service) Retrain(ctx context.Context, actor string) error {
	labels, err := s.Store.StandingLabels(ctx)
	if err != nil {
		return err
	}
	if len(labels) == 0 {
		return fmt.Errorf("%w: no sample has a label to learn from", store.ErrConflict)
	}
	return s.Store.Tx(ctx, func(tx store.Tx) error {
		before, err := tx.BeginRetraining(ctx, actor)
		if err != nil || before.State == store.Running {
			return err
		}
		_, err = s.queue.InsertTx(ctx, tx.Tx, retrainArgs{actor}, nil)
		return err
	})
}

// beginScheduled records a run that the schedule started, and reports whether it should go ahead.
func (s *Service) beginScheduled(ctx context.Context, job *river.Job[retrainArgs]) (proceed bool, err error) {
	news, err := s.Store.LabelledSinceLastModel(ctx)
	if err != nil || !news && job.Attempt == 1 {
		return false, err
	}
	err = s.Store.Tx(ctx, func(tx store.Tx) error {
		before, err := tx.BeginRetraining(ctx, job.Args.Actor)
		proceed = before.State != store.Running || before.Actor == job.Args.Actor && job.Attempt > 1
		return err
	})
	return proceed, err
}

type trainer struct {
	river.WorkerDefaults[retrainArgs]
	s *Service
}

func (*trainer) Timeout(*river.Job[retrainArgs]) time.Duration { return 48 * time.Hour }

func (w *trainer) Work(ctx context.Context, job *river.Job[retrainArgs]) error {
	if job.Args.Actor == scheduleActor {
		if proceed, err := w.s.beginScheduled(ctx, job); err != nil || !proceed {
			return err
		}
	}
	outcome, err := w.s.retrain(ctx, job.Args.Actor)
	if ctx.Err() != nil { // a shutdown: another worker starts again
		return ctx.Err()
	} else if err != nil {
		outcome = "failed: " + err.Error()
	}
	w.s.Log.Info("retraining ended", "outcome", outcome)
	return w.s.Store.Record(ctx, store.Event{Actor: job.Args.Actor, Event: "model-retrain", Subject: "ended", Detail: outcome})
}

// retrain starts from the model that a person gave the service, and not from the last one that it trained.
// So the new model owes nothing to a label that has been corrected or taken back.
func (s *Service) retrain(ctx context.Context, actor string) (outcome string, err error) {
	live, err := s.Store.LiveModel(ctx)
	if err != nil {
		return "", err
	}
	old, release, err := s.open(ctx, version{model: live.ID})
	if err != nil {
		return "", err
	}
	defer release()
	originID, err := s.Store.Origin(ctx, live.ID)
	if err != nil {
		return "", err
	}
	origin, err := s.readModel(ctx, originID)
	if err != nil {
		return "", err
	}
	dir, err := s.Store.TempDir()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	labels := filepath.Join(dir, "labels.csv")
	digests, err := s.exportLabels(ctx, origin, labels)
	if err != nil {
		return "", err
	}
	if len(digests) == 0 {
		return "", errors.New("no label is on a single file that is still stored, so there is nothing to learn from")
	}
	job := train.Job{
		Data: append([]string{labels}, s.Settings.TrainingData...),
		Load: dataset.Options{Width: origin.Width, Verbatim: labels, Intake: s.Settings.Intake},
	}
	job.Name = origin.Name
	job.From = origin
	job.Seed = origin.Card.Seed
	job.Earlier = earlierParts(old.Model, digests)
	job.Device = s.Settings.Device
	job.Progress = progress.Reporter{OnNote: func(text string) { s.Log.Info("retraining", "note", text) }}
	trained, err := train.Train(ctx, job)
	if err != nil {
		return "", err
	}
	state, report, err := s.gate(ctx, old, origin, trained.Model, trained.Set)
	if err != nil {
		return "", err
	}
	source := fmt.Sprintf("Fine-tuned from %s on %d labelled samples.", originID, trained.Set.Sources[0].Samples)
	return s.keepRetrained(ctx, actor, trained.Model, live.ID, state, append([]string{source}, report...))
}

// earlierParts keeps what the live model has learnt from out of the test part, as the gate tests that model too.
func earlierParts(live *model.Model, digestsByLabel map[string][]uint64) map[uint64]dataset.Part {
	earlier := map[uint64]dataset.Part{}
	for digest, parts := range live.Parts {
		earlier[digest] = parts.First()
	}
	for _, digests := range digestsByLabel {
		trains := func(digest uint64) bool { return earlier[digest] == dataset.Train }
		if !slices.ContainsFunc(digests, trains) && earlier[digests[0]] != dataset.Unassigned { // as after a correction
			earlier[digests[0]] = dataset.Train
		}
	}
	return earlier
}

// keepRetrained stores a new model, and puts it in the place of the one that it was tested against if it has earned that.
func (s *Service) keepRetrained(ctx context.Context, actor string, m *model.Model, against, earned string, report []string) (outcome string, err error) {
	state := earned
	if earned == store.Live {
		state = store.Waiting
	}
	var file bytes.Buffer
	if err := m.Write(&file); err != nil {
		return "", err
	}
	id, err := s.addModel(ctx, actor, file.Bytes(), state, report...)
	if err != nil && !errors.Is(err, store.ErrConflict) { // the same labels may give the same model again
		return "", err
	}
	if id == against {
		return "the labels give the model that is live already", nil
	}
	if err := s.Store.NoteRetrained(ctx, id, m.Card.From); err != nil {
		return "", err
	}
	if earned == store.Live && !s.Settings.ManualPromotion {
		// An admin who changed the model meanwhile has the last word.
		if err := s.Promote(ctx, gateActor, id, against); err == nil {
			state = store.Live
		} else if !errors.Is(err, store.ErrConflict) {
			return "", err
		}
	}
	return id + " is " + state, nil
}
