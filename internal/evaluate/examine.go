package evaluate

import (
	"context"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/view"
)

// Each applies judge to the views of some samples, a few at a time, and tells step how many are done.
func Each[T any](ctx context.Context, set *dataset.Set, samples []int, judge func([]*view.Views) ([]T, error), step func(done int)) ([]T, error) {
	all := make([]T, 0, len(samples))
	err := set.Chunks(ctx, samples, func(_ int, views []*view.Views) error {
		judged, err := judge(views)
		all = append(all, judged...)
		step(len(all))
		return err
	})
	return all, err
}
