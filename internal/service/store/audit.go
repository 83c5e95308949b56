package store

import (
	"context"
	"time"
)

// Event is one entry of the audit log.
type Event struct {
	At      time.Time `json:"at"`
	Actor   string    `json:"actor"`
	Event   string    `json:"event"`
	Subject string    `json:"subject"`
	Detail  string    `json:"detail,omitempty"`
}

func (tx Tx) audit(ctx context.Context, e Event) error {
	return tx.exec(ctx, `INSERT INTO audit (at, actor, event, subject, detail) VALUES ($1, $2, $3, $4, $5)`,
		time.Now().UnixMicro(), e.Actor, e.Event, clean(e.Subject), clean(e.Detail))
}

// Record adds to the audit log an event that changes nothing else.
func (s *Store) Record(ctx context.Context, e Event) error {
	return s.Tx(ctx, func(tx Tx) error { return tx.audit(ctx, e) })
}

// decide makes one change and its entry in the audit log, or neither.
func (s *Store) decide(ctx context.Context, e Event, ifNone error, query string, args ...any) error {
	return s.Tx(ctx, func(tx Tx) error {
		if err := tx.change(ctx, ifNone, query, args...); err != nil {
			return err
		}
		return tx.audit(ctx, e)
	})
}

// Audit returns the latest events before a time, newest first. With a prefix, it returns only the events whose names have it.
func (s *Store) Audit(ctx context.Context, prefix string, before time.Time, limit int) ([]Event, error) {
	return list(ctx, s, func(e *Event) []any {
		return []any{instant{&e.At, time.Microsecond}, &e.Actor, &e.Event, &e.Subject, &e.Detail}
	},
		`SELECT at, actor, event, subject, detail FROM audit WHERE at < $1 AND event LIKE $2 ORDER BY at DESC LIMIT $3`, before.UnixMicro(), prefix+"%", limit)
}
