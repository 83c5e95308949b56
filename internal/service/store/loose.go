package store

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"time"
)

// Blobs and records cannot change in one transaction. So a key is listed as loose from before its blob is
// written until a record refers to it, and from when none does until the blob is gone. A crash then orphans nothing.
// No blob is deleted merely because no record names it: a wrong or older database would empty the bucket.

// uploadLifetime is far longer than storing one blob may take.
const uploadLifetime = time.Hour

// putBlob stores a staged file as a loose blob, and returns its key. No two calls
// share a key, so deleting old bytes can never take away ones just sent again.
func (s *Store) putBlob(ctx context.Context, prefix string, staged *Staged) (key string, err error) {
	key = prefix + "." + rand.Text()[:8]
	expires := time.Now().Add(uploadLifetime).UnixMilli()
	if err := s.write(ctx, `INSERT INTO loose_blobs (blob, expires) VALUES ($1, $2)`, key, expires); err != nil {
		return "", err
	}
	return key, s.blobs.put(ctx, key, staged.file)
}

// keepBlob goes with the record that refers to a loose blob.
func (tx Tx) keepBlob(ctx context.Context, key string) error {
	return tx.change(ctx, errors.New("storing it took too long"), `DELETE FROM loose_blobs WHERE blob = $1 AND expires > 0`, key)
}

// dropBlob goes with the change that leaves a blob without a record.
func (tx Tx) dropBlob(ctx context.Context, key string) error {
	return tx.exec(ctx, `INSERT INTO loose_blobs (blob, expires) VALUES ($1, 0) ON CONFLICT (blob) DO NOTHING`, key)
}

// replaceBlob gives a known sample the bytes that were sent again, if it has none or its
// analysis failed. Bytes that come back start their retention afresh.
func (tx Tx) replaceBlob(ctx context.Context, x *Sample) (replaced bool, err error) {
	var old, state string
	// An update, so that the row is locked.
	err = tx.QueryRowContext(ctx, `UPDATE samples SET received = CASE WHEN blob = '' THEN $2 ELSE received END
		WHERE sha256 = $1 RETURNING blob, state`, x.SHA256, x.Received.UnixMilli()).Scan(&old, &state)
	if err != nil || old != "" && state != Failed {
		return false, err
	}
	if old != "" {
		if err := tx.dropBlob(ctx, old); err != nil {
			return false, err
		}
	}
	if err := tx.keepBlob(ctx, x.Blob); err != nil {
		return false, err
	}
	return true, tx.exec(ctx, `UPDATE samples SET blob = $2 WHERE sha256 = $1`, x.SHA256, x.Blob)
}

// DiscardBlob deletes a blob that was just put, unless a record came to refer to it.
func (s *Store) DiscardBlob(ctx context.Context, key string) error {
	err := s.Tx(ctx, func(tx Tx) error {
		return tx.change(ctx, ErrConflict, `UPDATE loose_blobs SET expires = 0 WHERE blob = $1`, key)
	})
	if errors.Is(err, ErrConflict) {
		return nil
	}
	// A full disk keeps SQLite from writing, and is when the room is most needed. It has no commit in doubt, so a read can tell.
	if err != nil && s.Database == "" {
		_, err = one(ctx, s, "blob", itself[string], `SELECT blob FROM loose_blobs WHERE blob = $1`, key)
	}
	if err != nil {
		return err
	}
	return s.deleteBlob(ctx, key)
}

// DeleteLooseBlobs deletes some of the blobs that were dropped, or whose uploads had died by a time.
func (s *Store) DeleteLooseBlobs(ctx context.Context, now time.Time) error {
	// From here on, keepBlob refuses them.
	err := s.write(ctx, `UPDATE loose_blobs SET expires = 0 WHERE expires > 0 AND expires < $1`, now.UnixMilli())
	if err != nil {
		return err
	}
	keys, err := list(ctx, s, itself[string], `SELECT blob FROM loose_blobs WHERE expires = 0 LIMIT 1000`)
	for _, key := range keys {
		if deleteErr := s.deleteBlob(ctx, key); deleteErr != nil {
			err = deleteErr
		}
	}
	return err
}

func (s *Store) deleteBlob(ctx context.Context, key string) error {
	if err := s.blobs.delete(ctx, key); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return s.write(ctx, `DELETE FROM loose_blobs WHERE blob = $1`, key)
}
