package store

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Query picks samples. Its zero value lists them all, newest first.
type Query struct {
	Text     string `query:"q" doc:"The start of a SHA-256, or a part of a name"`
	State    string `query:"state" enum:"queued,done,failed"`
	Action   string `query:"action" enum:"pass,review,quarantine"`
	Verdict  string `query:"verdict"`
	Label    string `query:"label"`
	Labelled bool   `query:"labelled" doc:"Only samples that have a label"`
	Review   bool   `query:"review" doc:"The review queue: unlabelled samples that wait for an analyst, least certain first"`
	Cursor   string `query:"cursor" doc:"The next of the page before"`
	Limit    int    `query:"limit" minimum:"1" maximum:"500" default:"50"`
}

// Page is some of the samples that a query picks.
type Page struct {
	Samples []Sample `json:"samples"`
	Next    string   `json:"next,omitempty" doc:"The cursor of the following page, if there is one"`
}

const toReview = `s.action = 'review' AND s.label = ''`

// Search returns a page of samples. The cursor holds a position, so samples that arrive meanwhile shift nothing.
func (s *Store) Search(ctx context.Context, q Query) (page Page, err error) {
	conditions, args := []string{"1 = 1"}, []any{}
	where := func(condition string, values ...any) {
		for _, v := range values {
			args = append(args, v)
			condition = strings.Replace(condition, "?", fmt.Sprint("$", len(args)), 1)
		}
		conditions = append(conditions, condition)
	}
	for _, filter := range [][2]string{{"s.state", q.State}, {"lower(s.verdict)", q.Verdict}, {"lower(s.label)", q.Label}} {
		if filter[1] != "" {
			where(filter[0]+" = lower(?)", clean(filter[1]))
		}
	}
	if q.Action != "" {
		where(`s.action = ?`, clean(q.Action))
	}
	if text := strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`).Replace(clean(strings.TrimSpace(q.Text))); text != "" {
		where(`(s.sha256 LIKE lower(?) ESCAPE '\' OR lower(s.name) LIKE lower(?) ESCAPE '\')`, text+"%", "%"+text+"%")
	}
	if q.Labelled {
		where(`s.label <> ''`)
	}
	after, order := `(s.received, s.sha256) < (?, ?)`, `s.received DESC, s.sha256 DESC`
	if q.Review {
		after, order = `(s.confidence, s.sha256) > (?, ?)`, `s.confidence, s.sha256`
		where(toReview)
	}
	if text, sha256, _ := strings.Cut(q.Cursor, "_"); q.Cursor != "" {
		position, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return page, fmt.Errorf("%w: the cursor is not one that a search gave", ErrInvalid)
		} else if q.Review {
			where(after, position, clean(sha256))
		} else {
			where(after, int64(position), clean(sha256))
		}
	}
	limit := cmp.Or(q.Limit, 50)
	page.Samples, err = s.samples(ctx, fmt.Sprintf("WHERE %s ORDER BY %s LIMIT %d", strings.Join(conditions, " AND "), order, limit+1), args...)
	if len(page.Samples) > limit {
		page.Samples = page.Samples[:limit]
		last := page.Samples[limit-1]
		if page.Next = fmt.Sprint(last.Received.UnixMilli(), "_", last.SHA256); q.Review {
			page.Next = fmt.Sprint(last.Certainty, "_", last.SHA256)
		}
	}
	return page, err
}

// Neighbour is a known sample that resembles another.
type Neighbour struct {
	SHA256   string  `json:"sha256"`
	Name     string  `json:"name"`
	Verdict  string  `json:"verdict"`
	Label    string  `json:"label,omitempty"`
	Distance float64 `json:"distance"`

	position []byte
}

// Similar returns the labelled or named samples that the sample's model places nearest to it, among the latest 5,000.
func (s *Store) Similar(ctx context.Context, x *Sample) ([]Neighbour, error) {
	own, err := list(ctx, s, itself[[]byte], `SELECT position FROM results WHERE sha256 = $1 AND model = $2`, x.SHA256, x.Model)
	if err != nil || len(own) == 0 || len(own[0]) == 0 {
		return []Neighbour{}, err
	}
	known, err := list(ctx, s, func(n *Neighbour) []any { return []any{&n.SHA256, &n.Name, &n.Verdict, &n.Label, &n.position} },
		`SELECT s.sha256, s.name, s.verdict, s.label, r.position FROM samples s JOIN results r ON r.sha256 = s.sha256 AND r.model = $2
		WHERE s.sha256 <> $1 AND length(r.position) = $3 AND (s.label NOT IN ('', 'unknown') OR s.verdict <> 'unknown') ORDER BY s.received DESC LIMIT 5000`,
		x.SHA256, x.Model, len(own[0]))
	here := unpackPosition(own[0])
	for i := range known {
		known[i].Distance = distance(here, unpackPosition(known[i].position))
	}
	slices.SortStableFunc(known, func(a, b Neighbour) int { return cmp.Compare(a.Distance, b.Distance) })
	return known[:min(len(known), 5)], err
}

func distance(a, b []float32) float64 {
	var sum float64
	for i := range a {
		difference := float64(a[i] - b[i])
		sum += difference * difference
	}
	return math.Sqrt(sum)
}

// Count is how many samples have some name.
type Count struct {
	Name    string `json:"name"`
	Samples int    `json:"samples"`
}

// Period is what happened in one hour or day.
type Period struct {
	Start    time.Time `json:"start"`
	Analysed int       `json:"analysed"`
	Unknown  int       `json:"unknown"`
	// Queued is the depth of the queue at the period's end.
	Queued int `json:"queued"`
}

// Stats is what the dashboard shows.
type Stats struct {
	Queued      int      `json:"queued"`
	ToReview    int      `json:"to_review"`
	Quarantined int      `json:"quarantined"`
	Verdicts    []Count  `json:"verdicts"`
	Periods     []Period `json:"periods"`
}

// Depth returns the number of queued samples.
func (s *Store) Depth(ctx context.Context) (int, error) { return s.count(ctx, `s.state = 'queued'`) }

func (s *Store) count(ctx context.Context, condition string) (int, error) {
	return one(ctx, s, "count", itself[int], `SELECT count(*) FROM samples s WHERE `+condition)
}

// Stats sums up the last n periods of some length.
func (s *Store) Stats(ctx context.Context, n int, length time.Duration) (stats Stats, err error) {
	for to, condition := range map[*int]string{&stats.Queued: `s.state = 'queued'`, &stats.ToReview: toReview, &stats.Quarantined: `s.action = 'quarantine'`} {
		if *to, err = s.count(ctx, condition); err != nil {
			return stats, err
		}
	}
	start := time.Now().Truncate(length).Add(-time.Duration(n-1) * length).UTC()
	stats.Verdicts, err = list(ctx, s, func(c *Count) []any { return []any{&c.Name, &c.Samples} },
		`SELECT verdict, count(*) FROM samples WHERE analysed >= $1 GROUP BY verdict ORDER BY 2 DESC, 1 LIMIT 20`, start.UnixMilli())
	if err != nil {
		return stats, err
	}
	type flow struct {
		in, out, samples int
		state, verdict   string
	}
	flows, err := list(ctx, s, func(f *flow) []any { return []any{&f.in, &f.out, &f.state, &f.verdict, &f.samples} },
		`SELECT (received + $2 - $1) / $2 - 1, (analysed + $2 - $1) / $2 - 1, state, verdict, count(*) FROM samples
		WHERE analysed >= $1 OR state = 'queued' GROUP BY 1, 2, 3, 4`, start.UnixMilli(), length.Milliseconds())
	for i := range n {
		p := Period{Start: start.Add(time.Duration(i) * length)}
		for _, f := range flows {
			if f.in <= i && (f.state == Queued || f.out > i) {
				p.Queued += f.samples
			} else if f.out == i && f.state != Queued {
				if p.Analysed += f.samples; f.verdict == "unknown" {
					p.Unknown += f.samples
				}
			}
		}
		stats.Periods = append(stats.Periods, p)
	}
	return stats, err
}
