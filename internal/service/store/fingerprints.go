package store

import (
	"context"
	"errors"

	"github.com/malkin-project/malkin/internal/facts"
)

// Fingerprint is what is true of a file's bytes under any name and model.
type Fingerprint struct {
	SHA256  string
	MD5     string
	SHA1    string
	Content facts.Content
}

// Fingerprint returns a file's fingerprint, which is empty until the file is analysed.
func (s *Store) Fingerprint(ctx context.Context, sha256 string) (Fingerprint, error) {
	fields := func(f *Fingerprint) []any { return []any{&f.SHA256, &f.MD5, &f.SHA1, &f.Content} }
	f, err := one(ctx, s, "fingerprint", fields, `SELECT sha256, md5, sha1, content FROM fingerprints WHERE sha256 = $1`, sha256)
	if errors.Is(err, ErrNotFound) {
		return f, nil
	}
	return f, err
}

const upsertFingerprint = `INSERT INTO fingerprints (sha256, md5, sha1, content) VALUES ($1, $2, $3, $4)
	ON CONFLICT (sha256) DO UPDATE SET content = $4 WHERE fingerprints.content <> $4`

func (tx Tx) putFingerprints(ctx context.Context, all []Fingerprint) error {
	for _, f := range all {
		err := tx.exec(ctx, upsertFingerprint, f.SHA256, f.MD5, f.SHA1, string(f.Content))
		if err != nil {
			return err
		}
	}
	return nil
}

// fingerprintsInFacts returns the hashes that an analysis has among its facts.
func (a Analysis) fingerprintsInFacts() (all []Fingerprint) {
	for _, f := range a.Files() {
		if r := f.Result; r.Facts != nil && r.Facts.MD5 != "" {
			all = append(all, Fingerprint{SHA256: r.SHA256, MD5: r.Facts.MD5, SHA1: r.Facts.SHA1})
		}
	}
	return all
}
