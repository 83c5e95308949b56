package store

import (
	"context"
	"math"
	"time"
)

// Count is how many samples have some name.
type Count struct {
	Name    string `json:"name"`
	Samples int    `json:"samples"`
}

// Period is what happened in one hour or day.
type Period struct {
	Start    time.Time `json:"start"`
	Analysed int       `json:"analysed" doc:"Samples that were analysed for the first time"`
	Unknown  int       `json:"unknown" doc:"Those of them whose verdict was then unknown"`
	// Queued is the depth of the queue at the period's end.
	Queued int `json:"queued"`
}

// Stats is what the dashboard shows.
type Stats struct {
	Queued      int      `json:"queued"`
	ToReview    int      `json:"to_review"`
	Quarantined int      `json:"quarantined"`
	Verdicts    []Count  `json:"verdicts" doc:"Every first verdict of the periods' samples, the commonest first"`
	Periods     []Period `json:"periods"`
}

const countQueued = `SELECT count(*) FROM samples WHERE state = 'queued'`

// Depth returns the number of queued samples.
func (s *Store) Depth(ctx context.Context) (int, error) {
	return one(ctx, s, "count", itself[int], countQueued)
}

// Stats sums up the last n periods, whose length is [Hour] or [Day].
func (s *Store) Stats(ctx context.Context, n int, length time.Duration) (stats Stats, err error) {
	span := length.Milliseconds()
	first := time.Now().UnixMilli()/span - int64(n-1)
	stats.Periods = make([]Period, n)
	for i := range stats.Periods {
		stats.Periods[i].Start = time.UnixMilli((first + int64(i)) * span).UTC()
	}
	err = s.snapshot(ctx, func(tx Tx) error {
		if err := tx.countActions(ctx, &stats); err != nil {
			return err
		}
		if err := tx.countVerdicts(ctx, &stats, span, first); err != nil {
			return err
		}
		return tx.countWaits(ctx, &stats, span, first)
	})
	return stats, err
}

func (tx Tx) countActions(ctx context.Context, stats *Stats) (err error) {
	stats.ToReview, err = one(ctx, tx, "count", itself[int], `SELECT count(*) FROM samples s WHERE `+toReview)
	if err != nil {
		return err
	}
	stats.Quarantined, err = one(ctx, tx, "count", itself[int], `SELECT count(*) FROM samples WHERE action = 'quarantine'`)
	return err
}

// countVerdicts fills in the verdicts, and what each period analysed.
func (tx Tx) countVerdicts(ctx context.Context, stats *Stats, span, first int64) (err error) {
	const within = ` FROM verdict_counts WHERE span = $1 AND period >= $2 AND period < $3 `
	end := first + int64(len(stats.Periods))
	countFields := func(c *Count) []any { return []any{&c.Name, &c.Samples} }
	stats.Verdicts, err = list(ctx, tx, countFields, `SELECT verdict, sum(samples)`+within+`GROUP BY verdict ORDER BY 2 DESC, 1`, span, first, end)
	if err != nil {
		return err
	}
	type total struct {
		period            int64
		analysed, unknown int
	}
	totalFields := func(t *total) []any { return []any{&t.period, &t.analysed, &t.unknown} }
	totals, err := list(ctx, tx, totalFields,
		`SELECT period, sum(samples), sum(CASE WHEN verdict = 'unknown' THEN samples ELSE 0 END)`+within+`GROUP BY period`, span, first, end)
	for _, t := range totals {
		stats.Periods[t.period-first].Analysed = t.analysed
		stats.Periods[t.period-first].Unknown = t.unknown
	}
	return err
}

// countWaits fills in the depth of the queue, now and at the end of each period.
func (tx Tx) countWaits(ctx context.Context, stats *Stats, span, first int64) error {
	type stay struct {
		joined, left int64 // periods
		samples      int
	}
	fields := func(s *stay) []any { return []any{&s.joined, &s.left, &s.samples} }
	hours := span / Hour.Milliseconds()
	stays, err := list(ctx, tx, fields, `SELECT joined_hour / $1, left_hour / $1, sum(samples) FROM waits WHERE left_hour >= $2 GROUP BY 1, 2`, hours, first*hours)
	if err != nil {
		return err
	}
	waiting, err := list(ctx, tx, fields, `SELECT CASE WHEN requeued > 0 THEN requeued ELSE received END / $1, 0, count(*)
		FROM samples WHERE state = 'queued' GROUP BY 1`, span)
	if err != nil {
		return err
	}
	for _, s := range waiting {
		s.left = math.MaxInt64
		stays = append(stays, s)
		stats.Queued += s.samples
	}
	end := first + int64(len(stats.Periods))
	for _, s := range stays {
		for period := max(s.joined, first); period < min(s.left, end); period++ {
			stats.Periods[period-first].Queued += s.samples
		}
	}
	return nil
}
