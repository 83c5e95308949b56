package scan

import (
	"context"

	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/result"
)

// Views yields an answer for each sample among rendered views.
func (s *Scanner) Views(ctx context.Context, paths []string, o intake.Options, yield func(Answer) error) error {
	type scored struct {
		score *result.Result
		err   error
	}
	source := func(ctx context.Context, yield func(*Rendered) error) error {
		return Gather(ctx, s.Classifier.Model, paths, o, yield)
	}
	score := func(_ context.Context, sample *Rendered) scored {
		if sample.Status != result.OK {
			return scored{score: sample.Result}
		}
		scores, err := s.Classifier.Score(&sample.Views)
		if err == nil {
			s.Classifier.Describe(sample.Result, &scores[0])
		}
		return scored{sample.Result, err}
	}
	d := decider{allowed: s.Allowed}
	return intake.Ordered(ctx, source, score, func(*Rendered) {}, func(sample scored) error {
		if sample.err != nil {
			return sample.err
		}
		return yield(d.decide(sample.score, 0))
	})
}
