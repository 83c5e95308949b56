package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
)

// The states of a model.
const (
	Live     = "live"
	Waiting  = "waiting"  // for an admin
	Rejected = "rejected" // by the regression gate
	Retired  = "retired"
)

// Model is a model that the service has.
type Model struct {
	ID      string    `json:"id"`
	State   string    `json:"state" enum:"live,waiting,rejected,retired"`
	Created time.Time `json:"created"`
	// Previous is the model that a rollback from this one returns to.
	Previous string   `json:"previous,omitempty"`
	Classes  []string `json:"classes"`
	// Report says where the model came from, and what the regression gate found.
	Report []string `json:"report"`
}

// RegressionMark starts each line of a report in which the gate found a model worse than the live one.
const RegressionMark = "REGRESSION. "

// Regressions returns what the gate found the model to do worse.
func (m Model) Regressions() (found []string) {
	for _, line := range m.Report {
		if text, marked := strings.CutPrefix(line, RegressionMark); marked {
			found = append(found, text)
		}
	}
	return found
}

// FailedGate reports whether the gate rejected the model, even if it has been live since.
func (m Model) FailedGate() bool { return m.State == Rejected || len(m.Regressions()) > 0 }

// ErrLiveAlready is a change to the model that is live. It is an [ErrConflict].
var ErrLiveAlready = fmt.Errorf("%w: that model is live already", ErrConflict)

const selectModels = `SELECT id, state, created, previous, classes, report FROM models `

func modelFields(m *Model) []any {
	return []any{&m.ID, &m.State, millis(&m.Created), &m.Previous, document{&m.Classes}, document{&m.Report}}
}

// Models lists the models, newest first.
func (s *Store) Models(ctx context.Context) ([]Model, error) {
	return list(ctx, s, modelFields, selectModels+`ORDER BY created DESC, id`)
}

// LiveModel returns the model that new samples go to.
func (s *Store) LiveModel(ctx context.Context) (Model, error) {
	return one(ctx, s, "live model", modelFields, selectModels+`WHERE state = 'live'`)
}

func modelKey(id string) string { return "models/" + hashed(id) }

// AddModel stores a model's ID, state, classes and report, and its file.
// It fails with ErrConflict if the service has the model already, and then keeps the file only if its own is gone.
func (s *Store) AddModel(ctx context.Context, actor string, m Model, file []byte) error {
	known := fmt.Errorf("%w: the service has model %s already", ErrConflict, m.ID)
	_, closer, err := s.OpenModel(ctx, m.ID)
	if err == nil {
		_ = closer.Close()
		return known
	}
	if !errors.Is(err, ErrNotFound) {
		return err
	}
	lostItsFile := errors.Is(err, ErrGone)
	staged, err := s.Stage(func(w io.Writer) error {
		_, err := w.Write(file)
		return err
	})
	if err != nil {
		return err
	}
	defer staged.Discard()
	key, err := s.putBlob(ctx, modelKey(m.ID), staged)
	if err != nil {
		return err
	}
	defer s.DiscardBlob(ctx, key) //nolint:errcheck // or else the housekeeping does
	err = s.Tx(ctx, func(tx Tx) error {
		if err := tx.keepBlob(ctx, key); err != nil {
			return err
		}
		if lostItsFile {
			return tx.exec(ctx, `UPDATE models SET blob = $2 WHERE id = $1`, clean(m.ID), key)
		}
		err := tx.change(ctx, known, `INSERT INTO models (id, state, created, classes, report, blob) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (id) DO NOTHING`,
			clean(m.ID), m.State, time.Now().UnixMilli(), encode(m.Classes), encode(m.Report), key)
		if err != nil {
			return err
		}
		return tx.audit(ctx, Event{Actor: actor, Event: "model-add", Subject: m.ID, Detail: m.State})
	})
	if err == nil && lostItsFile {
		return known
	}
	return err
}

// OpenModel returns a model's file.
func (s *Store) OpenModel(ctx context.Context, id string) (*io.SectionReader, io.Closer, error) {
	key, err := one(ctx, s, "model", itself[string], `SELECT blob FROM models WHERE id = $1`, clean(id))
	if err != nil {
		return nil, nil, err
	}
	return s.OpenBlob(ctx, cmp.Or(key, modelKey(id)))
}

// Promote makes a model live. Given a model to replace, it fails with ErrConflict unless that is the live one.
func (s *Store) Promote(ctx context.Context, actor, id, replacing string) error {
	return s.switchTo(ctx, Event{Actor: actor, Event: "model-promote"}, func(live, _ string) (string, error) {
		if live == id {
			return "", ErrLiveAlready
		} else if replacing != "" && replacing != live {
			return "", fmt.Errorf("%w: the live model has changed", ErrConflict)
		}
		return id, nil
	}, true)
}

// RollBack returns to the model that was live before this one. Given a target, it fails with ErrConflict unless that is the one,
// so that a request which is sent twice goes back one step.
func (s *Store) RollBack(ctx context.Context, actor, target string) error {
	return s.switchTo(ctx, Event{Actor: actor, Event: "model-rollback"}, func(live, previous string) (string, error) {
		switch {
		case target != "" && target == live:
			return "", ErrLiveAlready
		case previous == "":
			return "", fmt.Errorf("%w: no model was live before this one", ErrConflict)
		case target != "" && target != previous:
			return "", fmt.Errorf("%w: the live model is %s, and a rollback from it leads to %s, not to %s", ErrConflict, live, previous, target)
		}
		return previous, nil
	}, false)
}

func (s *Store) switchTo(ctx context.Context, e Event, pick func(live, previous string) (string, error), forward bool) error {
	return s.Tx(ctx, func(tx Tx) error {
		if err := tx.lockTable(ctx, "models"); err != nil {
			return err
		}
		var live, previous string
		err := tx.QueryRowContext(ctx, `UPDATE models SET state = 'retired' WHERE state = 'live' RETURNING id, previous`).Scan(&live, &previous)
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		if e.Subject, err = pick(live, previous); err != nil {
			return err
		}
		err = tx.change(ctx, fmt.Errorf("%w: there is no such model", ErrNotFound),
			`UPDATE models SET state = 'live', previous = CASE WHEN $3 THEN $2 ELSE previous END WHERE id = $1`, clean(e.Subject), live, forward)
		if err != nil {
			return err
		} else if live != "" {
			e.Detail = "in place of " + live
		}
		return tx.audit(ctx, e)
	})
}
