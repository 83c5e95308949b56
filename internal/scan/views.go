package scan

import (
	"context"

	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/result"
)

// Views yields an answer for each sample among rendered views.
func (s *Scanner) Views(ctx context.Context, paths []string, o intake.Options, yield func(Answer) error) error {
	source := func(ctx context.Context, yield func(*examined) error) error {
		return Gather(ctx, s.Classifier.Model, paths, o, func(sample *Rendered) error {
			waiting := &examined{Result: sample.Result}
			if sample.Status == result.OK {
				waiting.views = &sample.Views
			}
			return yield(waiting)
		})
	}
	return s.answerInBatches(ctx, source, yield)
}
