package store

import (
	"context"
	"errors"
	"strings"
	"time"
)

// Retraining is the state of the latest run.
type Retraining struct {
	State string `json:"state" enum:"none,running,done,failed"`
	// Actor asked for it. At is when, or when it ended.
	Actor   string    `json:"actor,omitempty"`
	At      time.Time `json:"at,omitzero"`
	Outcome string    `json:"outcome,omitempty" doc:"What came of it, or why it failed"`
}

// The states of retraining, besides [Done] and [Failed].
const (
	NeverRun = "none"
	Running  = "running"
)

// Retraining returns the state of the latest run.
func (s *Store) Retraining(ctx context.Context) (r Retraining, err error) {
	err = s.snapshot(ctx, func(tx Tx) error {
		r, err = tx.retraining(ctx)
		return err
	})
	return r, err
}

func (tx Tx) retraining(ctx context.Context) (Retraining, error) {
	var stage string
	var hasJob bool
	fields := func(r *Retraining) []any {
		return []any{instant{&r.At, time.Microsecond}, &r.Actor, &r.Outcome, &stage, &hasJob}
	}
	r, err := one(ctx, tx, "retraining", fields, `SELECT at, actor, detail, subject,
		EXISTS (SELECT 1 FROM river_job WHERE kind = 'retrain' AND finalized_at IS NULL)
		FROM audit WHERE event = 'model-retrain' ORDER BY at DESC LIMIT 1`)
	if errors.Is(err, ErrNotFound) {
		return Retraining{State: NeverRun}, nil
	}
	cause, failed := strings.CutPrefix(r.Outcome, "failed: ")
	switch {
	case stage == "requested" && hasJob:
		r.State = Running
	case stage == "requested":
		r.State = Failed
		r.Outcome = "it was interrupted too many times"
	case failed:
		r.State = Failed
		r.Outcome = cause
	default:
		r.State = Done
	}
	return r, err
}

// BeginRetraining records a request, unless a run is under way. It returns the state before.
func (tx Tx) BeginRetraining(ctx context.Context, actor string) (Retraining, error) {
	if err := tx.exec(ctx, `UPDATE learning SET revision = revision`); err != nil { // which makes requests take turns
		return Retraining{}, err
	}
	before, err := tx.retraining(ctx)
	if err != nil || before.State == Running {
		return before, err
	}
	return before, tx.audit(ctx, Event{Actor: actor, Event: "model-retrain", Subject: "requested"})
}

// NoteRetrained records which model the service trained another from.
func (s *Store) NoteRetrained(ctx context.Context, id, from string) error {
	return s.write(ctx, `UPDATE models SET retrained_from = $2 WHERE id = $1 AND id <> $2`, clean(id), clean(from))
}

// Origin returns the model that a person gave the service, and from which it trained this one. That may be this one.
func (s *Store) Origin(ctx context.Context, id string) (string, error) {
	for {
		from, err := one(ctx, s, "model", itself[string], `SELECT retrained_from FROM models WHERE id = $1`, clean(id))
		if err != nil || from == "" {
			return id, err
		}
		id = from
	}
}

// LabelledSinceLastModel reports whether a label was given or taken back after the latest model was added.
func (s *Store) LabelledSinceLastModel(ctx context.Context) (bool, error) {
	return one(ctx, s, "event", itself[bool], `SELECT EXISTS (SELECT 1 FROM audit
		WHERE event LIKE 'label%' AND at > (SELECT 1000 * coalesce(max(created), 0) FROM models))`)
}
