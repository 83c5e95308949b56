package store

import (
	"context"
	"errors"
	"time"
)

const expired = `s.blob <> '' AND s.state <> 'queued' AND s.action <> 'quarantine' AND s.label IN ('', 'unknown') AND s.received < $1
	AND NOT EXISTS (SELECT 1 FROM removed WHERE removed.sha256 = s.sha256)`

// Expire deletes the bytes of some samples received before a time. Their results
// stay. So do the bytes of samples that are queued, quarantined or labelled.
func (s *Store) Expire(ctx context.Context, before time.Time) (n int, err error) {
	fields := func(x *Sample) []any { return []any{&x.SHA256, &x.Blob} }
	old, err := list(ctx, s, fields, `SELECT s.sha256, s.blob FROM samples s WHERE `+expired+` LIMIT 1000`, before.UnixMilli())
	if err != nil {
		return 0, err
	}
	for _, x := range old {
		err := s.Tx(ctx, func(tx Tx) error {
			err := tx.change(ctx, ErrConflict, `UPDATE samples AS s SET blob = '' WHERE `+expired+` AND s.sha256 = $2 AND s.blob = $3`,
				before.UnixMilli(), x.SHA256, x.Blob)
			if err != nil {
				return err
			}
			return tx.dropBlob(ctx, x.Blob)
		})
		if errors.Is(err, ErrConflict) { // it was labelled or sent again just now
			continue
		}
		if err == nil {
			err = s.deleteBlob(ctx, x.Blob)
		}
		if err != nil {
			return n, err
		}
		n++
	}
	return n, nil
}
