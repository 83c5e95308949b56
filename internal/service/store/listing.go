package store

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/malkin-project/malkin/internal/policy"
	"github.com/malkin-project/malkin/result"
)

// maxListedClasses is how many of a score's probabilities a list gives.
const maxListedClasses = 20

// A headline is all that a list needs of what policy says about a tree.
// An archive's is stored by reindex, so that listing it takes no longer than listing a plain file.
type headline struct {
	// Outcome and Undecided are those of [tree.outcomes].
	Outcome, Undecided policy.Outcome
	// Lead is the index in the tree's files of the member that leads, or -1.
	Lead int
	// Leaves counts the members that hold no others.
	Leaves int
}

func (t *tree) headline(outcomes []policy.Outcome, undecided policy.Outcome) headline {
	members := t.files[:t.last()]
	h := headline{Outcome: outcomes[t.last()], Undecided: undecided}
	h.Lead = slices.IndexFunc(members, func(f policy.File) bool { return f.Result == undecided.Lead })
	for i := range members {
		if i == 0 || members[i-1].Depth <= members[i].Depth {
			h.Leaves++
		}
	}
	return h
}

// apply writes a headline into its sample.
func (h headline) apply(x *Sample) {
	x.Outcome = h.Outcome
	x.Action, x.ActionReason = shownAction(x.State, h.Outcome)
	if x.Result == nil {
		x.MemberCount = 0
		return
	}
	x.Leaves = h.Leaves
	x.leader = h.Undecided.Lead
	h.Undecided.Apply(x.Result)
	x.Result.Action = x.Action
	x.Result.ActionReason = x.ActionReason
}

func (tx Tx) putHeadline(ctx context.Context, sha256 string, h headline) error {
	return tx.exec(ctx, `INSERT INTO headlines (sha256, document) VALUES ($1, $2) ON CONFLICT (sha256) DO UPDATE SET document = $2`, sha256, encode(h))
}

// storedHeadline reads an archive's headline, and notes in x what people have said of it.
func (tx Tx) storedHeadline(ctx context.Context, x *Sample) (headline, error) {
	fields := func(h *headline) []any { return []any{document{h}} }
	h, err := one(ctx, tx, "headline", fields, `SELECT document FROM headlines WHERE sha256 = $1`, x.SHA256)
	if err != nil {
		return h, err
	}
	if x.State == Queued {
		x.Result = nil
	}
	if !x.decided {
		return h, nil
	}
	own, err := list(ctx, tx, decisionFields, selectDecisions+`WHERE sha256 = $1 ORDER BY at`, x.SHA256)
	x.noteDecisions(own)
	return h, err
}

func (tx Tx) headlineOf(ctx context.Context, x *Sample) (headline, error) {
	if x.MemberCount > 0 {
		h, err := tx.storedHeadline(ctx, x)
		if !errors.Is(err, ErrNotFound) {
			return h, err
		}
	}
	t, err := tx.loadTree(ctx, x)
	if err != nil {
		return headline{}, err
	}
	return t.headline(t.outcomes()), nil
}

// presentBriefly is [Tx.present] for a list. It leaves out the members, and the least likely classes.
func (tx Tx) presentBriefly(ctx context.Context, x *Sample) error {
	h, err := tx.headlineOf(ctx, x)
	if err != nil {
		return err
	}
	if x.Result != nil && h.Lead >= 0 {
		fields := func(r **result.Result) []any { return []any{document{r}} }
		h.Undecided.Lead, err = one(ctx, tx, "member", fields, `SELECT document FROM members WHERE sample = $1 AND model = $2 AND ordinal = $3`,
			x.SHA256, x.Model, h.Lead)
		if err != nil {
			return err
		}
	}
	h.apply(x)
	if x.Result != nil && x.Family != nil {
		keepLikeliest(x.Family.Probabilities)
	}
	return nil
}

func keepLikeliest(probabilities map[string]float64) {
	type class struct {
		name        string
		probability float64
	}
	if len(probabilities) <= maxListedClasses {
		return
	}
	classes := make([]class, 0, len(probabilities))
	for name, p := range probabilities {
		classes = append(classes, class{name, p})
	}
	slices.SortFunc(classes, func(a, b class) int {
		return cmp.Or(cmp.Compare(b.probability, a.probability), cmp.Compare(a.name, b.name))
	})
	for _, c := range classes[maxListedClasses:] {
		delete(probabilities, c.name)
	}
}
