package store

import "context"

// ToRescore returns samples whose scores are out of date: those that owe a verdict to
// lessons of which some have been withdrawn since, and then those of the latest unknown ones.
func (s *Store) ToRescore(ctx context.Context, now Learning, latest int) ([]string, error) {
	const kept = ` AND s.blob <> '' AND s.state = 'done'`
	taught, err := list(ctx, s, itself[string], `SELECT s.sha256 FROM profiles p JOIN samples s ON s.sha256 = p.sha256
		WHERE p.by_lessons = 1 AND p.revision < $1`+kept+` LIMIT $2`, now.Withdrawn, latest)
	if err != nil {
		return nil, err
	}
	unknown, err := list(ctx, s, itself[string], `SELECT s.sha256
		FROM (SELECT s.sha256, s.received, s.blob, s.state FROM samples s WHERE `+waitingUnknown+` ORDER BY s.received DESC, s.sha256 DESC LIMIT $2) s
		LEFT JOIN profiles p ON p.sha256 = s.sha256 WHERE coalesce(p.revision, -1) < $1`+kept+` ORDER BY s.received DESC`, now.Revision, latest)
	return append(taught, unknown...), err
}

// ClaimRescoring marks a sample as scored under a revision, or fails with ErrConflict if it is already.
// So no two processes score it, and a sample that kills one is not tried again.
func (s *Store) ClaimRescoring(ctx context.Context, sha256 string, revision int64) error {
	return s.Tx(ctx, func(tx Tx) error {
		return tx.change(ctx, ErrConflict, `INSERT INTO profiles (sha256, revision) VALUES ($1, $2)
			ON CONFLICT (sha256) DO UPDATE SET revision = $2 WHERE profiles.revision < $2`, sha256, revision)
	})
}

// AbandonRescoring gives a claim up.
func (s *Store) AbandonRescoring(ctx context.Context, sha256 string, revision int64) error {
	return s.write(ctx, `UPDATE profiles SET revision = -1 WHERE sha256 = $1 AND revision = $2`, sha256, revision)
}

// Rescore is [Tx.Finish] for a sample that is done already. No one sees it queued, and its time of analysis stays.
// It fails with ErrConflict if the sample has been queued, or claimed for another revision.
func (tx Tx) Rescore(ctx context.Context, model string, a Analysis) error {
	sha256 := a.Result.SHA256
	if err := tx.lockHashes(ctx, a.hashes()...); err != nil {
		return err
	}
	err := tx.change(ctx, ErrConflict, `UPDATE samples SET state = 'queued', requeued = 0 WHERE sha256 = $1 AND state = 'done'
		AND EXISTS (SELECT 1 FROM profiles WHERE sha256 = $1 AND revision = $2)`, sha256, a.Profile.Revision)
	if err != nil {
		return err
	}
	analysed, err := one(ctx, tx, "sample", itself[int64], `SELECT analysed FROM samples WHERE sha256 = $1`, sha256)
	if err != nil {
		return err
	}
	if err := tx.Finish(ctx, model, a); err != nil {
		return err
	}
	return tx.exec(ctx, `UPDATE samples SET analysed = $2 WHERE sha256 = $1`, sha256, analysed)
}
