package scan

import (
	"context"
	"slices"

	"github.com/malkin-project/malkin/internal/intake"
)

// scoredAlone is how many files a scan scores one by one before it starts on batches.
// A batch needs its own compiled network, which a short scan would not repay.
const scoredAlone = 64

// batchSize is how many files to score at once. A small network spends
// much of its time on reading its weights, which a batch does only once.
func (s *Scanner) batchSize() int {
	if s.Annotate != nil || s.Classifier.Cascade != nil {
		return 1
	}
	return s.Classifier.Panels[0].CoreBatch()
}

// inBatches reads files on all cores, scores them in batches on all cores, and emits them in the source's order.
func (s *Scanner) inBatches(ctx context.Context, source intake.Source, size int, emit func(*examined) error) error {
	batches := func(ctx context.Context, yield func([]*examined) error) error {
		var batch []*examined
		seen := 0
		err := intake.Map(ctx, source, s.examine, func(file *examined) error {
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
	score := func(_ context.Context, batch []*examined) []*examined {
		s.scoreBatch(batch, size)
		return batch
	}
	return intake.Ordered(ctx, batches, score, func([]*examined) {}, func(batch []*examined) error {
		for _, file := range batch {
			if err := emit(file); err != nil {
				return err
			}
		}
		return nil
	})
}

// scoreBatch scores a full batch together. Fewer files are faster one by one.
func (s *Scanner) scoreBatch(batch []*examined, size int) {
	if len(batch) == size && !slices.ContainsFunc(batch, func(file *examined) bool { return file.views == nil }) {
		s.score(batch...)
		return
	}
	for _, file := range batch {
		s.score(file)
	}
}
