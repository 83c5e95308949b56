package api

import (
	"context"

	"github.com/malkin-project/malkin/internal/service/store"
)

// NewToken is a token, the one time that it is shown.
type NewToken struct {
	store.Caller
	Token string `json:"token"`
}

func (s *server) administration() {
	route(s, "GET /api/v1/allowed", store.Analyst, "List the allow-list", func(ctx context.Context, _ *nothing) (*body[[]store.Allowance], error) {
		return reply(s.AllowList.AllowList(ctx))
	})
	route(s, "PUT /api/v1/allowed/{sha256}", store.Admin, "Put a hash on the allow-list", func(ctx context.Context, in *struct {
		Hash
		Note string `query:"note" maxLength:"1000"`
	}) (*nothing, error) {
		return nil, s.AllowList.Allow(ctx, store.Allowance{SHA256: in.SHA256, Note: in.Note, Actor: actor(ctx)})
	})
	route(s, "DELETE /api/v1/allowed/{sha256}", store.Admin, "Take a hash off the allow-list", func(ctx context.Context, in *Hash) (*nothing, error) {
		return nil, s.AllowList.Disallow(ctx, actor(ctx), in.SHA256)
	})

	route(s, "GET /api/v1/tokens", store.Admin, "List the tokens", func(ctx context.Context, _ *nothing) (*body[[]store.Caller], error) {
		return reply(s.Tokens.Tokens(ctx))
	})
	route(s, "POST /api/v1/tokens", store.Admin, "Make a token", func(ctx context.Context, in *body[store.Caller]) (*body[NewToken], error) {
		secret, err := s.Tokens.NewToken(ctx, actor(ctx), in.Body)
		return reply(NewToken{in.Body, secret}, err)
	})
	route(s, "DELETE /api/v1/tokens/{name}", store.Admin, "Revoke a token", func(ctx context.Context, in *struct {
		Name string `path:"name"`
	}) (*nothing, error) {
		return nil, s.Tokens.Revoke(ctx, actor(ctx), in.Name)
	})

	route(s, "GET /api/v1/audit", store.Admin, "Read the audit log, newest first", func(ctx context.Context, q *store.AuditQuery) (*body[[]store.Event], error) {
		return reply(s.Audit(ctx, *q))
	})
}
