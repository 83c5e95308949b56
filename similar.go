package malkin

import (
	"cmp"
	"context"
	"iter"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/hunt/similar"
	"github.com/malkin-project/malkin/result"
)

// Corpus is a set of known samples to compare files with. It is safe for concurrent use.
type Corpus struct {
	samples *similar.Corpus
}

// OpenCorpus indexes folders, archives or label files. The samples need no labels.
// A folder that has not changed since the last call comes from the user's cache. Of the options, the passwords and limits apply.
func OpenCorpus(ctx context.Context, data []string, o *Options) (*Corpus, error) {
	samples, err := similar.OfData(ctx, data, dataset.Options{Intake: o.walk()})
	if err != nil {
		return nil, err
	}
	return &Corpus{samples}, nil
}

// Corpus returns the samples that the model knows. It is an error if the model has no index.
func (m *Model) Corpus() (*Corpus, error) {
	samples, err := similar.OfModel(m.classifier.Model)
	if err != nil {
		return nil, err
	}
	return &Corpus{samples}, nil
}

// Len returns the number of distinct samples.
func (c *Corpus) Len() int { return c.samples.Len() }

// Similar yields, for every file under the paths and every member of the archives among them, the top samples
// that are most like it. If top is 0, it is 5. Of the options, the passwords and limits apply. An error ends the sequence.
func (c *Corpus) Similar(ctx context.Context, paths []string, top int, o *Options) iter.Seq2[*result.Similar, error] {
	return sequence(func(emit func(*result.Similar) error) error {
		return c.samples.Search(ctx, paths, o.walk(), cmp.Or(top, similar.DefaultTop), emit)
	})
}
