package similar

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"math"

	"github.com/malkin-project/malkin/internal/index"
	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/tokens"
	"github.com/malkin-project/malkin/result"
)

// DefaultTop is how many samples are listed for a file.
const DefaultTop = 5

// Search yields the top samples for each file under the paths, in order. An archive stands for its members,
// and a packed program for its content.
func (c *Corpus) Search(ctx context.Context, paths []string, o intake.Options, top int, yield func(*result.Similar) error) error {
	if top < 1 {
		return fmt.Errorf("--top must be at least 1, not %d", top)
	}
	search := func(ctx context.Context, f *intake.File) *result.Similar {
		if f.Container != "" && !f.Package && f.Err == nil {
			return nil
		}
		found := &result.Similar{Path: result.Escape(f.Name), Matches: []result.SimilarSample{}}
		err := f.Err
		if f.Status.Complete() {
			err = nil
		}
		if err == nil || f.Package && f.Readable() { // an installer that cannot be opened still has bytes of its own
			err = cmp.Or(c.compare(ctx, f, o.Limits, top, found), err)
		}
		if err != nil {
			found.Error = result.Escape(err.Error())
		}
		return found
	}
	return intake.Map(ctx, intake.Paths(paths, o.KeepPacked()), search, func(found *result.Similar) error {
		if found == nil {
			return nil
		}
		return yield(found)
	})
}

func (c *Corpus) compare(ctx context.Context, f *intake.File, limits intake.Limits, top int, found *result.Similar) error {
	f, err := f.Content(ctx, limits)
	if err != nil {
		return err
	}
	defer f.Close()
	own, digest, err := tokens.Read(f.Reader(ctx), f.Size)
	if err == nil && f.Hash != nil {
		digest, err = f.Hash.Sum(ctx)
	}
	if err != nil {
		return err
	}
	found.SHA256 = hex.EncodeToString(digest[:])
	nearest := c.index.Match(index.Query{Tokens: own, Neighbours: top}).Nearest
	for _, n := range nearest {
		match := c.samples[n.Sample]
		match.Similarity = math.Round(n.Similarity*1e6) / 1e6
		match.Strings = []string{}
		found.Matches = append(found.Matches, match)
	}
	words, err := findTellingWords(f.Reader(ctx), c.index.Known(own, tokens.Words))
	for i := 0; i < len(nearest) && err == nil; i++ {
		found.Matches[i].Strings, err = words.sharedWith(nearest[i].Sample)
	}
	return err
}
