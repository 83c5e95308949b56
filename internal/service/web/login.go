package web

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/malkin-project/malkin/internal/service/store"
)

type loginPage struct {
	// Next is the page to go to afterwards.
	Next    string
	Problem string
}

func (s *site) loginPages() {
	s.open("GET /login", func(v *visit) error {
		return s.show(v, http.StatusOK, "login", loginPage{Next: ownPage(v.r.URL.Query().Get("next"))})
	})
	s.open("POST /login", s.logIn)
	s.handle("POST /logout", store.Analyst, s.logOut)
}

// askToLogIn goes to the login, and from there to the page that was asked for or, for a form, the page that it was on.
func (v *visit) askToLogIn() error {
	next := v.r.URL.RequestURI()
	if v.r.Method == http.MethodPost {
		next = "/"
		if from, err := url.Parse(v.r.Referer()); err == nil {
			next = from.RequestURI()
		}
	}
	if next == "/" {
		return v.goTo("/login")
	}
	return v.goTo("/login?next=" + url.QueryEscape(next))
}

// ownPage returns an address if it is a path on this site, or else the review queue's. Browsers read \ as /.
func ownPage(address string) string {
	_, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(address, "/") || strings.HasPrefix(address, "//") || strings.Contains(address, `\`) {
		return "/"
	}
	return address
}

func (s *site) logIn(v *visit) error {
	next := ownPage(v.field("next"))
	token := strings.TrimSpace(v.field("token"))
	caller, err := s.Sessions.ByToken(v.r.Context(), token)
	if errors.Is(err, store.ErrNotFound) || err == nil && !caller.May(store.Analyst) {
		return s.show(v, http.StatusUnauthorized, "login", loginPage{Next: next, Problem: "That is not the token of an analyst or an admin."})
	} else if err != nil {
		return err
	}
	session, err := s.Sessions.LogIn(v.r.Context(), token)
	if err == nil {
		v.setSession(session, int(store.SessionLength.Seconds()))
	}
	return v.then(next, err)
}

func (s *site) logOut(v *visit) error {
	v.setSession("", -1)
	return v.then("/login", s.Sessions.LogOut(v.r.Context(), v.session()))
}
