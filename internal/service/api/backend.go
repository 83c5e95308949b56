package api

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/malkin-project/malkin/internal/explain"
	"github.com/malkin-project/malkin/internal/service/store"
)

// Backend is all of the service that the API uses.
type Backend struct {
	Uploads   Uploads
	Downloads Downloads
	Samples   Samples
	Analyst   Analyst
	AllowList AllowList
	Models    Models
	ModelWork ModelWork
	Tokens    Tokens
	Audit     Audit
	Explain   Explain
	Similar   Similar
	Groups    Groups
	Learning  Learning

	// AddModel stores a model's file, if it can be run, and returns the model's identity.
	AddModel func(ctx context.Context, actor string, file io.Reader) (id string, err error)
	// OpenModel returns a model's file.
	OpenModel func(ctx context.Context, id string) (*io.SectionReader, io.Closer, error)
	// Ping reports whether the database answers.
	Ping    func(context.Context) error
	Metrics prometheus.Gatherer
	Log     *slog.Logger
}

// Queue takes files in.
type Queue interface {
	Submit(ctx context.Context, name, source string, content io.Reader) (*store.Sample, error)
	Wait(ctx context.Context, x *store.Sample) *store.Sample
}

// Samples finds samples, with the actions that policy gives them now.
type Samples interface {
	SampleOrMember(ctx context.Context, sha256 string) (*store.Sample, error)
	WithMembers(ctx context.Context, sha256 string, skip, limit int) (*store.Sample, error)
	Sightings(ctx context.Context, sha256 string, skip, limit int) (store.Sightings, error)
	Fingerprint(ctx context.Context, sha256 string) (store.Fingerprint, error)
	Search(ctx context.Context, q store.Query) (store.Page, error)
	Stats(ctx context.Context, periods int, length time.Duration) (store.Stats, error)
}

// Explain explains a sample's verdict or, if one is given, the evidence for a class.
type Explain func(ctx context.Context, x *store.Sample, class string) (*explain.Explanation, error)

// Analyst records the decisions that an analyst may make.
type Analyst interface {
	ReplaceLabel(ctx context.Context, actor, sha256, label string, expected *string) error
	UndoLabel(ctx context.Context, actor, sha256, expected string) error
	Release(ctx context.Context, actor, sha256 string) error
	UndoRelease(ctx context.Context, actor, sha256 string) error
}

// AllowList keeps the hashes that an admin lets pass.
type AllowList interface {
	AllowList(ctx context.Context) ([]store.Allowance, error)
	Allow(ctx context.Context, a store.Allowance) error
	Disallow(ctx context.Context, actor, sha256 string) error
}

// Models lists the models.
type Models interface {
	Models(ctx context.Context) ([]store.Model, error)
	LiveModel(ctx context.Context) (store.Model, error)
}

// ModelWork makes new models, and changes which one is live.
type ModelWork interface {
	Promote(ctx context.Context, actor, id, replacing string) error
	RollBack(ctx context.Context, actor, target string) error
	Retrain(ctx context.Context, actor string) error
}

// Tokens keeps the tokens.
type Tokens interface {
	ByToken(ctx context.Context, secret string) (store.Caller, error)
	Tokens(ctx context.Context) ([]store.Caller, error)
	NewToken(ctx context.Context, actor string, c store.Caller) (secret string, err error)
	Revoke(ctx context.Context, actor, name string) error
}

// Audit reads the audit log.
type Audit func(ctx context.Context, q store.AuditQuery) ([]store.Event, error)
