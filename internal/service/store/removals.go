package store

import (
	"context"
	"encoding/hex"
	"io/fs"
)

// Removal is a file that quarantine took out of a watched folder.
type Removal struct {
	Path, SHA256 string
	Mode         fs.FileMode
}

// Remove records a removal, before it happens.
func (s *Store) Remove(ctx context.Context, r Removal) error {
	return s.decide(ctx, Event{Actor: "watcher", Event: "remove", Subject: r.SHA256, Detail: r.Path}, nil,
		`INSERT INTO removed (path, sha256, mode) VALUES ($1, $2, $3) ON CONFLICT (path, sha256) DO NOTHING`, hex.EncodeToString([]byte(r.Path)), r.SHA256, int64(r.Mode))
}

// Owed returns the removals from under a folder whose samples have since been cleared.
func (s *Store) Owed(ctx context.Context, dir string) ([]Removal, error) {
	owed, err := list(ctx, s, func(r *Removal) []any { return []any{&r.Path, &r.SHA256, &r.Mode} },
		`SELECT m.path, m.sha256, m.mode FROM samples s JOIN removed m ON m.sha256 = s.sha256 WHERE s.action IN ('pass', 'review') AND m.path LIKE $1`, hex.EncodeToString([]byte(dir))+"%")
	for i := range owed {
		path, _ := hex.DecodeString(owed[i].Path) // as Remove wrote it
		owed[i].Path = string(path)
	}
	return owed, err
}

// Restored records that a removed file is back, at some path.
func (s *Store) Restored(ctx context.Context, r Removal, at string) error {
	return s.decide(ctx, Event{Actor: "watcher", Event: "restore", Subject: r.SHA256, Detail: at}, nil,
		`DELETE FROM removed WHERE path = $1 AND sha256 = $2`, hex.EncodeToString([]byte(r.Path)), r.SHA256)
}
