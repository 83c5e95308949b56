package store

import (
	"context"
	"fmt"
	"regexp"
	"time"
	"unicode/utf8"

	"github.com/malkin-project/malkin/internal/policy"
	"github.com/malkin-project/malkin/result"
)

// A decision is a row of the table decisions.
type decision struct {
	sha256 string
	kind   policy.Kind
	detail string
	actor  string
}

const selectDecisions = `SELECT sha256, kind, detail, actor FROM decisions `

func decisionFields(d *decision) []any { return []any{&d.sha256, &d.kind, &d.detail, &d.actor} }

// latestStanding picks, from one hash's decisions in the order of their making, the one that counts.
func latestStanding(decisions []decision) (latest *policy.Decision) {
	for _, d := range decisions {
		switch {
		case d.kind != policy.Label:
			latest = &policy.Decision{Kind: d.kind, By: d.actor}
		case d.detail != result.Unknown:
			latest = &policy.Decision{Kind: d.kind, By: d.actor, Label: d.detail}
		}
	}
	return latest
}

// changeDecisions lets change alter the decisions on a hash. In the same transaction
// it logs the event that change returns, and reindexes every sample that is or holds the file.
func (s *Store) changeDecisions(ctx context.Context, sha256 string, change func(Tx) (Event, error)) error {
	return s.Tx(ctx, func(tx Tx) error {
		if err := tx.lockHashes(ctx, sha256); err != nil {
			return err
		}
		affected, err := tx.samplesWith(ctx, sha256)
		if err != nil {
			return err
		}
		if err := tx.lockSamples(ctx, affected); err != nil {
			return err
		}
		event, err := change(tx)
		if err != nil {
			return err
		}
		if err := tx.reindex(ctx, affected...); err != nil {
			return err
		}
		if s.OnDecision != nil {
			if err := s.OnDecision(ctx, tx, event); err != nil {
				return err
			}
		}
		return tx.audit(ctx, event)
	})
}

// putDecision makes d the latest decision on its hash, even if another machine's clock is ahead.
func (tx Tx) putDecision(ctx context.Context, d decision) error {
	last, err := one(ctx, tx, "time", itself[int64], `SELECT coalesce(max(at), 0) FROM decisions WHERE sha256 = $1`, d.sha256)
	if err != nil {
		return err
	}
	at := max(time.Now().UnixMicro(), last+1)
	return tx.exec(ctx, `INSERT INTO decisions (sha256, kind, detail, actor, at) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (sha256, kind) DO UPDATE SET detail = $3, actor = $4, at = $5,
			previous_detail = decisions.detail, previous_actor = decisions.actor, previous_at = decisions.at`,
		d.sha256, string(d.kind), clean(d.detail), d.actor, at)
}

// takeBack deletes the decision of one kind on the hash that is the event's subject.
func (s *Store) takeBack(ctx context.Context, kind policy.Kind, e Event, ifNone error) error {
	return s.changeDecisions(ctx, e.Subject, func(tx Tx) (Event, error) {
		return e, tx.change(ctx, ifNone, `DELETE FROM decisions WHERE sha256 = $1 AND kind = $2`, e.Subject, string(kind))
	})
}

// namePattern leaves the length to isValidName: with a count in it, it takes milliseconds to compile, at every start.
var namePattern = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN\pP\pS ]*$`)

func isValidName(name string) bool {
	return utf8.RuneCountInString(name) <= 100 && namePattern.MatchString(name)
}

// Release takes a sample or a member out of quarantine.
func (s *Store) Release(ctx context.Context, actor, sha256 string) error {
	sha256 = cleanHash(sha256)
	return s.changeDecisions(ctx, sha256, func(tx Tx) (Event, error) {
		event := Event{Actor: actor, Event: "release", Subject: sha256}
		_, t, err := tx.findFile(ctx, sha256)
		if err != nil {
			return event, err
		}
		if t.outcome().Action != result.Quarantine {
			return event, fmt.Errorf("%w: the sample is not in quarantine", ErrConflict)
		}
		return event, tx.putDecision(ctx, decision{sha256: sha256, kind: policy.Release, actor: actor})
	})
}

// UndoRelease takes a release back.
func (s *Store) UndoRelease(ctx context.Context, actor, sha256 string) error {
	event := Event{Actor: actor, Event: "release-undo", Subject: cleanHash(sha256)}
	return s.takeBack(ctx, policy.Release, event, fmt.Errorf("%w: the sample has not been released", ErrNotFound))
}

// Allowance is an entry of the allow-list.
type Allowance struct {
	SHA256 string `json:"sha256"`
	Note   string `json:"note"`
	Actor  string `json:"actor"`
}

// Allow puts a hash on the allow-list, whether or not its file has been seen.
func (s *Store) Allow(ctx context.Context, a Allowance) error {
	sha256 := cleanHash(a.SHA256)
	return s.changeDecisions(ctx, sha256, func(tx Tx) (Event, error) {
		event := Event{Actor: a.Actor, Event: "allow", Subject: sha256, Detail: a.Note}
		return event, tx.putDecision(ctx, decision{sha256: sha256, kind: policy.Allowance, detail: a.Note, actor: a.Actor})
	})
}

// Disallow takes a hash off the allow-list.
func (s *Store) Disallow(ctx context.Context, actor, sha256 string) error {
	event := Event{Actor: actor, Event: "disallow", Subject: cleanHash(sha256)}
	return s.takeBack(ctx, policy.Allowance, event, fmt.Errorf("%w: the hash is not on the allow-list", ErrNotFound))
}

// AllowList returns the allow-list.
func (s *Store) AllowList(ctx context.Context) ([]Allowance, error) {
	fields := func(a *Allowance) []any { return []any{&a.SHA256, &a.Note, &a.Actor} }
	return list(ctx, s, fields, `SELECT sha256, detail, actor FROM decisions WHERE kind = 'allowance' ORDER BY sha256`)
}
