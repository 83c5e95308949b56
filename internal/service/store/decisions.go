package store

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/malkin-project/malkin/internal/table"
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

var validName = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN\pP\pS ]{0,99}$`)

// Label records an analyst's label: a family, benign, or unknown for a sample that was looked at and not placed.
func (s *Store) Label(ctx context.Context, actor string, x *Sample, label string) error {
	if label = table.Label(label); !validName.MatchString(label) {
		return fmt.Errorf("%w: a label is up to 100 visible characters, and starts with a letter or a digit", ErrInvalid)
	} else if strings.EqualFold(label, "unknown") || strings.EqualFold(label, "benign") {
		label = strings.ToLower(label)
	}
	detail := label
	if x.Label != "" {
		detail += ", was " + x.Label
	}
	return s.decide(ctx, Event{Actor: actor, Event: "label", Subject: x.SHA256, Detail: detail}, ErrNotFound,
		`UPDATE samples SET label = $2, labelled_by = $3 WHERE sha256 = $1`, x.SHA256, label, actor)
}

// Release takes a sample out of quarantine, for good.
func (s *Store) Release(ctx context.Context, actor string, x *Sample) error {
	return s.decide(ctx, Event{Actor: actor, Event: "release", Subject: x.SHA256}, fmt.Errorf("%w: the sample is not in quarantine", ErrConflict),
		`UPDATE samples SET released_by = $2 WHERE sha256 = $1 AND released_by = '' AND (action = 'quarantine' OR sha256 IN (SELECT sha256 FROM removed))`, x.SHA256, actor)
}

// Allowance is an entry of the allow-list.
type Allowance struct {
	SHA256 string `json:"sha256"`
	Note   string `json:"note"`
	Actor  string `json:"actor"`
}

// Allow puts a hash on the allow-list, whether or not its file has been seen.
func (s *Store) Allow(ctx context.Context, a Allowance) error {
	return s.decide(ctx, Event{Actor: a.Actor, Event: "allow", Subject: a.SHA256, Detail: a.Note}, nil,
		`INSERT INTO allowed (sha256, note, actor) VALUES (lower($1), $2, $3) ON CONFLICT (sha256) DO UPDATE SET note = $2, actor = $3`, a.SHA256, clean(a.Note), a.Actor)
}

// Disallow takes a hash off the allow-list.
func (s *Store) Disallow(ctx context.Context, actor, sha256 string) error {
	return s.decide(ctx, Event{Actor: actor, Event: "disallow", Subject: sha256}, fmt.Errorf("%w: the hash is not on the allow-list", ErrNotFound),
		`DELETE FROM allowed WHERE sha256 = lower($1)`, sha256)
}

// Allowed returns the allow-list or, given a hash, its entry for that.
func (s *Store) Allowed(ctx context.Context, sha256 string) ([]Allowance, error) {
	fields := func(a *Allowance) []any { return []any{&a.SHA256, &a.Note, &a.Actor} }
	if sha256 != "" {
		return list(ctx, s, fields, `SELECT sha256, note, actor FROM allowed WHERE sha256 = $1`, sha256)
	}
	return list(ctx, s, fields, `SELECT sha256, note, actor FROM allowed ORDER BY sha256`)
}
