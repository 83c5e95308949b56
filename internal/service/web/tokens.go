package web

import (
	"net/http"
	"strings"

	"github.com/malkin-project/malkin/internal/service/api"
	"github.com/malkin-project/malkin/internal/service/store"
)

type tokensPage struct {
	Holders []store.Caller
	// Made is the token that was just made.
	Made *api.NewToken
	// Asked is what the form holds, and Refusal why it was not made.
	Asked   store.Caller
	Refusal string
	// Revoking names the token whose revocation waits to be confirmed.
	Revoking string
}

func (s *site) tokenPages() {
	s.handle("GET /tokens", store.Admin, func(v *visit) error {
		return s.showTokens(v, http.StatusOK, tokensPage{Revoking: v.r.URL.Query().Get("revoke")})
	})
	s.handle("POST /tokens", store.Admin, s.makeToken)
	s.handle("POST /tokens/revoke", store.Admin, func(v *visit) error {
		return v.then("/tokens", s.Tokens.Revoke(v.r.Context(), v.Name, v.field("name")))
	})
}

// makeToken answers with the page itself, since a redirect would need the secret to be kept.
func (s *site) makeToken(v *visit) error {
	asked := store.Caller{Name: strings.TrimSpace(v.field("name")), Role: store.Role(v.field("role"))}
	secret, err := s.Tokens.NewToken(v.r.Context(), v.Name, asked)
	if err != nil {
		status, message := api.Problem(s.Log, err)
		return s.showTokens(v, status, tokensPage{Asked: asked, Refusal: message})
	}
	return s.showTokens(v, http.StatusOK, tokensPage{Made: &api.NewToken{Caller: asked, Token: secret}})
}

func (s *site) showTokens(v *visit, status int, page tokensPage) (err error) {
	page.Holders, err = s.Tokens.Tokens(v.r.Context())
	if err != nil {
		return err
	}
	v.Tab = "tokens"
	return s.show(v, status, "tokens", page)
}
