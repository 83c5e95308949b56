package store

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Query picks samples. Its zero value lists them all, newest first.
type Query struct {
	Text     string `query:"q" doc:"The start of a SHA-256, SHA-1 or MD5, or a part of a name, family or label, of a sample or of a member"`
	State    string `query:"state" enum:"queued,done,failed"`
	Action   string `query:"action" enum:"pass,review,quarantine"`
	Verdict  string `query:"verdict"`
	Label    string `query:"label"`
	Labelled bool   `query:"labelled" doc:"Only samples that have a label"`
	Review   bool   `query:"review" doc:"The review queue: unlabelled samples that wait for an analyst, least certain first"`
	Cursor   string `query:"cursor" doc:"The next or the previous of another page"`
	Limit    int    `query:"limit" minimum:"1" maximum:"500" default:"50"`
}

// Page is some of the samples that a query picks.
type Page struct {
	Samples     []Sample `json:"samples"`
	Total       int      `json:"total" doc:"How many samples the query picks, counted up to 10,000"`
	TotalCapped bool     `json:"total_capped,omitempty" doc:"There are more than total"`
	Next        string   `json:"next,omitempty" doc:"The cursor of the following page, if there is one"`
	Previous    string   `json:"previous,omitempty" doc:"The cursor of the page before, if there is one"`
}

const toReview = `s.action = 'review' AND s.label = ''`

// maxTotal is where counting stops, so that a search takes no longer as the store grows.
const maxTotal = 10_000

// backward starts the cursor of a page that ends before a position.
const backward = "before_"

// A filter is conditions on the sample s, with their parameters.
type filter struct {
	conditions []string
	args       []any
}

// add takes a condition with a ? for each value.
func (f *filter) add(condition string, values ...any) {
	for _, v := range values {
		f.args = append(f.args, v)
		condition = strings.Replace(condition, "?", fmt.Sprint("$", len(f.args)), 1)
	}
	f.conditions = append(f.conditions, condition)
}

func (f *filter) where() string {
	return " WHERE " + cmp.Or(strings.Join(f.conditions, " AND "), "1 = 1")
}

// addFields adds all that a query asks for but its text and its cursor.
func (f *filter) addFields(q Query) {
	switch q.State {
	case "":
	case Queued, Failed: // spelt out, or else their partial indexes go unused
		f.add(`s.state = '` + q.State + `'`)
	default:
		f.add(`s.state = lower(?)`, clean(q.State))
	}
	if q.Action != "" {
		f.add(`s.action = ?`, clean(q.Action))
	}
	if q.Verdict != "" {
		f.add(`lower(s.verdict) = lower(?)`, clean(q.Verdict))
	}
	if q.Label != "" {
		f.add(`lower(s.label) = lower(?)`, clean(q.Label))
	}
	if q.Labelled || q.Label != "" {
		f.add(`s.label <> ''`)
	}
	if q.Review {
		f.add(toReview)
	}
}

// addCursor leaves out the samples up to the query's cursor, and returns the order that leads away from it.
func (f *filter) addCursor(q Query) (order string, err error) {
	cursor, back := strings.CutPrefix(q.Cursor, backward)
	column, descending := "s.received", !back
	if q.Review {
		column, descending = "s.confidence", back
	}
	comparison, order := ">", column+", s.sha256"
	if descending {
		comparison, order = "<", column+" DESC, s.sha256 DESC"
	}
	if q.Cursor == "" {
		return order, nil
	}
	text, sha256, _ := strings.Cut(cursor, "_")
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return "", fmt.Errorf("%w: the cursor is not one that a search gave", ErrInvalid)
	}
	var position any = int64(number)
	if q.Review {
		position = number
	}
	f.add(fmt.Sprintf("(%s, s.sha256) %s (?, ?)", column, comparison), position, clean(sha256))
	return order, nil
}

func (q Query) cursorAt(x *Sample) string {
	if q.Review {
		return fmt.Sprint(x.Certainty, "_", x.SHA256)
	}
	return fmt.Sprint(x.Received.UnixMilli(), "_", x.SHA256)
}

// pick returns the filter for a query's samples, and counts them up to one more than maxTotal.
func (s *Store) pick(ctx context.Context, q Query) (f filter, total int, err error) {
	count := func(rows string) (int, error) {
		return one(ctx, s, "count", itself[int], fmt.Sprintf(`SELECT count(*) FROM (%s LIMIT %d) picked`, rows, maxTotal+1), f.args...)
	}
	text := strings.TrimSpace(q.Text)
	if text == "" {
		f.addFields(q)
		total, err = count(`SELECT 1 FROM samples s` + f.where())
		return f, total, err
	}
	if len(text) > maxSearchText {
		return f, 0, fmt.Errorf("%w: the text to search for is longer than %d bytes", ErrInvalid, maxSearchText)
	}
	var search textSearch
	search, f.args = s.searchText(text)
	f.addFields(q)
	// SQLite takes the tables of a CROSS JOIN in their order.
	f.add(`s.sha256 = found.sha256`)
	total, err = count(`SELECT DISTINCT s.sha256 FROM (` + search.all + `) found CROSS JOIN samples s` + f.where())
	last := &f.conditions[len(f.conditions)-1]
	*last = `s.sha256 IN (` + search.all + `)`
	if total > maxTotal {
		*last = `(` + search.test + `)`
	}
	return f, total, err
}

// maxSearchText is the length of the longest name that a sample keeps.
const maxSearchText = 1024

// Search returns a page of samples. A cursor holds a position, so samples that arrive meanwhile shift nothing.
func (s *Store) Search(ctx context.Context, q Query) (page Page, err error) {
	f, total, err := s.pick(ctx, q)
	if err != nil {
		return page, err
	}
	page.Total = min(total, maxTotal)
	page.TotalCapped = total > maxTotal
	order, err := f.addCursor(q)
	if err != nil {
		return page, err
	}
	limit := cmp.Or(q.Limit, 50)
	page.Samples, err = s.samples(ctx, fmt.Sprintf("%s ORDER BY %s LIMIT %d", f.where(), order, limit+1), f.args...)
	if err != nil || len(page.Samples) == 0 {
		return page, err
	}
	hasNext, hasPrevious := len(page.Samples) > limit, q.Cursor != ""
	page.Samples = page.Samples[:min(len(page.Samples), limit)]
	if strings.HasPrefix(q.Cursor, backward) {
		slices.Reverse(page.Samples)
		hasNext, hasPrevious = hasPrevious, hasNext
	}
	if hasNext {
		page.Next = q.cursorAt(&page.Samples[len(page.Samples)-1])
	}
	if hasPrevious {
		page.Previous = backward + q.cursorAt(&page.Samples[0])
	}
	return page, nil
}

// Neighbour is a known sample that resembles another.
type Neighbour struct {
	SHA256   string  `json:"sha256"`
	Name     string  `json:"name"`
	Verdict  string  `json:"verdict"`
	Label    string  `json:"label,omitempty"`
	Distance float64 `json:"distance"`
	// Training is set for a sample of the training data, which the service does not have.
	Training bool `json:"training,omitempty"`

	position []byte
}

// SimilarByPosition returns the samples that the sample's model places nearest to it, among the latest 5,000.
func (s *Store) SimilarByPosition(ctx context.Context, x *Sample) ([]Neighbour, error) {
	own, err := list(ctx, s, itself[[]byte], `SELECT position FROM results WHERE sha256 = $1 AND model = $2`, x.SHA256, x.Model)
	if err != nil || len(own) == 0 || len(own[0]) == 0 {
		return []Neighbour{}, err
	}
	known, err := list(ctx, s, func(n *Neighbour) []any { return []any{&n.SHA256, &n.Name, &n.Verdict, &n.Label, &n.position} },
		`SELECT s.sha256, s.name, s.verdict, s.label, r.position FROM samples s JOIN results r ON r.sha256 = s.sha256 AND r.model = $2
		WHERE s.sha256 <> $1 AND length(r.position) = $3 ORDER BY s.received DESC LIMIT 5000`,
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
