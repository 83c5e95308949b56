package store

import (
	"context"
	"errors"
	"time"
)

// A claim keeps a sample that one analyst has open from being handed to another. It forbids nothing.

// claimLength is how long a claim outlasts the opening of its sample.
const claimLength = 10 * time.Minute

// A Reviewer is an analyst in one session. People who share a token have different sessions.
type Reviewer struct {
	Name    string
	Session string
}

// dropClaims ends a reviewer's claim, and all that have run out.
func (tx Tx) dropClaims(ctx context.Context, r Reviewer) error {
	return tx.exec(ctx, `DELETE FROM claims WHERE session = $1 OR expires < $2`, hashed(r.Session), time.Now().UnixMilli())
}

// claim fails with ErrConflict if another has the sample.
func (tx Tx) claim(ctx context.Context, r Reviewer, sha256 string) error {
	return tx.change(ctx, ErrConflict, `INSERT INTO claims (sha256, session, actor, expires) VALUES ($1, $2, $3, $4) ON CONFLICT (sha256) DO NOTHING`,
		sha256, hashed(r.Session), r.Name, time.Now().Add(claimLength).UnixMilli())
}

// Claim moves a reviewer's claim to a sample. If someone else has that one, it returns their name.
func (s *Store) Claim(ctx context.Context, r Reviewer, sha256 string) (other string, err error) {
	err = s.Tx(ctx, func(tx Tx) error {
		if err := tx.dropClaims(ctx, r); err != nil {
			return err
		}
		if err := tx.claim(ctx, r, sha256); !errors.Is(err, ErrConflict) {
			return err
		}
		holders, err := list(ctx, tx, itself[string], `SELECT actor FROM claims WHERE sha256 = $1`, sha256)
		if len(holders) > 0 {
			other = holders[0]
		}
		return err
	})
	return other, err
}

// ClaimNext moves a reviewer's claim to the first sample of the review queue that no one else has, or fails with ErrNotFound.
func (s *Store) ClaimNext(ctx context.Context, r Reviewer) (sha256 string, err error) {
	err = s.Tx(ctx, func(tx Tx) error {
		if err := tx.dropClaims(ctx, r); err != nil {
			return err
		}
		for {
			sha256, err = one(ctx, tx, "sample to review", itself[string], `SELECT s.sha256 FROM samples s WHERE `+toReview+`
				AND NOT EXISTS (SELECT 1 FROM claims c WHERE c.sha256 = s.sha256) ORDER BY s.confidence, s.sha256 LIMIT 1`)
			if err != nil {
				return err
			}
			if err := tx.claim(ctx, r, sha256); !errors.Is(err, ErrConflict) { // or else another was quicker
				return err
			}
		}
	})
	return sha256, err
}
