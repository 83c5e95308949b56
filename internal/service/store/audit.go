package store

import (
	"context"
	"math"
	"regexp"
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

var hashPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

// OnFile reports whether the event's subject is a file's hash.
func (e Event) OnFile() bool { return hashPattern.MatchString(e.Subject) }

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

// AuditQuery picks events of the audit log.
type AuditQuery struct {
	Actor   string    `query:"actor" doc:"Who did it"`
	Event   string    `query:"event" doc:"The start of the event's name, such as model or label"`
	Subject string    `query:"subject" doc:"The start of the hash, model or token that it was done to"`
	Before  time.Time `query:"before" doc:"The at of the last event of the page before"`
	Limit   int       `query:"limit" minimum:"1" maximum:"1000" default:"100"`
}

// Audit returns the latest events that a query picks, newest first.
func (s *Store) Audit(ctx context.Context, q AuditQuery) ([]Event, error) {
	before := int64(math.MaxInt64)
	if !q.Before.IsZero() {
		before = q.Before.UnixMicro()
	}
	fields := func(e *Event) []any {
		return []any{instant{&e.At, time.Microsecond}, &e.Actor, &e.Event, &e.Subject, &e.Detail}
	}
	return list(ctx, s, fields, `SELECT at, actor, event, subject, detail FROM audit
		WHERE at < $1 AND ($2 = '' OR actor = $2) AND substr(event, 1, length($3)) = $3 AND substr(subject, 1, length($4)) = $4
		ORDER BY at DESC LIMIT $5`, before, clean(q.Actor), clean(q.Event), clean(q.Subject), q.Limit)
}
