package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/malkin-project/malkin/internal/policy"
	"github.com/malkin-project/malkin/internal/table"
	"github.com/malkin-project/malkin/result"
)

// ErrStaleLabel refuses a change by someone who has not seen the file's present label.
var ErrStaleLabel = fmt.Errorf("%w: the label has changed", ErrConflict)

// errUnchanged ends a transaction that has nothing to do.
var errUnchanged = errors.New("unchanged")

func staleLabel(x *Sample) error {
	if x.Label == "" {
		return fmt.Errorf("%w: the file now has none", ErrStaleLabel)
	}
	return fmt.Errorf("%w: %s has labelled the file %s", ErrStaleLabel, x.LabelledBy, x.Label)
}

// ReplaceLabel is [Store.Label] for a file that is expected to have some label, or "" for none.
// With nil it replaces any. Sending the same change twice makes it once.
func (s *Store) ReplaceLabel(ctx context.Context, actor, sha256, label string, expected *string) error {
	sha256 = cleanHash(sha256)
	label, err := CleanLabel(label)
	if err != nil {
		return err
	}
	err = s.changeDecisions(ctx, sha256, func(tx Tx) (Event, error) {
		event := Event{Actor: actor, Event: "label", Subject: sha256, Detail: label}
		x, _, err := tx.findFile(ctx, sha256)
		if err != nil {
			return event, err
		}
		if expected != nil && *expected != x.Label {
			if x.Label == label && x.LabelledBy == actor {
				return event, errUnchanged
			}
			return event, staleLabel(x)
		}
		if x.Label != "" {
			event.Detail += ", was " + x.Label
		}
		return event, tx.putDecision(ctx, decision{sha256: sha256, kind: policy.Label, detail: label, actor: actor})
	})
	if errors.Is(err, errUnchanged) {
		return nil
	}
	return err
}

// Label records an analyst's label on a sample or a member: a family, benign,
// or unknown for a file that was looked at and not placed.
func (s *Store) Label(ctx context.Context, actor, sha256, label string) error {
	return s.ReplaceLabel(ctx, actor, sha256, label, nil)
}

// LabelIfUnlabelled is [Store.Label], but fails with ErrConflict for a file that has another label.
func (s *Store) LabelIfUnlabelled(ctx context.Context, actor, sha256, label string) error {
	return s.ReplaceLabel(ctx, actor, sha256, label, new(""))
}

// CleanLabel returns a label as it is stored.
func CleanLabel(label string) (string, error) {
	label = table.Label(label)
	if !isValidName(label) {
		return "", fmt.Errorf("%w: a label is up to 100 visible characters, and starts with a letter or a digit", ErrInvalid)
	}
	if strings.EqualFold(label, result.Unknown) || strings.EqualFold(label, result.Benign) {
		return strings.ToLower(label), nil
	}
	return label, nil
}

// UndoLabel takes back a file's label, which must be the expected one, and brings back the label that it replaced.
// That one keeps its author and its place among the other decisions.
func (s *Store) UndoLabel(ctx context.Context, actor, sha256, expected string) error {
	sha256 = cleanHash(sha256)
	return s.changeDecisions(ctx, sha256, func(tx Tx) (Event, error) {
		event := Event{Actor: actor, Event: "label-undo", Subject: sha256, Detail: expected}
		x, _, err := tx.findFile(ctx, sha256)
		if err != nil {
			return event, err
		}
		if x.Label == "" || x.Label != expected {
			return event, staleLabel(x)
		}
		err = tx.exec(ctx, `DELETE FROM decisions WHERE sha256 = $1 AND kind = 'label' AND previous_at = 0`, sha256)
		if err != nil {
			return event, err
		}
		return event, tx.exec(ctx, `UPDATE decisions SET detail = previous_detail, actor = previous_actor, at = previous_at, previous_at = 0
			WHERE sha256 = $1 AND kind = 'label'`, sha256)
	})
}

// LabelNames returns up to 1,000 of the labels in use.
func (s *Store) LabelNames(ctx context.Context) ([]string, error) {
	return list(ctx, s, itself[string], `SELECT DISTINCT detail FROM decisions WHERE kind = 'label' ORDER BY detail LIMIT 1000`)
}
