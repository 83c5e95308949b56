package store

import (
	"context"
	"fmt"

	"github.com/malkin-project/malkin/internal/policy"
	"github.com/malkin-project/malkin/result"
)

// A schema1Document is a result as schema 1 stored it: with its action, and
// with up to 1,000 members, the most pressing first and without their depths.
type schema1Document struct {
	result.Result
	Members []*result.Result `json:"members"`
}

const schema1MaxMembers = 1000

// upgradeSchema1 turns the documents of schema 1 into scores. If it is stopped, the next start goes on from there.
func (s *Store) upgradeSchema1(ctx context.Context) error {
	for {
		batch, err := list(ctx, s, itself[string], `SELECT sha256 FROM schema1_samples LIMIT 500`)
		if err != nil || len(batch) == 0 {
			return err
		}
		err = s.Tx(ctx, func(tx Tx) error {
			for _, sha256 := range batch {
				if err := tx.upgradeSample(ctx, sha256); err != nil {
					return fmt.Errorf("sample %s: %w", sha256, err)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
}

// upgradeSample takes no locks: no process works before the schema is up to date.
func (tx Tx) upgradeSample(ctx context.Context, sha256 string) error {
	type row struct {
		model    string
		document schema1Document
		position []byte
	}
	fields := func(r *row) []any { return []any{&r.model, document{&r.document}, &r.position} }
	rows, err := list(ctx, tx, fields, `SELECT model, document, position FROM results WHERE sha256 = $1`, sha256)
	if err != nil {
		return err
	}
	var affected []string
	for _, r := range rows {
		a := r.document.scores()
		a.Result.SHA256 = sha256
		a.Position = unpackPosition(r.position)
		a.Fingerprints = a.fingerprintsInFacts()
		// None is final: schema 1 dropped some members, and let a file's name change its verdict.
		if err := tx.putAnalysis(ctx, r.model, a, false); err != nil {
			return err
		}
		held, err := tx.hold(ctx, a)
		if err != nil {
			return err
		}
		affected = append(affected, held...)
	}
	x, err := tx.storedSample(ctx, sha256)
	if err != nil {
		return err
	}
	if err := tx.indexName(ctx, sha256, x.Name); err != nil {
		return err
	}
	if err := tx.reindex(ctx, append(affected, sha256)...); err != nil {
		return err
	}
	return tx.exec(ctx, `DELETE FROM schema1_samples WHERE sha256 = $1`, sha256)
}

func (d schema1Document) scores() Analysis {
	a := Analysis{Result: &d.Result}
	if d.Lead == "" { // or else the action is a member's
		recoverBound(a.Result)
	}
	for _, member := range d.Members {
		recoverBound(member)
		a.Members = append(a.Members, policy.File{Result: member, Depth: 1})
	}
	// The members that were cut off were no more pressing than the last that was kept.
	if len(d.Members) == schema1MaxMembers && d.Members[schema1MaxMembers-1].Action != result.Pass && d.Status == result.OK {
		a.Result.Status = result.Partial
		a.Result.Error = "only 1,000 of its members were kept; send it again"
	}
	return a
}

// recoverBound reads a score's bound from the reason for its action, which is all that schema 1 kept of it.
// A member that was allowed when it was scored has no such reason, and is named without a bound.
func recoverBound(r *result.Result) {
	if !r.Named() {
		return
	}
	var bound result.Bound
	if r.Action == result.Quarantine {
		var percent float64
		// Without the figures it is in quarantine all the same.
		_, _ = fmt.Sscanf(r.ActionReason, "at this confidence, at most %f%% of clean files are named (measured on %d)", &percent, &bound.CleanFiles)
		bound.Met = true
		bound.Threshold = r.Family.Confidence // the true one was no higher
		bound.FalsePositiveRate = percent / 100
		r.Family.Bound = &bound
	} else if _, err := fmt.Sscanf(r.ActionReason, "the confidence is below the quarantine threshold of %f", &bound.Threshold); err == nil {
		r.Family.Bound = &bound
	}
}
