package api

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/malkin-project/malkin/internal/service/store"
)

func (s *server) models() {
	type named struct {
		ID string `path:"id"`
	}
	live := func(ctx context.Context, err error) (*body[store.Model], error) {
		if err != nil {
			return nil, err
		}
		return reply(s.Models.LiveModel(ctx))
	}
	route(s, "GET /api/v1/models", store.Analyst, "List the models", func(ctx context.Context, _ *nothing) (*body[[]store.Model], error) {
		return reply(s.Models.Models(ctx))
	})
	route(s, "POST /api/v1/models", store.Admin, "Upload a model, which then waits to be promoted", func(ctx context.Context, in *Form) (*body[map[string]string], error) {
		added := map[string]string{}
		return reply(added, s.Uploads.withFile(in.request, func(_ string, content io.Reader) (err error) {
			added["id"], err = s.AddModel(ctx, actor(ctx), content)
			return err
		}))
	})
	s.takesFile("/api/v1/models")
	route(s, "GET /api/v1/models/{id}/download", store.Admin, "Download a model's file", func(ctx context.Context, in *named) (*huma.StreamResponse, error) {
		data, closer, err := s.OpenModel(ctx, in.ID)
		return &huma.StreamResponse{Body: func(c huma.Context) {
			defer closer.Close()
			c.SetHeader("Content-Type", "application/octet-stream")
			c.SetHeader("Content-Length", fmt.Sprint(data.Size()))
			_, _ = io.Copy(c.BodyWriter(), data) // the client sees from the length that it was cut short
		}}, err
	})
	route(s, "POST /api/v1/models/{id}/promote", store.Admin, "Make a model live", func(ctx context.Context, in *named) (*body[store.Model], error) {
		return live(ctx, s.ModelWork.Promote(ctx, actor(ctx), in.ID, ""))
	})
	route(s, "POST /api/v1/models/rollback", store.Admin, "Return to the model that was live before", func(ctx context.Context, in *struct {
		To string `query:"to" doc:"The model to return to. With it, a request that is sent twice goes back only once."`
	}) (*body[store.Model], error) {
		return live(ctx, s.ModelWork.RollBack(ctx, actor(ctx), in.To))
	})
	route(s, "POST /api/v1/models/retrain", store.Admin, "Queue fine-tuning on the analysts' labels", func(ctx context.Context, _ *nothing) (*nothing, error) {
		return nil, s.ModelWork.Retrain(ctx, actor(ctx))
	}, func(op *huma.Operation) { op.DefaultStatus = http.StatusAccepted })
}
