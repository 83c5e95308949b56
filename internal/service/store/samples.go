package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/malkin-project/malkin/result"
)

// The states of a sample.
const (
	Queued = "queued"
	Done   = "done"
	Failed = "failed"
)

// Analysis is one model's results for a file and, if it is an archive, for its members.
type Analysis struct {
	*result.Result
	Members []*result.Result `json:"members,omitempty"`
	// Lead is the path of the member that speaks for an archive, or else of the file.
	Lead string `json:"lead,omitempty"`
}

// Leader returns the result that Lead names.
func (a Analysis) Leader() *result.Result {
	for _, member := range a.Members {
		if member.Path == a.Lead {
			return member
		}
	}
	return a.Result
}

// Sample is a file that the service has taken in. Once it is analysed, it has all the fields of a result.
type Sample struct {
	SHA256 string `json:"sha256"`
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	State  string `json:"state" enum:"queued,done,failed"`
	Analysis
	Source     string    `json:"source"`
	Received   time.Time `json:"received"`
	Analysed   time.Time `json:"analysed,omitzero"`
	Label      string    `json:"label,omitempty"`
	LabelledBy string    `json:"labelled_by,omitempty"`
	ReleasedBy string    `json:"released_by,omitempty"`
	Allowed    bool      `json:"allowed,omitempty"`

	Blob      string  `json:"-"`
	Model     string  `json:"-"`
	Crashes   int     `json:"-"`
	Certainty float64 `json:"-"`
}

// Cleared reports whether a person has passed the sample.
func (s *Sample) Cleared() bool { return s.Allowed || s.ReleasedBy != "" }

const (
	joinedSamples = ` FROM samples s LEFT JOIN allowed a ON a.sha256 = s.sha256 `
	uncleared     = `a.sha256 IS NULL AND s.released_by = ''`
	toReview      = `s.action = 'review' AND s.label = '' AND ` + uncleared
	selectSamples = `SELECT s.sha256, s.name, s.size, s.state, s.source, s.received, s.analysed, s.label, s.labelled_by, s.released_by,
		a.sha256 IS NOT NULL, s.blob, s.model, s.crashes, s.confidence, r.document` + joinedSamples + `LEFT JOIN results r ON r.sha256 = s.sha256 AND r.model = s.model `
)

func (s *Store) samples(ctx context.Context, rest string, args ...any) ([]Sample, error) {
	all, err := list(ctx, s, func(x *Sample) []any {
		return []any{
			&x.SHA256, &x.Name, &x.Size, &x.State, &x.Source, millis(&x.Received), millis(&x.Analysed), &x.Label, &x.LabelledBy, &x.ReleasedBy,
			&x.Allowed, &x.Blob, &x.Model, &x.Crashes, &x.Certainty, document{&x.Analysis},
		}
	}, selectSamples+rest, args...)
	for _, x := range all {
		// A result is kept as the model gave it; what people decided is laid over it.
		if x.Result != nil && x.Allowed {
			x.Allow()
		} else if x.Result != nil && x.ReleasedBy != "" {
			x.Action, x.ActionReason = result.Pass, "released from quarantine by "+x.ReleasedBy
		}
	}
	return all, err
}

// Sample returns one sample.
func (s *Store) Sample(ctx context.Context, sha256 string) (*Sample, error) {
	all, err := s.samples(ctx, `WHERE s.sha256 = $1`, strings.ToLower(clean(sha256)))
	if err != nil {
		return nil, err
	} else if len(all) == 0 {
		return nil, fmt.Errorf("%w: there is no such sample", ErrNotFound)
	}
	return &all[0], nil
}

// clean makes text fit for PostgreSQL, which takes neither NUL nor bytes that are not UTF-8.
func clean(text string) string { return strings.ReplaceAll(result.Escape(text), "\x00", `\x00`) }

// Admit records a file whose bytes are stored under x.Blob. It reports whether the
// record now refers to that blob, and whether the file must be queued for the model.
func (tx Tx) Admit(ctx context.Context, x *Sample, model string) (kept, queue bool, err error) {
	err = tx.change(ctx, ErrConflict, `INSERT INTO samples (sha256, name, size, source, received, blob, state) VALUES ($1, $2, $3, $4, $5, $6, 'queued')
		ON CONFLICT (sha256) DO NOTHING`, x.SHA256, clean(x.Name), x.Size, clean(x.Source), x.Received.UnixMilli(), x.Blob)
	if !errors.Is(err, ErrConflict) {
		return true, true, err
	}
	var blob, state, current string
	// An update, so that the row is locked. Bytes that come back start their retention afresh, and replace those of a failed sample.
	err = tx.QueryRowContext(ctx, `UPDATE samples SET received = CASE WHEN blob = '' THEN $3 ELSE received END,
		blob = CASE WHEN blob = '' OR state = 'failed' THEN $2 ELSE blob END
		WHERE sha256 = $1 RETURNING blob, state, model`, x.SHA256, x.Blob, x.Received.UnixMilli()).Scan(&blob, &state, &current)
	if err != nil || state == Queued || state == Done && current == model {
		return blob == x.Blob, false, err
	}
	if state == Failed { // which is no analysis, and must not stand in for one. Its count of crashes stays.
		if err := tx.exec(ctx, `DELETE FROM results WHERE sha256 = $1 AND model = $2`, x.SHA256, current); err != nil {
			return false, false, err
		}
	}
	return blob == x.Blob, true, tx.exec(ctx, `UPDATE samples SET state = 'queued' WHERE sha256 = $1`, x.SHA256)
}

// Earlier returns what a model made of a sample before, if it has seen it.
func (s *Store) Earlier(ctx context.Context, sha256, model string) (Analysis, error) {
	return one(ctx, s, "result", func(a *Analysis) []any { return []any{document{a}} }, `SELECT document FROM results WHERE sha256 = $1 AND model = $2`, sha256, model)
}

// Finish records an analysis as the sample's current one. It fails with ErrConflict if another worker got there first.
func (tx Tx) Finish(ctx context.Context, sha256, model, state string, a Analysis, position []float32) error {
	verdict, confidence := string(a.Status), 0.0
	if f := a.Leader().Family; f != nil {
		// The further a sample lies past its limit, the less its confidence means.
		verdict, confidence = f.Verdict, f.Confidence/max(1, f.Distance)
	}
	if a.Status != result.OK {
		confidence = 0
	}
	err := tx.change(ctx, ErrConflict, `UPDATE samples SET state = $2, model = $3, analysed = $4, verdict = $5, confidence = $6, action = $7
		WHERE sha256 = $1 AND state = 'queued'`, sha256, state, model, time.Now().UnixMilli(), verdict, confidence, string(a.Action))
	if err != nil {
		return err
	}
	packed, _ := binary.Append(nil, binary.LittleEndian, position) // floats always encode
	return tx.exec(ctx, `INSERT INTO results (sha256, model, document, position) VALUES ($1, $2, $3, $4) ON CONFLICT (sha256, model) DO NOTHING`,
		sha256, model, encode(a), packed)
}

// Suspect changes the count of the times that a worker died on a sample, and returns it.
func (s *Store) Suspect(ctx context.Context, sha256 string, change int) (crashes int, err error) {
	err = s.writer.QueryRowContext(ctx, `UPDATE samples SET crashes = crashes + $2 WHERE sha256 = $1 RETURNING crashes`, sha256, change).Scan(&crashes)
	return crashes, err
}
