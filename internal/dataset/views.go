package dataset

import (
	"context"
	"fmt"

	"github.com/malkin-project/malkin/internal/tokens"
	"github.com/malkin-project/malkin/internal/view"
)

// Views returns a sample's images and tokens.
func (s *Set) Views(sample int) (*view.Views, error) {
	return s.read(sample, s.Samples[sample].stored, sections{images: true, tokens: true})
}

// Images is [Set.Views] without the tokens.
func (s *Set) Images(sample int) (*view.Views, error) {
	return s.read(sample, s.Samples[sample].stored, sections{images: true})
}

// TokensOf returns a sample's tokens, or nil if it has none. Those of a raw file are uncut, as a scan sees them.
func (s *Set) TokensOf(sample int) (*tokens.Tokens, error) {
	x := &s.Samples[sample]
	if !x.HasTokens {
		return nil, nil
	}
	v, err := s.read(sample, x.stored[len(x.stored)-1:], sections{tokens: true})
	if err != nil {
		return nil, err
	}
	return v.Tokens, nil
}

func (s *Set) read(sample int, parts []stored, wanted sections) (*view.Views, error) {
	v, err := s.cache.views(parts, wanted)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Samples[sample].Name, err)
	}
	return v, nil
}

// Chunks calls f with the views of a few samples at a time, and with their position in samples.
func (s *Set) Chunks(ctx context.Context, samples []int, f func(start int, views []*view.Views) error) error {
	const size = 32
	for start := 0; start < len(samples); start += size {
		views := make([]*view.Views, min(size, len(samples)-start))
		err := ctx.Err()
		for i := 0; i < len(views) && err == nil; i++ {
			views[i], err = s.Views(samples[start+i])
		}
		if err == nil {
			err = f(start, views)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
