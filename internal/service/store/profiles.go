package store

import (
	"context"
	"fmt"
	"time"
)

// Profile is what is kept of a sample to compare it with others.
type Profile struct {
	// File is the hash of the file that speaks for the sample, and Data that file's profile.
	File string
	Data []byte
	// Keys are shared by similar files. A negative one is absent.
	Keys [4]int64
	// Revision is that of the [Learning] under which the sample was scored. ByLessons is set if lessons changed a verdict.
	Revision  int64
	ByLessons bool
}

// PutProfile stores a sample's profile.
func (tx Tx) PutProfile(ctx context.Context, sha256 string, p Profile) error {
	byLessons := 0
	if p.ByLessons {
		byLessons = 1
	}
	if p.Data == nil {
		p.Keys = [4]int64{-1, -1, -1, -1}
	}
	return tx.exec(ctx, `INSERT INTO profiles (sha256, revision, by_lessons, file, key0, key1, key2, key3, profile)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (sha256) DO UPDATE
		SET revision = $2, by_lessons = $3, file = $4, key0 = $5, key1 = $6, key2 = $7, key3 = $8, profile = $9`,
		sha256, p.Revision, byLessons, p.File, p.Keys[0], p.Keys[1], p.Keys[2], p.Keys[3], p.Data)
}

// Profiled is a sample with its profile.
type Profiled struct {
	SHA256, Name, Verdict, Label string
	Size                         int64
	Received                     time.Time
	Profile
}

const selectProfiled = `SELECT s.sha256, s.name, s.verdict, s.label, s.size, s.received, p.file, p.profile
	FROM samples s JOIN profiles p ON p.sha256 = s.sha256 WHERE p.file <> '' AND `

func profiledFields(p *Profiled) []any {
	return []any{&p.SHA256, &p.Name, &p.Verdict, &p.Label, &p.Size, millis(&p.Received), &p.File, &p.Data}
}

// waitingUnknown is the condition of the index samples_unknown.
const waitingUnknown = `s.action = 'review' AND s.label = '' AND s.verdict = 'unknown'`

// Unknowns returns the latest unknown samples of the review queue.
func (s *Store) Unknowns(ctx context.Context, limit int) ([]Profiled, error) {
	return list(ctx, s, profiledFields, selectProfiled+waitingUnknown+`
		AND NOT EXISTS (SELECT 1 FROM decisions d WHERE d.sha256 = p.file) ORDER BY s.received DESC, s.sha256 DESC LIMIT $1`, limit)
}

// ProfileOf returns the profile of a sample.
func (s *Store) ProfileOf(ctx context.Context, sha256 string) (Profiled, error) {
	return one(ctx, s, "profile", profiledFields, selectProfiled+`s.sha256 = $1`, sha256)
}

// Candidates returns samples that may be like one with some keys: the latest, and those of any age that share a key. Some come twice.
func (s *Store) Candidates(ctx context.Context, keys [4]int64, each int) ([]Profiled, error) {
	all, err := list(ctx, s, profiledFields, selectProfiled+`s.sha256 IN (SELECT sha256 FROM samples ORDER BY received DESC LIMIT $1)`, each)
	if err != nil {
		return nil, err
	}
	for i, key := range keys {
		condition := fmt.Sprintf(`p.key%d = $1 AND p.key%[1]d >= 0 LIMIT $2`, i)
		sharing, err := list(ctx, s, profiledFields, selectProfiled+condition, key, each)
		if err != nil {
			return nil, err
		}
		all = append(all, sharing...)
	}
	return all, nil
}

// Passed returns the hashes of the latest samples that passed, and whose bytes are kept.
func (s *Store) Passed(ctx context.Context, limit int, maxSize int64) ([]string, error) {
	return list(ctx, s, itself[string], `SELECT sha256 FROM samples WHERE action = 'pass' AND blob <> '' AND size <= $2
		ORDER BY received DESC LIMIT $1`, limit, maxSize)
}
