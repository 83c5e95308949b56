package api

import (
	"context"

	"github.com/malkin-project/malkin/internal/service/store"
)

// Learning says what has become of the labels.
type Learning interface {
	LessonCounts(ctx context.Context) ([]store.LessonCount, error)
	ApproveLessons(ctx context.Context, actor, label string) error
	Retraining(ctx context.Context) (store.Retraining, error)
}

func (s *server) learning() {
	route(s, "GET /api/v1/lessons", store.Analyst, "Sum up what the index has learnt from labels", func(ctx context.Context, _ *nothing) (*body[[]store.LessonCount], error) {
		return reply(s.Learning.LessonCounts(ctx))
	})

	type approval struct {
		Label string `json:"label"`
	}
	route(s, "POST /api/v1/lessons/approve", store.Admin, "Teach the lessons of a label that wait for an admin", func(ctx context.Context, in *body[approval]) (*body[[]store.LessonCount], error) {
		if err := s.Learning.ApproveLessons(ctx, actor(ctx), in.Body.Label); err != nil {
			return nil, err
		}
		return reply(s.Learning.LessonCounts(ctx))
	})

	route(s, "GET /api/v1/models/retrain", store.Analyst, "Get the state of the latest retraining", func(ctx context.Context, _ *nothing) (*body[store.Retraining], error) {
		return reply(s.Learning.Retraining(ctx))
	})
}
