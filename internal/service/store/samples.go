package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/malkin-project/malkin/internal/policy"
	"github.com/malkin-project/malkin/result"
)

// The states of a sample.
const (
	Queued = "queued"
	Done   = "done"
	Failed = "failed"
)

// Sample is a file that the service has taken in. Once it is analysed, it has all the fields of a result.
type Sample struct {
	SHA256 string `json:"sha256"`
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	State  string `json:"state" enum:"queued,done,failed"`
	// Result is nil while the sample is queued.
	*result.Result
	// Action is given for a queued sample only if no score could change it.
	Action       result.Action    `json:"action,omitempty" enum:"pass,review,quarantine"`
	ActionReason string           `json:"action_reason,omitempty"`
	Members      []*result.Result `json:"members,omitempty" doc:"Up to 1,000 of the files inside, the most pressing first. A list of samples leaves them out."`
	MemberCount  int              `json:"member_count,omitempty" doc:"How many files are inside, at any depth"`
	Inside       string           `json:"inside,omitempty" doc:"For a file seen only as a member, the SHA-256 of the latest sample that holds it"`
	Source       string           `json:"source"`
	Received     time.Time        `json:"received"`
	Analysed     time.Time        `json:"analysed,omitzero"`
	Label        string           `json:"label,omitempty"`
	LabelledBy   string           `json:"labelled_by,omitempty"`
	ReleasedBy   string           `json:"released_by,omitempty"`
	Allowed      bool             `json:"allowed,omitempty"`

	// Outcome is what policy said when the sample was read.
	Outcome policy.Outcome `json:"-"`
	// Leaves counts the members that hold no others.
	Leaves int `json:"-"`
	// Blob is the key of its bytes or, for a member, of those of the sample that it is inside.
	Blob      string  `json:"-"`
	Model     string  `json:"-"`
	Crashes   int     `json:"-"`
	Certainty float64 `json:"-"`

	window  window
	leader  *result.Result
	held    *result.Family
	decided bool // whether there is any decision on its own hash
	final   bool
}

// Leader returns the result of the member that speaks for an archive, or else the file's own.
func (x *Sample) Leader() *result.Result {
	if x.leader != nil {
		return x.leader
	}
	return x.Result
}

// NeedsAnalysis reports whether a sample that is sent again must be queued for a model.
// A result that is not final may have come from other limits or passwords, or from a passing fault.
func (x *Sample) NeedsAnalysis(model string) bool {
	return x.State != Queued && (x.Model != model || !x.final)
}

const selectSamples = `SELECT s.sha256, s.name, s.size, s.state, s.source, s.received, s.analysed,
		s.blob, s.model, s.crashes, s.confidence,
		r.document, coalesce(r.member_count, 0), coalesce(r.final, 0) = 1,
		h.family, EXISTS (SELECT 1 FROM decisions d WHERE d.sha256 = s.sha256)
	FROM samples s
	LEFT JOIN results r ON r.sha256 = s.sha256 AND r.model = s.model
	LEFT JOIN holds h ON h.sha256 = s.sha256 `

const selectSample = selectSamples + `WHERE s.sha256 = $1`

// sampleFields reads a sample as it is stored: with a score, and no action.
func sampleFields(x *Sample) []any {
	return []any{
		&x.SHA256, &x.Name, &x.Size, &x.State, &x.Source, millis(&x.Received), millis(&x.Analysed),
		&x.Blob, &x.Model, &x.Crashes, &x.Certainty,
		document{&x.Result}, &x.MemberCount, &x.final,
		document{&x.held}, &x.decided,
	}
}

func (tx Tx) storedSample(ctx context.Context, sha256 string) (*Sample, error) {
	x, err := one(ctx, tx, "sample", sampleFields, selectSample, sha256)
	return &x, err
}

// samples returns the samples that the rest of a query picks, with their outcomes and without their members.
func (s *Store) samples(ctx context.Context, rest string, args ...any) (all []Sample, err error) {
	err = s.snapshot(ctx, func(tx Tx) error {
		all, err = list(ctx, tx, sampleFields, selectSamples+rest, args...)
		if err != nil {
			return err
		}
		for i := range all {
			if err := tx.presentBriefly(ctx, &all[i]); err != nil {
				return err
			}
		}
		return nil
	})
	return all, err
}

// Sample returns one sample.
func (s *Store) Sample(ctx context.Context, sha256 string) (*Sample, error) {
	return s.file(ctx, sha256, Tx.loadSample)
}

// SampleOrMember is [Store.Sample] for a file that may have been seen only inside an archive.
func (s *Store) SampleOrMember(ctx context.Context, sha256 string) (*Sample, error) {
	return s.file(ctx, sha256, Tx.findFile)
}

func (s *Store) file(ctx context.Context, sha256 string, find func(Tx, context.Context, string) (*Sample, *tree, error)) (x *Sample, err error) {
	err = s.snapshot(ctx, func(tx Tx) error {
		var t *tree
		x, t, err = find(tx, ctx, cleanHash(sha256))
		if err != nil {
			return err
		}
		return tx.present(ctx, t, x)
	})
	return x, err
}

func cleanHash(sha256 string) string { return strings.ToLower(clean(sha256)) }

// clean makes text fit for PostgreSQL, which takes neither NUL nor bytes that are not UTF-8.
func clean(text string) string { return strings.ReplaceAll(result.Escape(text), "\x00", `\x00`) }

const insertSample = `INSERT INTO samples (sha256, name, size, source, received, blob, state) VALUES ($1, $2, $3, $4, $5, $6, 'queued')
	ON CONFLICT (sha256) DO NOTHING`

// Admit records a sighting of a file whose bytes are stored under x.Blob. It reports whether the
// record now refers to that blob, and whether the file must be queued for the model.
func (tx Tx) Admit(ctx context.Context, x *Sample, model string) (kept, queue bool, err error) {
	if err := tx.lockHashes(ctx, x.SHA256); err != nil {
		return false, false, err
	}
	if err := tx.sight(ctx, x); err != nil {
		return false, false, err
	}
	err = tx.change(ctx, ErrConflict, insertSample, x.SHA256, clean(x.Name), x.Size, clean(x.Source), x.Received.UnixMilli(), x.Blob)
	if err == nil {
		if err := tx.keepBlob(ctx, x.Blob); err != nil {
			return false, false, err
		}
		return true, true, tx.reindex(ctx, x.SHA256)
	}
	if !errors.Is(err, ErrConflict) {
		return false, false, err
	}
	kept, err = tx.replaceBlob(ctx, x)
	if err != nil {
		return false, false, err
	}
	known, err := tx.storedSample(ctx, x.SHA256)
	if err != nil {
		return false, false, err
	}
	if !known.NeedsAnalysis(model) {
		return kept, false, nil
	}
	if err := tx.exec(ctx, `UPDATE samples SET state = 'queued', requeued = $2 WHERE sha256 = $1`, x.SHA256, time.Now().UnixMilli()); err != nil {
		return false, false, err
	}
	return kept, true, tx.reindex(ctx, x.SHA256)
}

// Suspect changes the count of the times that a worker died on a sample, and returns it.
func (s *Store) Suspect(ctx context.Context, sha256 string, change int) (crashes int, err error) {
	err = s.writer.QueryRowContext(ctx, `UPDATE samples SET crashes = crashes + $2 WHERE sha256 = $1 RETURNING crashes`, sha256, change).Scan(&crashes)
	return crashes, err
}
