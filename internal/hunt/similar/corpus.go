// Package similar finds the known samples that are most like a file, in a folder or in a model.
package similar

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/index"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/result"
)

// Corpus is the samples to compare files with. It is safe for concurrent use.
type Corpus struct {
	index *index.Index
	// samples describes each of the index's samples, but for its similarity.
	samples []result.SimilarSample
}

// Len returns the number of distinct samples.
func (c *Corpus) Len() int { return len(c.samples) }

// OfModel returns a model's known samples.
func OfModel(m *model.Model) (*Corpus, error) {
	if m.Index == nil {
		return nil, fmt.Errorf("model %s has no index of known samples; train it again with --index, or compare with a folder by --in", m.Name)
	}
	c := &Corpus{index: m.Index}
	for sample := range m.Index.Samples {
		c.samples = append(c.samples, result.SimilarSample{KnownSample: m.Cite(index.Neighbour{Sample: sample})})
	}
	return c, nil
}

// OfData returns the samples of data sets, which need no labels. Folders that have not changed come from a cache.
func OfData(ctx context.Context, paths []string, o dataset.Options) (*Corpus, error) {
	cache, err := openCache(paths, o)
	if err != nil {
		return nil, err
	}
	if c := cache.get(); c != nil {
		return c, nil
	}
	o.KeepUnlabelled = true
	o.TokensOnly = true
	set, err := dataset.Load(ctx, paths, o)
	if err != nil {
		return nil, err
	}
	c, err := indexSet(set)
	if err != nil {
		return nil, err
	}
	if len(set.Unreadable) == 0 { // so that each run names what was left out
		cache.put(c)
	}
	return c, nil
}

// indexSet puts every sample in one class, so that labels, which may be mere folder names, change no similarity.
func indexSet(set *dataset.Set) (*Corpus, error) {
	var entries []index.Entry
	for i, x := range set.Samples {
		t, err := set.TokensOf(i)
		if err != nil {
			return nil, err
		}
		if t != nil {
			entries = append(entries, index.Entry{Sample: index.Sample{SHA256: x.SHA256, Digest: x.Digest}, Tokens: t.Smallest()})
		}
	}
	if entries == nil {
		return nil, errors.New("the data holds images with no .tokens files; give the samples themselves, or --input files to compare with the images' bytes")
	}
	c := &Corpus{index: index.New(1).Changed(index.Change{Classes: 1, Add: entries})}
	c.samples = make([]result.SimilarSample, len(c.index.Samples))
	for _, x := range set.Samples {
		known := index.Sample{SHA256: x.SHA256, Digest: x.Digest}
		position := c.index.Find(known)
		if position < 0 || c.samples[position].Path != "" {
			continue // it has no tokens, or is a copy
		}
		described := &c.samples[position]
		described.Path = result.Escape(x.Name)
		described.Label = set.Classes[x.Class]
		if known.HasSHA256() {
			described.SHA256 = hex.EncodeToString(x.SHA256[:])
		}
	}
	return c, nil
}
