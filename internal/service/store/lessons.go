package store

import (
	"context"
	"fmt"
)

// The states of a lesson. One that waits for an admin is [Waiting].
const (
	Taught    = "taught"
	Refused   = "refused"   // by the gate
	Skipped   = "skipped"   // as there is no one file to learn from
	Withdrawn = "withdrawn" // as its label no longer stands
)

// Lesson is a label, and what has become of it.
type Lesson struct {
	SHA256, Label string
	// Labelled is the time of the decision, in microseconds.
	Labelled      int64
	State, Reason string
	// File is the hash of the file that is learnt from. The rest is what an index needs of it.
	File, Kind string
	Digest     int64
	Tokens     []byte
}

// Learning identifies one state of the lessons and the live model.
type Learning struct {
	Revision int64
	// Withdrawn is the last revision at which a lesson stopped being taught.
	Withdrawn int64
	// Model is the one on which the gate tried the lessons.
	Model string
}

// Learning returns the present state.
func (s *Store) Learning(ctx context.Context) (Learning, error) {
	fields := func(l *Learning) []any { return []any{&l.Revision, &l.Withdrawn, &l.Model} }
	return one(ctx, s, "learning", fields, `SELECT revision, withdrawn, model FROM learning`)
}

// standingLabels picks the labels that decide something. A later release or allowance overrules a family.
const standingLabels = `SELECT d.sha256, d.detail, d.at FROM decisions d WHERE d.kind = 'label' AND d.detail <> 'unknown'
	AND (d.detail = 'benign' OR NOT EXISTS (SELECT 1 FROM decisions later WHERE later.sha256 = d.sha256 AND later.at > d.at))`

func labelFields(l *Lesson) []any { return []any{&l.SHA256, &l.Label, &l.Labelled} }

// StandingLabels returns the labels on samples and members that decide something, oldest first.
func (s *Store) StandingLabels(ctx context.Context) ([]Lesson, error) {
	return list(ctx, s, labelFields, standingLabels+` ORDER BY d.at, d.sha256`)
}

// LabelChanges returns some of the standing labels that have no lesson yet, and the hashes of the lessons that have lost their label.
func (s *Store) LabelChanges(ctx context.Context, limit int) (fresh []Lesson, gone []string, err error) {
	fresh, err = list(ctx, s, labelFields, standingLabels+` AND NOT EXISTS (SELECT 1 FROM lessons l
		WHERE l.sha256 = d.sha256 AND l.labelled = d.at AND l.state <> 'withdrawn') ORDER BY d.at DESC LIMIT $1`, limit)
	if err != nil {
		return nil, nil, err
	}
	gone, err = list(ctx, s, itself[string], `SELECT l.sha256 FROM lessons l WHERE l.state <> 'withdrawn'
		AND NOT EXISTS (`+standingLabels+` AND d.sha256 = l.sha256)`)
	return fresh, gone, err
}

// LastEvent returns a number that changes when the audit log grows.
func (s *Store) LastEvent(ctx context.Context) (int64, error) {
	return one(ctx, s, "time", itself[int64], `SELECT coalesce(max(at), 0) FROM audit`)
}

// Lessons returns all lessons, oldest first.
func (s *Store) Lessons(ctx context.Context) ([]Lesson, error) {
	fields := func(l *Lesson) []any {
		return append(labelFields(l), &l.State, &l.Reason, &l.File, &l.Kind, &l.Digest, &l.Tokens)
	}
	return list(ctx, s, fields, `SELECT sha256, label, labelled, state, reason, file, kind, digest, tokens FROM lessons ORDER BY labelled, sha256`)
}

// HasLessons reports whether there is or was any lesson.
func (s *Store) HasLessons(ctx context.Context) (bool, error) {
	return one(ctx, s, "lesson", itself[bool], `SELECT EXISTS (SELECT 1 FROM lessons)`)
}

// LessonChange is one step from a revision to the next.
type LessonChange struct {
	// From is the revision that it was worked out from, and Model the live model then.
	From  int64
	Model string
	// Lessons are new or changed. Withdraws is set if one that was taught is no longer, or has another label.
	Lessons   []Lesson
	Withdraws bool
	Events    []Event
}

// ChangeLessons makes a change, or fails with ErrConflict if another came first.
func (s *Store) ChangeLessons(ctx context.Context, c LessonChange) error {
	return s.Tx(ctx, func(tx Tx) error {
		err := tx.change(ctx, ErrConflict, `UPDATE learning SET revision = revision + 1, model = $2,
			withdrawn = CASE WHEN $3 THEN revision + 1 ELSE withdrawn END WHERE revision = $1`, c.From, c.Model, c.Withdraws)
		if err != nil {
			return err
		}
		for _, l := range c.Lessons {
			err := tx.exec(ctx, `INSERT INTO lessons (sha256, label, labelled, state, reason, file, kind, digest, tokens)
				VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (sha256) DO UPDATE
				SET label = $2, labelled = $3, state = $4, reason = $5, file = $6, kind = $7, digest = $8, tokens = $9`,
				l.SHA256, l.Label, l.Labelled, l.State, clean(l.Reason), l.File, l.Kind, l.Digest, l.Tokens)
			if err != nil {
				return err
			}
		}
		for _, e := range c.Events {
			if err := tx.audit(ctx, e); err != nil {
				return err
			}
		}
		return nil
	})
}

// ApproveLessons teaches the lessons of one label that wait for an admin.
func (s *Store) ApproveLessons(ctx context.Context, actor, label string) error {
	return s.Tx(ctx, func(tx Tx) error {
		if err := tx.exec(ctx, `UPDATE learning SET revision = revision + 1`); err != nil {
			return err
		}
		none := fmt.Errorf("%w: no lesson with that label waits for an admin", ErrConflict)
		if err := tx.change(ctx, none, `UPDATE lessons SET state = 'taught' WHERE state = 'waiting' AND label = $1`, clean(label)); err != nil {
			return err
		}
		return tx.audit(ctx, Event{Actor: actor, Event: "lesson-approve", Subject: label})
	})
}

// LessonCount is how many files of one label have met one fate.
type LessonCount struct {
	Label  string `json:"label"`
	State  string `json:"state" enum:"taught,waiting,refused,skipped"`
	Reason string `json:"reason,omitempty"`
	Files  int    `json:"files"`
}

// LessonCounts sums up the lessons, those that are not taught first.
func (s *Store) LessonCounts(ctx context.Context) ([]LessonCount, error) {
	fields := func(c *LessonCount) []any { return []any{&c.Label, &c.State, &c.Reason, &c.Files} }
	return list(ctx, s, fields, `SELECT label, state, reason, count(*) FROM lessons WHERE state <> 'withdrawn'
		GROUP BY label, state, reason ORDER BY state = 'taught', max(labelled) DESC`)
}

// BlobHolding returns the key of the latest kept sample that is or holds a file.
func (s *Store) BlobHolding(ctx context.Context, sha256 string) (string, error) {
	return one(ctx, s, "stored file", itself[string], `SELECT blob FROM samples WHERE blob <> '' AND sha256 IN (
		SELECT sample FROM members WHERE sha256 = $1 UNION SELECT $1) ORDER BY received DESC LIMIT 1`, sha256)
}
