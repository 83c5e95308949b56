// Package api is the service's HTTP API.
package api

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/malkin-project/malkin/internal/service/jobs"
	"github.com/malkin-project/malkin/internal/service/store"
)

type server struct {
	Backend
	api huma.API
}

// Mount adds the API, its OpenAPI document, the health check and the metrics to a mux.
func Mount(mux *http.ServeMux, backend Backend) {
	config := huma.DefaultConfig("Malkin", "1")
	config.DocsPath = "" // that page loads scripts from a CDN
	config.SchemasPath, config.CreateHooks = "", nil
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	s := &server{Backend: backend, api: humago.New(mux, config)}
	s.api.UseMiddleware(s.authenticate)
	s.samples()
	s.administration()
	s.models()
	s.groups()
	s.learning()
	// A sample has the fields of a result only once it is analysed.
	config.Components.Schemas.Map()["Sample"].Required = []string{"sha256", "name", "size", "state", "source", "received"}

	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, r *http.Request) {
		if s.Ping(r.Context()) != nil {
			http.Error(w, "the database does not answer", http.StatusServiceUnavailable)
			return
		}
		_, _ = w.Write([]byte("ok\n"))
	})
	metrics := promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{})
	route(s, "GET /metrics", store.Submitter, "Prometheus metrics", func(context.Context, *struct{}) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(c huma.Context) {
			r, w := humago.Unwrap(c)
			metrics.ServeHTTP(w, r)
		}}, nil
	})
}

type callerKey struct{}

func actor(ctx context.Context) string { return ctx.Value(callerKey{}).(store.Caller).Name }

// authenticate runs before an operation reads any of its body.
func (s *server) authenticate(c huma.Context, next func(huma.Context)) {
	scheme, token, _ := strings.Cut(c.Header("Authorization"), " ")
	caller, err := s.Tokens.ByToken(c.Context(), strings.TrimSpace(token))
	role := store.Role(c.Operation().Security[0]["token"][0])
	switch {
	case errors.Is(err, store.ErrNotFound) || !strings.EqualFold(scheme, "Bearer"):
		c.SetHeader("WWW-Authenticate", "Bearer")
		_ = huma.WriteErr(s.api, c, http.StatusUnauthorized, "this needs a valid token, as Authorization: Bearer TOKEN")
	case err != nil:
		status, message := Problem(s.Log, err)
		_ = huma.WriteErr(s.api, c, status, message)
	case !caller.May(role):
		_ = huma.WriteErr(s.api, c, http.StatusForbidden, "this needs the "+string(role)+" role")
	default:
		next(huma.WithValue(c, callerKey{}, caller))
	}
}

// Problem returns the status for an error, and what a client may be told of it. The rest is logged.
func Problem(log *slog.Logger, err error) (status int, message string) {
	for _, known := range []struct {
		error
		status int
	}{
		{jobs.ErrTooLarge, http.StatusRequestEntityTooLarge}, {jobs.ErrQueueFull, http.StatusTooManyRequests},
		{store.ErrInvalid, http.StatusBadRequest}, {store.ErrConflict, http.StatusConflict}, {store.ErrNotFound, http.StatusNotFound},
	} {
		if errors.Is(err, known.error) && !errors.Is(err, jobs.ErrStorage) {
			return known.status, err.Error()
		}
	}
	if errors.Is(err, os.ErrDeadlineExceeded) && !errors.Is(err, jobs.ErrStorage) {
		return http.StatusRequestTimeout, "the upload took longer than the limit"
	}
	if !errors.Is(err, context.Canceled) {
		log.Error("a request failed", "error", err)
	}
	if errors.Is(err, jobs.ErrStorage) && store.IsDiskFull(err) {
		return http.StatusInsufficientStorage, jobs.ErrStorage.Error() + ": the disk is full"
	} else if errors.Is(err, jobs.ErrStorage) {
		return http.StatusServiceUnavailable, jobs.ErrStorage.Error() + "; send it again later"
	}
	return http.StatusServiceUnavailable, "the service cannot answer just now; its log has the cause"
}

// route registers an operation, which needs a token with a role.
func route[I, O any](s *server, pattern string, role store.Role, summary string, handle func(context.Context, *I) (*O, error), adjust ...func(*huma.Operation)) {
	method, path, _ := strings.Cut(pattern, " ")
	op := huma.Operation{
		OperationID: huma.GenerateOperationID(method, path, new(O)), Method: method, Path: path,
		Summary: summary, Security: []map[string][]string{{"token": {string(role)}}},
	}
	for _, f := range adjust {
		f(&op)
	}
	huma.Register(s.api, op, func(ctx context.Context, in *I) (*O, error) {
		out, err := handle(ctx, in)
		if err == nil {
			return out, nil
		}
		status, message := Problem(s.Log, err)
		err = huma.NewError(status, message)
		if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
			err = huma.ErrorWithHeaders(err, http.Header{"Retry-After": {"5"}})
		}
		return nil, err
	})
}

// body is a response that is only its JSON.
type body[T any] struct{ Body T }

func reply[T any](v T, err error) (*body[T], error) { return &body[T]{v}, err }

type nothing = struct{}
