package jobs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/riverqueue/river"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/progress"
	"github.com/malkin-project/malkin/internal/service/store"
	"github.com/malkin-project/malkin/internal/train"
)

type retrainArgs struct {
	Actor string `json:"actor"`
}

func (retrainArgs) Kind() string { return "retrain" }

func (retrainArgs) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: trainingQueue, MaxAttempts: 3}
}

// Retrain queues the fine-tuning of the live model on the analysts' labels.
func (s *Service) Retrain(ctx context.Context, actor string) error {
	if labelled, err := s.Store.Search(ctx, store.Query{Labelled: true, Limit: 1}); err != nil {
		return err
	} else if len(labelled.Samples) == 0 {
		return fmt.Errorf("%w: no sample has a label to learn from", store.ErrConflict)
	}
	if err := s.Store.Record(ctx, store.Event{Actor: actor, Event: "model-retrain", Subject: "requested"}); err != nil {
		return err
	}
	_, err := s.queue.Insert(ctx, retrainArgs{actor}, nil)
	return err
}

type trainer struct {
	river.WorkerDefaults[retrainArgs]
	s *Service
}

func (*trainer) Timeout(*river.Job[retrainArgs]) time.Duration { return 48 * time.Hour }

func (w *trainer) Work(ctx context.Context, job *river.Job[retrainArgs]) error {
	outcome, err := w.s.retrain(ctx, job.Args.Actor)
	if ctx.Err() != nil { // a shutdown: another worker starts again
		return ctx.Err()
	} else if err != nil {
		outcome = "failed: " + err.Error()
	}
	w.s.Log.Info("retraining ended", "outcome", outcome)
	return w.s.Store.Record(ctx, store.Event{Actor: job.Args.Actor, Event: "model-retrain", Subject: "ended", Detail: outcome})
}

func (s *Service) retrain(ctx context.Context, actor string) (outcome string, err error) {
	old, release, err := s.live(ctx)
	if err != nil {
		return "", err
	}
	defer release()
	dir, err := s.Store.TempDir()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	labels := filepath.Join(dir, "labels.csv")
	if news, err := s.exportLabels(ctx, old.Model, labels); err != nil {
		return "", err
	} else if !news && actor == "schedule" {
		return "skipped: no sample was labelled since the last time", nil
	}
	reporter := progress.Reporter{OnNote: func(text string) { s.Log.Info("retraining", "note", text) }}
	job := train.Job{
		Data: append([]string{labels}, s.Settings.TrainingData...),
		Load: dataset.Options{Width: old.Width, Verbatim: labels, Intake: s.Settings.Intake},
	}
	job.Name = old.Name
	job.From = old.Model
	job.Seed = old.Card.Seed
	job.Device = s.Settings.Device
	job.Progress = reporter
	trained, err := train.Train(ctx, job)
	if err != nil {
		return "", err
	}
	set := trained.Set
	state, report, err := s.gate(ctx, old, trained.Model, set)
	if err != nil {
		return "", err
	}
	stored := state
	if state == store.Live {
		stored = store.Waiting
	}
	report = append([]string{fmt.Sprintf("Fine-tuned from %s on %d labelled samples.", old.ID(), set.Sources[0].Samples)}, report...)
	var file bytes.Buffer
	if err := trained.Model.Write(&file); err != nil {
		return "", err
	}
	id, err := s.addModel(ctx, actor, file.Bytes(), stored, report...)
	if err != nil {
		return "", err
	}
	if state == store.Live && !s.Settings.ManualPromotion {
		// An admin who changed the model meanwhile has the last word.
		if err := s.Promote(ctx, "gate", id, old.ID()); err == nil {
			stored = store.Live
		} else if !errors.Is(err, store.ErrConflict) {
			return "", err
		}
	}
	return id + " is " + stored, nil
}
