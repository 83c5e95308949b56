package similar

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/malkin-project/malkin/internal/index"
	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/tokens"
	"github.com/malkin-project/malkin/result"
)

// DefaultTop is how many samples are listed for a file.
const DefaultTop = 5

const (
	shownStrings    = 5
	maxStringLength = 80
)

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
	sum := sha256.New()
	collector := tokens.NewCollector(f.Size)
	if _, err := io.Copy(io.MultiWriter(sum, collector), f.Reader(ctx)); err != nil {
		return err
	}
	digest := [sha256.Size]byte(sum.Sum(nil))
	if f.Hash != nil {
		if digest, err = f.Hash.Sum(ctx); err != nil {
			return err
		}
	}
	found.SHA256 = hex.EncodeToString(digest[:])
	own := collector.Tokens()

	var shared [][]index.SharedToken
	for _, n := range c.index.Match(index.Query{Tokens: own, Neighbours: top}).Nearest {
		match := c.samples[n.Sample]
		match.Similarity = math.Round(n.Similarity*1e6) / 1e6
		found.Matches = append(found.Matches, match)
		shared = append(shared, tellingWords(c.index.Shared(own, n.Sample)))
	}
	texts, err := wordTexts(f.Reader(ctx), slices.Concat(shared...))
	for i, words := range shared {
		found.Matches[i].Strings = longest(words, texts)
	}
	return err
}

// tellingWords keeps the shared words that are not common in other programs.
func tellingWords(shared []index.SharedToken) []index.SharedToken {
	return slices.DeleteFunc(shared, func(t index.SharedToken) bool { return t.Kind != tokens.Words || t.Evidence == 0 })
}

// wordTexts finds what some words' hashes stand for in a file.
func wordTexts(file *io.SectionReader, words []index.SharedToken) (map[uint32]string, error) {
	texts := map[uint32]string{}
	missing := map[uint32]bool{}
	for _, word := range words {
		missing[word.Hash] = true
	}
	if len(missing) == 0 {
		return texts, nil
	}
	wanted := func(kind tokens.Kind, hash uint32) bool { return kind == tokens.Words && missing[hash] }
	err := tokens.Locate(file, wanted, func(o tokens.Occurrence) {
		delete(missing, o.Hash)
		raw := make([]byte, min(o.Length, 2*maxStringLength))
		n, _ := file.ReadAt(raw, o.Offset) // it was read just now
		text := bytes.ReplaceAll(raw[:n], []byte{0}, nil)
		texts[o.Hash] = string(text[:min(len(text), maxStringLength)])
	})
	return texts, err
}

// longest returns the few words that say most: short ones are often chance runs of machine code.
func longest(words []index.SharedToken, texts map[uint32]string) []string {
	const longEnough = 24
	worth := func(t index.SharedToken) float64 { return t.Evidence * float64(min(len(texts[t.Hash]), longEnough)) }
	slices.SortStableFunc(words, func(a, b index.SharedToken) int { return cmp.Compare(worth(b), worth(a)) })
	shown := []string{}
	for _, word := range words[:min(len(words), shownStrings)] {
		shown = append(shown, texts[word.Hash])
	}
	return shown
}
