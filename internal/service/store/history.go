package store

import (
	"context"
	"math/rand/v2"
	"time"
)

// The lengths of the periods by which history is counted.
const (
	Hour = time.Hour
	Day  = 24 * time.Hour
)

// countSlots is how many rows share a count on PostgreSQL, where all who add to one row must commit in turn.
const countSlots = 8

// A wait is a sample's stay in the queue.
type wait struct {
	// since is 0 for a sample that is scored again without having waited.
	since int64
	// first is set if the sample has never been analysed.
	first bool
}

func (tx Tx) currentWait(ctx context.Context, sha256 string) (wait, error) {
	fields := func(w *wait) []any { return []any{&w.since, &w.first} }
	return one(ctx, tx, "sample", fields, `SELECT CASE WHEN analysed = 0 THEN received ELSE requeued END, analysed = 0 FROM samples WHERE sha256 = $1`, sha256)
}

// addToHistory counts a wait that has just ended and, after a sample's first, its verdict.
// Every transaction takes these rows last and in one order, which rules out deadlock.
func (tx Tx) addToHistory(ctx context.Context, sha256 string, w wait, now int64) error {
	hour := now / Hour.Milliseconds()
	if w.first {
		slot := 0
		if tx.postgres {
			slot = rand.IntN(countSlots)
		}
		err := tx.exec(ctx, `INSERT INTO verdict_counts (span, period, verdict, slot, samples) VALUES
			($3, $4, (SELECT verdict FROM samples WHERE sha256 = $1), $2, 1),
			($5, $6, (SELECT verdict FROM samples WHERE sha256 = $1), $2, 1)
			ON CONFLICT (span, period, verdict, slot) DO UPDATE SET samples = verdict_counts.samples + 1`,
			sha256, slot, Day.Milliseconds(), now/Day.Milliseconds(), Hour.Milliseconds(), hour)
		if err != nil {
			return err
		}
	}
	joined := w.since / Hour.Milliseconds()
	if w.since == 0 || joined >= hour {
		return nil
	}
	return tx.exec(ctx, `INSERT INTO waits (left_hour, joined_hour, samples) VALUES ($1, $2, 1)
		ON CONFLICT (left_hour, joined_hour) DO UPDATE SET samples = waits.samples + 1`, hour, joined)
}
