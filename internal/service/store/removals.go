package store

import (
	"context"
	"encoding/hex"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"
)

// Removal is a file that quarantine took out of a watched folder.
type Removal struct {
	Path, SHA256 string
	Mode         fs.FileMode
	// User and Group are -1, and Modified is zero, where they are not known.
	User, Group int
	Modified    time.Time
}

func hexPath(path string) string { return hex.EncodeToString([]byte(path)) }

// Quarantined returns those of some samples that are in quarantine.
func (s *Store) Quarantined(ctx context.Context, hashes []string) ([]string, error) {
	var all []string
	for batch := range slices.Chunk(hashes, 100) {
		marks := make([]string, len(batch))
		args := make([]any, len(batch))
		for i, sha256 := range batch {
			marks[i] = fmt.Sprint("$", i+1)
			args[i] = sha256
		}
		query := `SELECT sha256 FROM samples WHERE action = 'quarantine' AND sha256 IN (` + strings.Join(marks, ", ") + `)`
		found, err := list(ctx, s, itself[string], query, args...)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// RecordRemoval records a removal, before it happens. It fails with
// ErrConflict if the sample has left quarantine, or no longer has the given blob.
func (s *Store) RecordRemoval(ctx context.Context, r Removal, blob string) error {
	return s.Tx(ctx, func(tx Tx) error {
		// An update, so that the row is locked.
		err := tx.change(ctx, ErrConflict, `UPDATE samples SET blob = blob WHERE sha256 = $1 AND blob = $2 AND action = 'quarantine'`, r.SHA256, blob)
		if err != nil {
			return err
		}
		err = tx.exec(ctx, `INSERT INTO removed (path, sha256, mode, user_id, group_id, modified) VALUES ($1, $2, $3, $4, $5, $6)
			ON CONFLICT (path, sha256) DO UPDATE SET mode = $3, user_id = $4, group_id = $5, modified = $6`,
			hexPath(r.Path), r.SHA256, int64(r.Mode), r.User, r.Group, encodeTime(r.Modified))
		if err != nil {
			return err
		}
		return tx.audit(ctx, Event{Actor: "watcher", Event: "remove", Subject: r.SHA256, Detail: r.Path})
	})
}

// encodeTime gives null for a year that JSON cannot hold, as a file's may be.
func encodeTime(t time.Time) string {
	text, err := t.UTC().MarshalJSON()
	if err != nil {
		return "null"
	}
	return string(text)
}

// RemovalsToUndo returns the removals from under a folder whose samples have left quarantine, which only a person can bring about.
func (s *Store) RemovalsToUndo(ctx context.Context, dir string) ([]Removal, error) {
	fields := func(r *Removal) []any {
		return []any{&r.Path, &r.SHA256, &r.Mode, &r.User, &r.Group, document{&r.Modified}}
	}
	// SQLite takes the tables of a CROSS JOIN in their order. It would otherwise go through every sample.
	due, err := list(ctx, s, fields, `SELECT m.path, m.sha256, m.mode, m.user_id, m.group_id, m.modified
		FROM removed m CROSS JOIN samples s
		WHERE s.sha256 = m.sha256 AND s.action IN ('pass', 'review') AND m.path LIKE $1`, hexPath(dir)+"%")
	for i := range due {
		path, _ := hex.DecodeString(due[i].Path) // as RecordRemoval wrote it
		due[i].Path = string(path)
	}
	return due, err
}

// RecordRestore records that a removed file is back, at some path.
func (s *Store) RecordRestore(ctx context.Context, r Removal, at string) error {
	event := Event{Actor: "watcher", Event: "restore", Subject: r.SHA256, Detail: at}
	return s.decide(ctx, event, nil, `DELETE FROM removed WHERE path = $1 AND sha256 = $2`, hexPath(r.Path), r.SHA256)
}
