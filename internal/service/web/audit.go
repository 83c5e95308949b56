package web

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/malkin-project/malkin/internal/service/store"
)

const eventsPerPage = 100

type auditPage struct {
	Query  store.AuditQuery
	Events []store.Event
	// Newest and Older are the addresses of those pages, where there are any.
	Newest, Older string
}

func (s *site) auditLog(v *visit) (err error) {
	given := v.r.URL.Query()
	page := auditPage{Query: store.AuditQuery{
		Actor:   strings.TrimSpace(given.Get("actor")),
		Event:   strings.TrimSpace(given.Get("event")),
		Subject: strings.TrimSpace(given.Get("subject")),
		Limit:   eventsPerPage + 1,
	}}
	if before := given.Get("before"); before != "" {
		page.Query.Before, err = time.Parse(time.RFC3339Nano, before)
		if err != nil {
			return fmt.Errorf("%w: before must be a time such as 2027-01-31T12:00:00Z", store.ErrInvalid)
		}
		given.Del("before")
		page.Newest = "/audit?" + given.Encode()
	}
	page.Events, err = s.Audit(v.r.Context(), page.Query)
	if err != nil {
		return err
	}
	if len(page.Events) > eventsPerPage {
		page.Events = page.Events[:eventsPerPage]
		given.Set("before", page.Events[eventsPerPage-1].At.Format(time.RFC3339Nano))
		page.Older = "/audit?" + given.Encode()
	}
	v.Tab = "audit"
	return s.show(v, http.StatusOK, "audit", page)
}
