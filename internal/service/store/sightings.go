package store

import (
	"context"
	"time"

	"github.com/malkin-project/malkin/internal/facts"
)

// Sighting is one time that a sample came in.
type Sighting struct {
	At       time.Time `json:"at"`
	Name     string    `json:"name"`
	Source   string    `json:"source"`
	Warnings []string  `json:"warnings,omitempty" doc:"How this name misleads, if it does"`
}

// Sightings is some of a sample's sightings, newest first.
type Sightings struct {
	Sightings []Sighting `json:"sightings"`
	Total     int        `json:"total"`
}

// Sight records that a known sample has come in again, with x's name, source and time.
func (s *Store) Sight(ctx context.Context, x *Sample) error {
	return s.Tx(ctx, func(tx Tx) error { return tx.sight(ctx, x) })
}

const insertSighting = `INSERT INTO sightings (sha256, at, name, source) VALUES ($1, $2, $3, $4)`

func (tx Tx) sight(ctx context.Context, x *Sample) error {
	err := tx.exec(ctx, insertSighting,
		x.SHA256, x.Received.UnixMicro(), clean(x.Name), clean(x.Source))
	if err != nil {
		return err
	}
	return tx.indexName(ctx, x.SHA256, x.Name)
}

// Sightings returns up to limit of a sample's sightings, after the newest skip.
func (s *Store) Sightings(ctx context.Context, sha256 string, skip, limit int) (page Sightings, err error) {
	fingerprint, err := s.Fingerprint(ctx, sha256)
	if err != nil {
		return page, err
	}
	page.Total, err = one(ctx, s, "count", itself[int], `SELECT count(*) FROM sightings WHERE sha256 = $1`, sha256)
	if err != nil {
		return page, err
	}
	fields := func(x *Sighting) []any { return []any{instant{&x.At, time.Microsecond}, &x.Name, &x.Source} }
	page.Sightings, err = list(ctx, s, fields, `SELECT at, name, source FROM sightings WHERE sha256 = $1 ORDER BY at DESC LIMIT $2 OFFSET $3`,
		sha256, limit, skip)
	for i, sighting := range page.Sightings {
		page.Sightings[i].Warnings = facts.NameWarnings(sighting.Name, fingerprint.Content)
	}
	return page, err
}
