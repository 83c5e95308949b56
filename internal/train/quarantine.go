package train

import (
	"cmp"
	"math"
	"slices"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/evaluate"
	"github.com/malkin-project/malkin/internal/metrics"
	"github.com/malkin-project/malkin/internal/model"
)

// DefaultMaxFalsePositives can be shown with 300 clean test files.
const DefaultMaxFalsePositives = 0.01

// boundFalsePositives allows quarantine if the evidence does. The threshold is set
// above every clean validation file that was named, and then measured on the clean test files.
func (r *run) boundFalsePositives(c *model.Classifier, held, tested []evaluate.Outcome) {
	clean := func(sample int) bool { return r.classes[r.labels[sample]].Role != model.Family }
	groups := map[int]bool{}
	for _, o := range tested {
		if x := r.set.Samples[o.Sample]; clean(o.Sample) && x.Part == dataset.Test {
			groups[x.Group] = true
		}
	}
	for _, sample := range slices.Concat(r.training, r.validation) { // a copy of these proves nothing
		delete(groups, r.set.Samples[sample].Group)
	}
	limit := cmp.Or(r.MaxFalsePositives, DefaultMaxFalsePositives)
	if metrics.UpperBound(0, len(groups), 0.95) > limit {
		if r.From != nil && r.From.Quarantine != nil {
			r.note("unlike %s, this model never quarantines: %d distinct clean test files are too few to show that at most %.2f%% are named", r.From.Name, len(groups), 100*limit)
		}
		return
	}
	q := &model.Quarantine{Threshold: 0.99, CleanFiles: len(groups)}
	for _, o := range held {
		if o.Named {
			q.Threshold = max(q.Threshold, math.Nextafter(o.Confidence, 2))
		}
	}
	for _, o := range tested {
		if group := r.set.Samples[o.Sample].Group; groups[group] && clean(o.Sample) && o.Named && o.Confidence >= q.Threshold {
			groups[group] = false
			q.FalsePositives++
		}
	}
	if q.Bound = metrics.UpperBound(q.FalsePositives, q.CleanFiles, 0.95); q.Bound <= limit {
		c.Quarantine = q
	} else {
		r.note("the model never quarantines: it is sure of a family for %d of %d clean test files", q.FalsePositives, q.CleanFiles)
	}
}
