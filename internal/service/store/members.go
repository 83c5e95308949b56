package store

import (
	"cmp"
	"context"
)

// A window is a run of an archive's members, counted from the most pressing. Its zero value is the first maxShownMembers.
type window struct{ skip, limit int }

func (w window) of(members []int) []int {
	members = members[min(max(w.skip, 0), len(members)):]
	return members[:min(len(members), cmp.Or(w.limit, maxShownMembers))]
}

// WithMembers is [Store.SampleOrMember] with up to limit of the file's members, after the skip most pressing.
func (s *Store) WithMembers(ctx context.Context, sha256 string, skip, limit int) (*Sample, error) {
	return s.file(ctx, sha256, func(tx Tx, ctx context.Context, sha256 string) (*Sample, *tree, error) {
		x, t, err := tx.findFile(ctx, sha256)
		if err == nil {
			x.window = window{skip, limit}
		}
		return x, t, err
	})
}

// A Holder is a sample that has some file inside.
type Holder struct {
	SHA256 string
	Name   string
}

// Holders returns the latest samples that hold a file.
func (s *Store) Holders(ctx context.Context, sha256 string, limit int) ([]Holder, error) {
	fields := func(h *Holder) []any { return []any{&h.SHA256, &h.Name} }
	return list(ctx, s, fields, `SELECT sha256, name FROM samples WHERE sha256 IN (SELECT sample FROM members WHERE sha256 = $1)
		ORDER BY received DESC LIMIT $2`, sha256, limit)
}
