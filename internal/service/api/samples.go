package api

import (
	"context"
	"net/http"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/malkin-project/malkin/internal/service/store"
	"github.com/malkin-project/malkin/result"
)

// Hash is the path parameter that names a sample.
type Hash struct {
	SHA256 string `path:"sha256" pattern:"^[0-9a-fA-F]{64}$"`
}

func (h Hash) hash() string { return h.SHA256 }

// onSample adapts a handler that starts from the sample or the member which its path names.
func onSample[I interface{ hash() string }, O any](s *server, handle func(context.Context, *store.Sample, *I) (*O, error)) func(context.Context, *I) (*O, error) {
	return func(ctx context.Context, in *I) (*O, error) {
		x, err := s.Samples.SampleOrMember(ctx, (*in).hash())
		if err != nil {
			return nil, err
		}
		return handle(ctx, x, in)
	}
}

// Patience is the query parameter that waits for a result.
type Patience struct {
	Wait bool `query:"wait" doc:"Answer once the sample is analysed, or after two minutes"`
}

type submitted struct {
	Status   int
	Location string `header:"Location"`
	Body     *store.Sample
}

// Members is some of the files inside a sample.
type Members struct {
	Members []*result.Result `json:"members"`
	Total   int              `json:"total"`
}

const samplesPath = "/api/v1/samples"

func (s *server) samples() {
	route(s, "POST "+samplesPath, store.Submitter, "Submit a file", func(ctx context.Context, in *struct {
		Form
		Patience
	}) (*submitted, error) {
		x, err := s.Uploads.Submit(in.request, "api: "+actor(ctx))
		if err != nil {
			return nil, err
		} else if in.Wait {
			x = s.Uploads.Queue.Wait(ctx, x)
		}
		if x.State == store.Queued {
			return &submitted{http.StatusAccepted, samplesPath + "/" + x.SHA256, x}, nil
		}
		return &submitted{http.StatusOK, samplesPath + "/" + x.SHA256, x}, nil
	}, func(op *huma.Operation) {
		sample := s.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[store.Sample](), true, "")
		op.Errors = []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusTooManyRequests, http.StatusServiceUnavailable, http.StatusInsufficientStorage}
		op.Responses = map[string]*huma.Response{"202": {Description: "Durably queued", Content: map[string]*huma.MediaType{"application/json": {Schema: sample}}}}
	})
	s.takesFile(samplesPath)

	route(s, "GET "+samplesPath, store.Analyst, "Search samples", func(ctx context.Context, q *store.Query) (*body[store.Page], error) {
		return reply(s.Samples.Search(ctx, *q))
	})

	const one = samplesPath + "/{sha256}"
	type fetching struct {
		Hash
		Patience
	}
	route(s, "GET "+one, store.Submitter, "Get a sample, or a member of one, and its result", onSample(s, func(ctx context.Context, x *store.Sample, in *fetching) (*body[*store.Sample], error) {
		if in.Wait {
			x = s.Uploads.Queue.Wait(ctx, x)
		}
		return reply(x, nil)
	}))

	type explaining struct {
		Hash
		Class string `query:"class" doc:"The class to find the evidence for, in place of the best guess"`
	}
	route(s, "GET "+one+"/explanation", store.Analyst, "Explain a verdict", onSample(s, func(ctx context.Context, x *store.Sample, in *explaining) (*body[*result.Explanation], error) {
		e, err := s.Explain(ctx, x, in.Class)
		if err != nil {
			return nil, err
		}
		return reply(&e.Explanation, nil)
	}))

	route(s, "GET "+one+"/similar", store.Analyst, "List the most similar samples, stored or of the training data", onSample(s, func(ctx context.Context, x *store.Sample, _ *Hash) (*body[[]store.Neighbour], error) {
		return reply(s.Similar(ctx, x))
	}))

	type paging struct {
		Hash
		Skip  int `query:"skip" minimum:"0"`
		Limit int `query:"limit" minimum:"1" maximum:"1000" default:"100"`
	}
	route(s, "GET "+one+"/sightings", store.Analyst, "List the times that a sample came in, newest first", onSample(s, func(ctx context.Context, x *store.Sample, in *paging) (*body[store.Sightings], error) {
		return reply(s.Samples.Sightings(ctx, x.SHA256, in.Skip, in.Limit))
	}))

	route(s, "GET "+one+"/members", store.Analyst, "List the files inside, the most pressing first", func(ctx context.Context, in *paging) (*body[Members], error) {
		x, err := s.Samples.WithMembers(ctx, in.SHA256, in.Skip, in.Limit)
		if err != nil {
			return nil, err
		}
		return reply(Members{append([]*result.Result{}, x.Members...), x.MemberCount}, nil)
	})

	type downloading struct {
		Hash
		Form
	}
	route(s, "GET "+one+"/download", store.Analyst, "Download a sample, as a zip with the password infected", onSample(s, func(ctx context.Context, x *store.Sample, in *downloading) (*huma.StreamResponse, error) {
		send, err := s.Downloads.Start(in.request, actor(ctx), x)
		return &huma.StreamResponse{Body: func(c huma.Context) {
			_, w := humago.Unwrap(c)
			send(w)
		}}, err
	}))

	type labelling struct {
		Hash
		Body struct {
			Label    string  `json:"label" doc:"A family, benign, or unknown"`
			Replaces *string `json:"replaces,omitempty" doc:"The label that the file is expected to have, or empty for none. If it has another, the answer is 409"`
		}
	}
	route(s, "PUT "+one+"/label", store.Analyst, "Label a sample, or a member of one", func(ctx context.Context, in *labelling) (*body[*store.Sample], error) {
		return s.after(ctx, in.SHA256, s.Analyst.ReplaceLabel(ctx, actor(ctx), in.SHA256, in.Body.Label, in.Body.Replaces))
	})

	type undoing struct {
		Hash
		Label string `query:"label" required:"true" doc:"The label to take back. If the file has another, the answer is 409"`
	}
	route(s, "POST "+one+"/label/undo", store.Analyst, "Undo a label, and bring back the one that it replaced", func(ctx context.Context, in *undoing) (*body[*store.Sample], error) {
		return s.after(ctx, in.SHA256, s.Analyst.UndoLabel(ctx, actor(ctx), in.SHA256, in.Label))
	})

	route(s, "POST "+one+"/release", store.Analyst, "Release a sample, or a member of one, from quarantine", func(ctx context.Context, in *Hash) (*body[*store.Sample], error) {
		return s.after(ctx, in.SHA256, s.Analyst.Release(ctx, actor(ctx), in.SHA256))
	})

	route(s, "DELETE "+one+"/release", store.Analyst, "Undo a release", func(ctx context.Context, in *Hash) (*body[*store.Sample], error) {
		return s.after(ctx, in.SHA256, s.Analyst.UndoRelease(ctx, actor(ctx), in.SHA256))
	})

	route(s, "GET /api/v1/stats", store.Analyst, "Sum up the last 24 hours", func(ctx context.Context, _ *nothing) (*body[store.Stats], error) {
		return reply(s.Samples.Stats(ctx, 24, time.Hour))
	})
}

// after answers a change with the sample as it now is.
func (s *server) after(ctx context.Context, sha256 string, err error) (*body[*store.Sample], error) {
	if err != nil {
		return nil, err
	}
	return reply(s.Samples.SampleOrMember(ctx, sha256))
}
