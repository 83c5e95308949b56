package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/malkin-project/malkin/internal/policy"
	"github.com/malkin-project/malkin/result"
)

// Analysis is one model's scores for a file and its members. It holds no action.
type Analysis struct {
	// Result is the score of the file itself.
	Result *result.Result
	// Members has the score and the depth of each file inside it. A container follows its members.
	Members []policy.File
	// Position is where the model places the file, or its lead, among others.
	Position []float32
	// Fingerprints are those of the file and its members. They are not read back.
	Fingerprints []Fingerprint
	// Profile is not stored by [Tx.Finish], but by [Tx.PutProfile].
	Profile Profile
	// Failed is set if the analysis could not be carried out.
	Failed bool
}

// Files returns the members and then the file itself.
func (a Analysis) Files() []policy.File {
	return append(slices.Clone(a.Members), policy.File{Result: a.Result})
}

// complete reports whether every part of the file was scanned.
func (a Analysis) complete() bool {
	return !slices.ContainsFunc(a.Files(), func(f policy.File) bool { return !f.Result.Status.Complete() })
}

func (a Analysis) hashes() []string {
	hashes := []string{a.Result.SHA256}
	for _, member := range a.Members {
		hashes = append(hashes, member.Result.SHA256)
	}
	return hashes
}

// FinalAnalysis returns what a model made of a sample before, if analysing it again could find nothing more.
func (s *Store) FinalAnalysis(ctx context.Context, sha256, model string) (a Analysis, err error) {
	var position []byte
	var memberCount int
	fields := func(a *Analysis) []any { return []any{document{&a.Result}, &position, &memberCount} }
	a, err = one(ctx, s, "result", fields, `SELECT document, position, member_count FROM results WHERE sha256 = $1 AND model = $2 AND final = 1`, sha256, model)
	if err == nil && memberCount > 0 {
		a.Members, err = storedMembers(ctx, s, sha256, model)
	}
	a.Position = unpackPosition(position)
	return a, err
}

func storedMembers(ctx context.Context, q querier, sample, model string) ([]policy.File, error) {
	fields := func(f *policy.File) []any { return []any{&f.Depth, document{&f.Result}} }
	return list(ctx, q, fields, `SELECT depth, document FROM members WHERE sample = $1 AND model = $2 ORDER BY ordinal`, sample, model)
}

// Finish records an analysis as its sample's current one. It fails with ErrConflict if another worker got there first.
func (tx Tx) Finish(ctx context.Context, model string, a Analysis) error {
	sha256 := a.Result.SHA256
	if err := tx.lockHashes(ctx, a.hashes()...); err != nil {
		return err
	}
	affected, err := tx.hold(ctx, a)
	if err != nil {
		return err
	}
	if !slices.Contains(affected, sha256) {
		affected = append(affected, sha256)
	}
	if err := tx.lockSamples(ctx, affected); err != nil {
		return err
	}
	complete := a.complete()
	if !complete {
		unseen, err := tx.membersNoLongerSeen(ctx, a)
		if err != nil {
			return err
		}
		a.Members = append(unseen, a.Members...)
	}
	state := Done
	if a.Failed {
		state = Failed
	}
	waited, err := tx.currentWait(ctx, sha256)
	if err != nil {
		return err
	}
	now := time.Now().UnixMilli()
	err = tx.change(ctx, ErrConflict, `UPDATE samples SET state = $2, model = $3, analysed = $4, requeued = 0 WHERE sha256 = $1 AND state = 'queued'`,
		sha256, state, model, now)
	if err != nil {
		return err
	}
	if err := tx.putAnalysis(ctx, model, a, complete); err != nil {
		return err
	}
	if err := tx.reindex(ctx, affected...); err != nil {
		return err
	}
	return tx.addToHistory(ctx, sha256, waited, now)
}

// Action returns a sample's action, as of this transaction.
func (tx Tx) Action(ctx context.Context, sha256 string) (result.Action, error) {
	return one(ctx, tx, "sample", itself[result.Action], `SELECT action FROM samples WHERE sha256 = $1`, sha256)
}

// hold remembers each score that puts a file in quarantine, so that no later
// model takes it out. It returns the samples that are or hold a newly held file.
func (tx Tx) hold(ctx context.Context, a Analysis) (affected []string, err error) {
	var newlyHeld []string
	for _, f := range a.Files() {
		if !f.Result.Family.Quarantines() {
			continue
		}
		err := tx.change(ctx, ErrConflict, `INSERT INTO holds (sha256, family) VALUES ($1, $2) ON CONFLICT (sha256) DO NOTHING`,
			f.Result.SHA256, encode(summary(f.Result).Family))
		if err == nil {
			newlyHeld = append(newlyHeld, f.Result.SHA256)
		} else if !errors.Is(err, ErrConflict) {
			return nil, err
		}
	}
	return tx.samplesWith(ctx, newlyHeld...)
}

// membersNoLongerSeen returns the members that the sample's last analysis found and a did not, each with what
// encloses it. They are still inside, so a lost password or a lower limit must not take the archive out of quarantine.
func (tx Tx) membersNoLongerSeen(ctx context.Context, a Analysis) ([]policy.File, error) {
	last, err := tx.storedSample(ctx, a.Result.SHA256)
	if err != nil || last.MemberCount == 0 {
		return nil, err
	}
	earlier, err := storedMembers(ctx, tx, last.SHA256, last.Model)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{"": true}
	for _, sha256 := range a.hashes() {
		seen[sha256] = true
	}
	isUnseen := func(f policy.File) bool { return !seen[f.Result.SHA256] }
	var unseen []policy.File
	for i, f := range earlier {
		if f.Depth != 1 {
			continue
		}
		branch := earlier[startOfMembers(earlier, i) : i+1]
		if slices.ContainsFunc(branch, isUnseen) {
			unseen = append(unseen, branch...)
		}
	}
	return unseen, nil
}

// putAnalysis stores scores, in place of any that the model gave the sample before.
func (tx Tx) putAnalysis(ctx context.Context, model string, a Analysis, final bool) error {
	sha256 := a.Result.SHA256
	finalFlag := 0
	if final {
		finalFlag = 1
	}
	err := tx.exec(ctx, `INSERT INTO results (sha256, model, document, position, member_count, final) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (sha256, model) DO UPDATE SET document = $3, position = $4, member_count = $5, final = $6`,
		sha256, model, encode(withoutAction(a.Result)), packPosition(a.Position), len(a.Members), finalFlag)
	if err != nil {
		return err
	}
	if err := tx.exec(ctx, `DELETE FROM members WHERE sample = $1 AND model = $2`, sha256, model); err != nil {
		return err
	}
	if err := tx.putFingerprints(ctx, a.Fingerprints); err != nil {
		return err
	}
	const rowsAtOnce = 25
	ordinal := 0
	for batch := range slices.Chunk(a.Members, rowsAtOnce) {
		var rows []string
		args := []any{sha256, model}
		for _, member := range batch {
			n := len(args)
			rows = append(rows, fmt.Sprintf("($1, $2, $%d, $%d, $%d, $%d, $%d)", n+1, n+2, n+3, n+4, n+5))
			args = append(args, ordinal, member.Depth, member.Result.SHA256, encode(summary(member.Result)), encode(withoutAction(member.Result)))
			ordinal++
		}
		err := tx.exec(ctx, `INSERT INTO members (sample, model, ordinal, depth, sha256, summary, document) VALUES `+strings.Join(rows, ", "), args...)
		if err != nil {
			return err
		}
	}
	return nil
}

func withoutAction(r *result.Result) *result.Result {
	score := *r
	score.Action = ""
	score.ActionReason = ""
	score.Lead = ""
	return &score
}

// summary drops the parts of a score that are large and decide nothing.
func summary(r *result.Result) *result.Result {
	score := withoutAction(r)
	score.Facts = nil
	if r.Family != nil {
		score.Family = new(*r.Family)
		score.Family.Probabilities = nil
		score.Family.Votes = nil
		score.Family.Gate = nil
	}
	return score
}

func packPosition(position []float32) []byte {
	packed, _ := binary.Append(nil, binary.LittleEndian, position) // floats always encode
	return packed
}

func unpackPosition(packed []byte) []float32 {
	position := make([]float32, len(packed)/4)
	_, _ = binary.Decode(packed, binary.LittleEndian, position) // the length fits
	return position
}
