package store

import (
	"context"
	"hash/crc32"
	"slices"
)

// SQLite has one writer at a time. On PostgreSQL, a decision on a hash and the analysis of an archive
// that holds it could each miss the other's rows, and leave a stale action in the index. So a transaction
// first locks the hashes that it decides on or brings in, and then the samples that it will reindex.
// Both are taken in order, which rules out deadlock.

const (
	// hashLockSpace sets these advisory locks apart from those of other programs.
	hashLockSpace = 1835101292
	// hashLocks is how many locks the hashes share. PostgreSQL has room for a few thousand in all.
	hashLocks = 256
)

// lockHashes keeps other transactions from deciding on the hashes, or bringing them in, until this one ends.
func (tx Tx) lockHashes(ctx context.Context, hashes ...string) error {
	if !tx.postgres {
		return nil
	}
	locks := make([]int32, len(hashes))
	for i, sha256 := range hashes {
		locks[i] = int32(crc32.ChecksumIEEE([]byte(sha256)) % hashLocks)
	}
	slices.Sort(locks)
	return tx.exec(ctx, `SELECT pg_advisory_xact_lock($1, n) FROM unnest($2::int[]) n`, hashLockSpace, slices.Compact(locks))
}

// samplesWith returns, in order, the samples that are or hold any of some files.
func (tx Tx) samplesWith(ctx context.Context, hashes ...string) ([]string, error) {
	var all []string
	for _, sha256 := range hashes {
		found, err := list(ctx, tx, itself[string], `SELECT sha256 FROM samples WHERE sha256 = $1
			UNION SELECT m.sample FROM members m JOIN samples s ON s.sha256 = m.sample AND s.model = m.model WHERE m.sha256 = $1`, sha256)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}

// lockSamples locks the rows of samples.
func (tx Tx) lockSamples(ctx context.Context, samples []string) error {
	if !tx.postgres {
		return nil
	}
	return tx.exec(ctx, `SELECT 1 FROM samples WHERE sha256 = ANY($1) ORDER BY sha256 FOR NO KEY UPDATE`, samples)
}

// lockTable keeps other transactions from changing a small table until this one ends. They may still read it.
func (tx Tx) lockTable(ctx context.Context, table string) error {
	if !tx.postgres {
		return nil
	}
	return tx.exec(ctx, `LOCK TABLE `+table+` IN SHARE ROW EXCLUSIVE MODE`)
}
