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
	s.handle("POST /samples", store.Analyst, s.upload)
	s.handle("GET /samples/{sha256}/row", store.Analyst, s.row)
}

type listPage struct {
	store.Page
	Query  store.Query
	Notice *store.Sample
	Pager  pager
}

func (s *site) list(v *visit, tab string) (err error) {
	given := v.r.URL.Query()
	p := listPage{Notice: s.justLabelled(v)}
	p.Query = store.Query{
		Review:  tab == "review",
		Text:    given.Get("q"),
		Action:  given.Get("action"),
		Verdict: given.Get("verdict"),
		Cursor:  given.Get("cursor"),
	}
	if p.Page, err = s.Samples.Search(v.r.Context(), p.Query); err != nil {
		return err
	}
	if len(p.Samples) == 0 && p.Query.Cursor != "" { // they have been dealt with since
		return v.goTo(v.linkWith(v.r.URL.Path, "cursor", ""))
	}
	if p.Previous != "" {
		p.Pager.Previous = v.linkWith(v.r.URL.Path, "cursor", p.Previous)
	}
	if p.Next != "" {
		p.Pager.Next = v.linkWith(v.r.URL.Path, "cursor", p.Next)
	}
	v.Tab = tab
	return s.show(v, http.StatusOK, "list", p)
}

// A pager has the links to the pages before and after, where there are any.
type pager struct{ Previous, Next string }

// linkWith returns a link with the visit's query, in which one parameter is changed.
func (v *visit) linkWith(path, name, value string) string {
	query := v.r.URL.Query()
	query.Del(labelledParameter)
	query.Set(name, value)
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}

// upload answers app.js with the sample's hash.
func (s *site) upload(v *visit) error {
	x, err := s.Uploads.Submit(v.r, "web: "+v.Name)
	if err != nil {
		status, message := api.Problem(s.Log, err)
		http.Error(v.w, sentence(message), status)
		return nil
	}
	_, _ = v.w.Write([]byte(x.SHA256)) // the client has gone
	return nil
}

// row answers app.js with a sample's row of a list.
func (s *site) row(v *visit) error {
	x, err := s.Samples.WithMembers(v.r.Context(), v.r.PathValue("sha256"), 0, 1)
	if err != nil {
		return err
	}
	return s.show(v, http.StatusOK, "one row", x)
}
