package service

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/malkin-project/malkin/internal/service/api"
	"github.com/malkin-project/malkin/internal/service/jobs"
	"github.com/malkin-project/malkin/internal/service/web"
)

// maxHeaderBytes bounds what is held of a request before its token is checked. net/http's default is 1 MB.
const maxHeaderBytes = 32 << 10

// handler serves the API and the pages, and hands each the parts of the service that it uses.
func (c *Config) handler(s *jobs.Service) http.Handler {
	uploads := api.Uploads{Queue: s, MaxSize: c.Jobs.MaxUpload}
	downloads := api.Downloads{Open: s.OpenFile, Record: s.Store.Record, Log: c.Log}
	mux := http.NewServeMux()
	api.Mount(mux, api.Backend{
		Uploads:   uploads,
		Downloads: downloads,
		Samples:   s.Store,
		Analyst:   s.Store,
		AllowList: s.Store,
		Models:    s.Store,
		ModelWork: s,
		Tokens:    s.Store,
		Audit:     s.Store.Audit,
		Explain:   s.Explain,
		Similar:   s.Similar,
		Groups:    s,
		Learning:  s.Store,
		AddModel:  s.AddUploadedModel,
		OpenModel: s.Store.OpenModel,
		Ping:      s.Store.Ping,
		Metrics:   s.Metrics,
		Log:       c.Log,
	})
	web.Mount(mux, web.Backend{
		Uploads:   uploads,
		Reviews:   s.Store,
		AllowList: s.Store,
		Downloads: downloads,
		Samples:   s.Store,
		Analyst:   s.Store,
		Models:    s.Store,
		ModelWork: s,
		Audit:     s.Store.Audit,
		Explain:   s.Explain,
		Similar:   s.Similar,
		Groups:    s,
		Learning:  s.Store,
		Tokens:    s.Store,
		Sessions:  s.Store,
		Log:       c.Log,
	})
	timed := promhttp.InstrumentHandlerDuration(s.Metrics.Requests, mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if r.ContentLength != 0 { // net/http lifts the deadline once the body is read
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(c.UploadTime))
		}
		timed.ServeHTTP(w, r)
	})
}
