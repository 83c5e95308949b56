package web

import (
	"net/http"
	"net/url"

	"github.com/malkin-project/malkin/internal/service/api"
	"github.com/malkin-project/malkin/internal/service/store"
)

func (s *site) listPages() {
	s.handle("GET /{$}", store.Analyst, func(v *visit) error { return s.list(v, "review") })
	s.handle("GET /samples", store.Analyst, func(v *visit) error { return s.list(v, "samples") })
	s.handle("POST /samples", store.Analyst, func(v *visit) error {
		x, err := s.Uploads.Submit(v.r, "web: "+v.Name)
		if err != nil {
			status, message := api.Problem(s.Log, err)
			http.Error(v.w, message, status)
			return nil
		}
		_, _ = v.w.Write([]byte(x.SHA256))
		return nil
	})
}

func (s *site) list(v *visit, tab string) error {
	given := v.r.URL.Query()
	q := store.Query{Review: tab == "review", Text: given.Get("q"), Action: given.Get("action"), Verdict: given.Get("verdict"), Cursor: given.Get("cursor")}
	page, err := s.Samples.Search(v.r.Context(), q)
	if err != nil {
		return err
	}
	given.Set("cursor", page.Next)
	v.Tab = tab
	return s.show(v, http.StatusOK, "list", struct {
		store.Page
		Query store.Query
		More  string
	}{page, q, (&url.URL{Path: v.r.URL.Path, RawQuery: given.Encode()}).String()})
}
