package web

import (
	"errors"
	"net/http"
	"strings"

	"github.com/malkin-project/malkin/internal/service/store"
)

func (s *site) loginPages() {
	s.open("GET /login", func(v *visit) error { return s.show(v, http.StatusOK, "login", "") })
	s.open("POST /login", s.logIn)
	s.handle("POST /logout", store.Analyst, s.logOut)
}

func (s *site) logIn(v *visit) error {
	token := strings.TrimSpace(v.field("token"))
	caller, err := s.Sessions.ByToken(v.r.Context(), token)
	if errors.Is(err, store.ErrNotFound) || err == nil && !caller.May(store.Analyst) {
		return s.show(v, http.StatusUnauthorized, "login", "That is not the token of an analyst or an admin.")
	} else if err != nil {
		return err
	}
	session, err := s.Sessions.LogIn(v.r.Context(), token)
	if err == nil {
		v.setSession(session, int(store.SessionLength.Seconds()))
	}
	return v.then("/", err)
}

func (s *site) logOut(v *visit) error {
	v.setSession("", -1)
	return v.then("/login", s.Sessions.LogOut(v.r.Context(), v.session()))
}
