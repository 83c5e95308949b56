package scan

import (
	"context"

	"github.com/malkin-project/malkin/internal/intake"
)

// scoredAlone is how many files a scan scores one by one before it starts on batches.
// A batch needs its own compiled network, which a short scan would not repay.
const scoredAlone = 64

// An examinedSource yields files that wait for their scores.
type examinedSource func(ctx context.Context, yield func(*examined) error) error

// answerInBatches scores a source's files with a batch on each core, and yields their answers in the source's order.
// A network spends much of its time on reading its weights, which a batch does only once.
func (s *Scanner) answerInBatches(ctx context.Context, source examinedSource, yield func(Answer) error) error {
	onCore := *s
	onCore.Classifier = s.Classifier.OnOneCore()
	size := s.Classifier.CoreBatch()
	batches := func(ctx context.Context, yield func([]*examined) error) error {
		var batch []*examined
		seen := 0
		err := source(ctx, func(file *examined) error {
			batch = append(batch, file)
			seen++
			if len(batch) < size && seen > scoredAlone {
				return nil
			}
			full := batch
			batch = nil
			return yield(full)
		})
		if lastErr := yield(batch); err == nil {
			return lastErr
		}
		return err
	}
	work := func(_ context.Context, batch []*examined) []*examined {
		onCore.score(batch...)
		return batch
	}
	d := decider{allowed: s.Allowed}
	return intake.Ordered(ctx, batches, work, func([]*examined) {}, func(batch []*examined) error {
		for _, file := range batch {
			if err := yield(d.decide(file.Result, file.depth)); err != nil {
				return err
			}
		}
		return nil
	})
}
