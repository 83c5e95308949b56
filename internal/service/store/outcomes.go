package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/malkin-project/malkin/internal/policy"
	"github.com/malkin-project/malkin/result"
)

// maxShownMembers is how many of an archive's members a [Sample] lists. All of them count for its action.
const maxShownMembers = 1000

// A tree is a file with its members, and all that bears on their actions, as [policy.Decide] takes them.
type tree struct {
	// files ends with the file itself. The members' results are summaries.
	files     []policy.File
	decisions map[string][]decision
	// sample, model and first say where the members' rows are: files[0] has the ordinal first.
	sample, model string
	first         int
}

func (t *tree) last() int { return len(t.files) - 1 }

func (t *tree) outcome() policy.Outcome { return policy.Decide(t.files)[t.last()] }

// outcomes also returns the outcome that the file would have if no person had decided on it.
// That one has the lead, so that a released archive still shows the member for which it was held.
func (t *tree) outcomes() (all []policy.Outcome, undecided policy.Outcome) {
	all = policy.Decide(t.files)
	if t.files[t.last()].Decision == nil {
		return all, all[t.last()]
	}
	files := slices.Clone(t.files)
	files[t.last()].Decision = nil
	return all, policy.Decide(files)[t.last()]
}

// loadTree reads what bears on a stored sample, and notes in x what people have said of it.
// A queued sample's own score, which is an earlier model's, is left out.
func (tx Tx) loadTree(ctx context.Context, x *Sample) (t *tree, err error) {
	t = &tree{sample: x.SHA256, model: x.Model, decisions: map[string][]decision{}}
	if x.MemberCount > 0 {
		fields := func(f *policy.File) []any { return []any{&f.Depth, document{&f.Result}, document{&f.Held}} }
		t.files, err = list(ctx, tx, fields, `SELECT m.depth, m.summary, h.family
			FROM members m LEFT JOIN holds h ON h.sha256 = m.sha256
			WHERE m.sample = $1 AND m.model = $2 ORDER BY m.ordinal`, x.SHA256, x.Model)
		if err != nil {
			return nil, err
		}
	}
	if x.MemberCount > 0 || x.decided {
		decisions, err := list(ctx, tx, decisionFields, selectDecisions+`WHERE sha256 IN (
			SELECT sha256 FROM members WHERE sample = $1 AND model = $2 UNION SELECT $1) ORDER BY at`, x.SHA256, x.Model)
		if err != nil {
			return nil, err
		}
		for _, d := range decisions {
			t.decisions[d.sha256] = append(t.decisions[d.sha256], d)
		}
	}
	for i, member := range t.files {
		t.files[i].Decision = latestStanding(t.decisions[member.Result.SHA256])
	}
	if x.State == Queued {
		x.Result = nil
	}
	own := t.decisions[x.SHA256]
	t.files = append(t.files, policy.File{Result: x.Result, Held: x.held, Decision: latestStanding(own)})
	x.noteDecisions(own)
	return t, nil
}

func (x *Sample) noteDecisions(decisions []decision) {
	for _, d := range decisions {
		switch d.kind {
		case policy.Allowance:
			x.Allowed = true
		case policy.Release:
			x.ReleasedBy = d.actor
		case policy.Label:
			x.Label = d.detail
			x.LabelledBy = d.actor
		}
	}
}

// loadSample returns a stored sample and its tree.
func (tx Tx) loadSample(ctx context.Context, sha256 string) (*Sample, *tree, error) {
	x, err := tx.storedSample(ctx, sha256)
	if err != nil {
		return nil, nil, err
	}
	t, err := tx.loadTree(ctx, x)
	return x, t, err
}

// findFile returns the sample with a hash or, failing that, the member of the latest archive that holds it.
func (tx Tx) findFile(ctx context.Context, sha256 string) (*Sample, *tree, error) {
	x, t, err := tx.loadSample(ctx, sha256)
	if !errors.Is(err, ErrNotFound) || sha256 == "" {
		return x, t, err
	}
	type place struct {
		sample  string
		ordinal int
		score   *result.Result
	}
	fields := func(p *place) []any { return []any{&p.sample, &p.ordinal, document{&p.score}} }
	at, err := one(ctx, tx, "sample", fields, `SELECT m.sample, m.ordinal, m.document
		FROM members m JOIN samples s ON s.sha256 = m.sample AND s.model = m.model
		WHERE m.sha256 = $1 ORDER BY s.analysed DESC, m.ordinal DESC LIMIT 1`, sha256)
	if err != nil {
		return nil, nil, err
	}
	archive, t, err := tx.loadSample(ctx, at.sample)
	if err != nil {
		return nil, nil, err
	}
	t.first = startOfMembers(t.files, at.ordinal)
	t.files = t.files[t.first : at.ordinal+1]
	t.files[t.last()].Result = at.score
	x = &Sample{
		SHA256: sha256, Name: at.score.Path, Size: at.score.Size, State: Done, Result: at.score, MemberCount: t.last(),
		Source: archive.Source, Received: archive.Received, Analysed: archive.Analysed, Model: archive.Model,
		Inside: archive.SHA256, Blob: archive.Blob,
	}
	x.noteDecisions(t.decisions[sha256])
	return x, t, nil
}

// startOfMembers returns the index of the first file inside files[container], or container if there is none.
func startOfMembers(files []policy.File, container int) int {
	start := container
	for start > 0 && files[start-1].Depth > files[container].Depth {
		start--
	}
	return start
}

// shownAction leaves out the action of a queued sample that only waits for its score.
func shownAction(state string, o policy.Outcome) (action result.Action, reason string) {
	if state == Queued && o.Action == result.Review {
		return "", ""
	}
	return o.Action, o.Reason
}

// present asks policy about a tree, and writes the answer into its sample.
func (tx Tx) present(ctx context.Context, t *tree, x *Sample) error {
	outcomes, undecided := t.outcomes()
	h := t.headline(outcomes, undecided)
	if x.Result == nil {
		h.apply(x)
		return nil
	}
	members := t.files[:t.last()]
	shown := make([]int, len(members))
	for i := range members {
		shown[i] = i
	}
	slices.SortStableFunc(shown, func(a, b int) int {
		switch {
		case a == h.Lead:
			return -1
		case b == h.Lead:
			return 1
		case outcomes[a].MorePressing(outcomes[b]):
			return -1
		case outcomes[b].MorePressing(outcomes[a]):
			return 1
		}
		return 0
	})
	shown = x.window.of(shown)
	loaded := shown
	if h.Lead >= 0 && !slices.Contains(shown, h.Lead) {
		loaded = append([]int{h.Lead}, shown...)
	}
	if err := tx.loadDocuments(ctx, t, loaded); err != nil {
		return err
	}
	for _, i := range shown {
		outcomes[i].Apply(members[i].Result)
		x.Members = append(x.Members, members[i].Result)
	}
	h.apply(x)
	return nil
}

// loadDocuments fills in the summaries of some of a tree's members.
func (tx Tx) loadDocuments(ctx context.Context, t *tree, members []int) error {
	if len(members) == 0 {
		return nil
	}
	ordinals := make([]string, len(members))
	for i, member := range members {
		ordinals[i] = strconv.Itoa(t.first + member)
	}
	type row struct {
		ordinal int
		score   result.Result
	}
	fields := func(r *row) []any { return []any{&r.ordinal, document{&r.score}} }
	query := fmt.Sprintf(`SELECT ordinal, document FROM members WHERE sample = $1 AND model = $2 AND ordinal IN (%s)`, strings.Join(ordinals, ", "))
	rows, err := list(ctx, tx, fields, query, t.sample, t.model)
	for _, r := range rows {
		*t.files[r.ordinal-t.first].Result = r.score
	}
	return err
}

// reindex copies policy's answer for some samples into the columns that searches, counts and retention go by.
// Nothing else writes those columns. The caller holds the locks that locks.go describes.
func (tx Tx) reindex(ctx context.Context, samples ...string) error {
	for _, sha256 := range samples {
		x, t, err := tx.loadSample(ctx, sha256)
		if err != nil {
			return err
		}
		outcomes, undecided := t.outcomes()
		action, _ := shownAction(x.State, outcomes[t.last()])
		x.leader = undecided.Lead
		if x.Result != nil {
			verdict, certainty := x.verdictAndCertainty()
			err = tx.exec(ctx, `UPDATE samples SET action = $2, label = $3, verdict = $4, confidence = $5 WHERE sha256 = $1`,
				sha256, string(action), x.Label, verdict, certainty)
		} else {
			err = tx.exec(ctx, `UPDATE samples SET action = $2, label = $3 WHERE sha256 = $1`, sha256, string(action), x.Label)
		}
		if err != nil {
			return err
		}
		if x.MemberCount > 0 {
			if err := tx.putHeadline(ctx, sha256, t.headline(outcomes, undecided)); err != nil {
				return err
			}
		}
		if err := tx.indexTree(ctx, x, t); err != nil {
			return err
		}
	}
	return nil
}

// verdictAndCertainty returns what an analysed sample is searched by, and its place in the review queue.
func (x *Sample) verdictAndCertainty() (verdict string, certainty float64) {
	f := x.Leader().Family
	if f == nil {
		return string(x.Status), 0
	}
	if x.Status != result.OK {
		return f.Verdict, 0
	}
	// The further a sample lies past its limit, the less its confidence means.
	return f.Verdict, f.Confidence / max(1, f.Distance)
}
