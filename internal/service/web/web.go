// Package web is the analyst's pages. All that they use is embedded.
package web

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"log/slog"
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/malkin-project/malkin/internal/present"
	"github.com/malkin-project/malkin/internal/service/api"
	"github.com/malkin-project/malkin/internal/service/store"
)

//go:embed pages assets
var files embed.FS

const cookieName = "malkin-session"

// A form without a file is small and quick. Anyone can send the one that logs in, so these bound what a stranger can tie up.
const (
	maxFormSize = 8 << 10
	maxFormTime = 10 * time.Second
)

// Backend is all of the service that the pages use.
type Backend struct {
	Uploads   api.Uploads
	Downloads api.Downloads
	Samples   api.Samples
	Reviews   Reviews
	AllowList api.AllowList
	Analyst   api.Analyst
	Models    api.Models
	ModelWork api.ModelWork
	Tokens    api.Tokens
	Audit     api.Audit
	Explain   api.Explain
	Similar   api.Similar
	Groups    api.Groups
	Learning  api.Learning
	Sessions  Sessions
	Log       *slog.Logger
}

// Sessions logs people in and out.
type Sessions interface {
	ByToken(ctx context.Context, secret string) (store.Caller, error)
	LogIn(ctx context.Context, token string) (session string, err error)
	BySession(ctx context.Context, session string) (store.Caller, error)
	LogOut(ctx context.Context, session string) error
}

type site struct {
	Backend
	mux       *http.ServeMux
	templates *template.Template
}

// A visit is one request from someone who is logged in.
type visit struct {
	store.Caller
	// CSRF must come back with every change. It is tied to the session, which scripts cannot read.
	CSRF string
	// Tab is the part of the site, and Data what its template shows.
	Tab  string
	Data any

	w http.ResponseWriter
	r *http.Request
}

// Mount adds the pages to a mux.
func Mount(mux *http.ServeMux, backend Backend) {
	s := &site{backend, mux, template.Must(present.Templates().Funcs(wording).ParseFS(files, "pages/*.html"))}
	mux.Handle("GET /assets/", http.FileServerFS(files))
	mux.HandleFunc("GET /assets/style.css", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/css; charset=utf-8")
		_, _ = w.Write(present.Style())
	})
	s.open("GET /{page}", func(*visit) error { return fmt.Errorf("%w: there is no such page", store.ErrNotFound) })
	s.loginPages()
	s.listPages()
	s.samplePages()
	s.modelPages()
	s.groupPages()
	s.tokenPages()
	s.handle("GET /audit", store.Admin, s.auditLog)
	s.handle("GET /dashboard", store.Analyst, s.dashboard)
}

// open registers a page that needs no login.
func (s *site) open(pattern string, page func(*visit) error) {
	s.mux.Handle(pattern, http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self' data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'")
		w.Header().Set("Referrer-Policy", "same-origin")
		v := &visit{w: w, r: r}
		err := v.readForm()
		if err == nil {
			err = page(v)
		}
		if err != nil {
			status, message := api.Problem(s.Log, err)
			_ = s.show(v, status, "problem", message) // there is nothing left to try
		}
	})))
}

// handle registers a page that needs a role and, if it changes anything, the CSRF token.
func (s *site) handle(pattern string, role store.Role, page func(*visit) error) {
	s.open(pattern, func(v *visit) (err error) {
		session := v.session()
		if v.Caller, err = s.Sessions.BySession(v.r.Context(), session); errors.Is(err, store.ErrNotFound) {
			return v.askToLogIn()
		} else if err != nil {
			return err
		}
		v.CSRF = fmt.Sprintf("%x", sha256.Sum256([]byte("csrf "+session)))
		if !v.May(role) {
			return s.show(v, http.StatusForbidden, "problem", "this needs the "+string(role)+" role")
		}
		sent := v.r.Header.Get("X-Csrf-Token")
		if sent == "" {
			sent = v.field("csrf")
		}
		if strings.HasPrefix(pattern, "POST") && subtle.ConstantTimeCompare([]byte(sent), []byte(v.CSRF)) != 1 {
			return s.show(v, http.StatusForbidden, "problem", "the form is not from this session; load the page again")
		}
		return page(v)
	})
}

func (v *visit) session() string {
	if c, err := v.r.Cookie(cookieName); err == nil {
		return c.Value
	}
	return ""
}

// readForm reads the request's body if it is a plain form. A multipart one is left unread.
func (v *visit) readForm() error {
	kind, _, _ := mime.ParseMediaType(v.r.Header.Get("Content-Type")) // what does not parse is no form
	if kind != "application/x-www-form-urlencoded" || v.r.ContentLength == 0 {
		return nil
	}
	_ = http.NewResponseController(v.w).SetReadDeadline(time.Now().Add(maxFormTime)) // or else the server's own holds
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, formLimit(v.r))
	if err := v.r.ParseForm(); err != nil {
		return fmt.Errorf("%w form: %s", store.ErrInvalid, err.Error())
	}
	return nil
}

func (v *visit) field(name string) string { return v.r.PostForm.Get(name) }

func (v *visit) goTo(path string) error {
	http.Redirect(v.w, v.r, path, http.StatusSeeOther)
	return nil
}

// then goes on to a page unless the change before it failed.
func (v *visit) then(path string, err error) error {
	if err != nil {
		return err
	}
	return v.goTo(path)
}

func (v *visit) setSession(session string, seconds int) {
	http.SetCookie(v.w, &http.Cookie{
		Name: cookieName, Value: session, Path: "/", MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: v.r.TLS != nil || v.r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

func (s *site) show(v *visit, status int, name string, data any) error {
	var page bytes.Buffer
	v.Data = data
	if err := s.templates.ExecuteTemplate(&page, name, v); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = page.WriteTo(v.w) // the client has gone
	return nil
}
