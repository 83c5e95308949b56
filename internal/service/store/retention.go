package store

import (
	"context"
	"errors"
	"time"
)

// Expire forgets the bytes of some samples received before a time, and deletes them. Their
// results stay. So do the bytes of samples that are queued, quarantined or labelled.
func (s *Store) Expire(ctx context.Context, before time.Time) (n int, err error) {
	const expired = `s.blob <> '' AND s.state <> 'queued' AND s.action <> 'quarantine' AND s.label IN ('', 'unknown') AND s.received < $1
		AND NOT EXISTS (SELECT 1 FROM removed WHERE removed.sha256 = s.sha256)`
	old, err := list(ctx, s, func(x *[2]string) []any { return []any{&x[0], &x[1]} }, `SELECT s.sha256, s.blob FROM samples s WHERE `+expired+` LIMIT 1000`, before.UnixMilli())
	for i := 0; i < len(old) && err == nil; i++ {
		err = s.Tx(ctx, func(tx Tx) error {
			return tx.change(ctx, ErrConflict, `UPDATE samples AS s SET blob = '' WHERE `+expired+` AND s.sha256 = $2 AND s.blob = $3`, before.UnixMilli(), old[i][0], old[i][1])
		})
		if errors.Is(err, ErrConflict) { // it was labelled or sent again just now
			err = nil
		} else if err == nil {
			n, err = n+1, s.DeleteBlob(ctx, old[i][1])
		}
	}
	return n, err
}
