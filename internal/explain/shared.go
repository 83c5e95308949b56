package explain

import (
	"cmp"
	"slices"

	"github.com/malkin-project/malkin/internal/index"
	"github.com/malkin-project/malkin/internal/tokens"
	"github.com/malkin-project/malkin/result"
)

const (
	maxCited   = 3
	maxStrings = 30
	maxText    = 200 // letters of one string
	// searchedNeighbours is how many of the nearest samples are looked through for those of the class.
	searchedNeighbours = 4096
)

// A sharedToken is one that the file shares with some of the cited samples.
type sharedToken struct {
	index.SharedToken
	// holders are positions in the explanation's KnownSamples.
	holders []int
	place   *place
}

// cite lists the known samples of the class that the file is most like, and gathers the tokens that it shares with them.
func (x *explainer) cite() {
	if x.judge.fused == nil {
		return
	}
	type key struct {
		kind tokens.Kind
		hash uint32
	}
	m := x.judge.fused.Model
	positions := map[key]int{}
	for holder, n := range x.nearestOfClass() {
		cited := result.CitedSample{KnownSample: m.Cite(n)}
		if m.Index.Samples[n.Sample].SHA256 == copySHA256 {
			original := x.model.Index.Find(*x.judge.own)
			cited.KnownSample = x.model.Cite(index.Neighbour{Sample: original, Similarity: n.Similarity})
		}
		for _, token := range m.Index.Shared(x.Images.Tokens, n.Sample) {
			cited.Tokens++
			if token.Evidence > 0 {
				cited.Distinctive++
			}
			k := key{token.Kind, token.Hash}
			if _, seen := positions[k]; !seen {
				positions[k] = len(x.shared)
				x.shared = append(x.shared, sharedToken{SharedToken: token})
			}
			shared := &x.shared[positions[k]]
			shared.holders = append(shared.holders, holder)
		}
		x.KnownSamples = append(x.KnownSamples, cited)
	}
	if x.score.Match.Classes[x.class].Evidence == 0 {
		x.note("it shares nothing distinctive with any known %s sample", x.Class)
	}
}

// nearestOfClass returns the nearest samples of the class. The one that gave the most evidence is among them.
func (x *explainer) nearestOfClass() (nearest []index.Neighbour) {
	ix := x.judge.fused.Index
	match := ix.Match(index.Query{Tokens: x.Images.Tokens, Neighbours: searchedNeighbours})
	best := match.Classes[x.class]
	for _, n := range match.Nearest {
		switch {
		case ix.Samples[n.Sample].Class != x.class:
		case len(nearest) < maxCited:
			nearest = append(nearest, n)
		case best.Evidence > 0 && n.Sample == best.Witness:
			nearest[maxCited-1] = n
		}
	}
	return nearest
}

// findShared lists the strings and the ranges that the file shares with the cited samples.
func (x *explainer) findShared() (err error) {
	if x.judge.fused == nil {
		return nil
	}
	x.places, err = locate(x.reader(), x.Images.Tokens)
	if err != nil {
		return err
	}
	for i, token := range x.shared {
		x.shared[i].place = x.places.find(token.Kind, token.Hash)
	}
	x.shared = slices.DeleteFunc(x.shared, func(t sharedToken) bool { return len(t.place.spans) == 0 })
	slices.SortStableFunc(x.shared, func(a, b sharedToken) int {
		return cmp.Or(
			cmp.Compare(b.Evidence, a.Evidence),
			cmp.Compare(b.Similarity, a.Similarity),
			cmp.Compare(len(b.holders), len(a.holders)),
			// Short words in code are mostly chance.
			cmp.Compare(min(b.place.first.Letters(), 16), min(a.place.first.Letters(), 16)),
			cmp.Compare(a.place.first.Offset, b.place.first.Offset),
		)
	})
	x.SharedRanges = x.clusterShared()
	x.SharedStrings, err = x.stringsIn(span{0, x.data.Size()}, maxStrings)
	return err
}

// stringsIn returns the most distinctive of the shared words that first occur in a span.
func (x *explainer) stringsIn(s span, limit int) (found []result.SharedString, err error) {
	for _, token := range x.shared {
		o := token.place.first
		if token.Kind != tokens.Words || o.Offset < s.from || o.Offset >= s.to {
			continue
		}
		text, err := o.Text(x.data, maxText)
		if err != nil {
			return nil, err
		}
		found = append(found, result.SharedString{
			Text:            text,
			Offset:          o.Offset,
			Length:          o.Length,
			Wide:            o.Wide,
			Distinctiveness: token.Evidence,
			Samples:         token.holders,
		})
		if len(found) == limit {
			break
		}
	}
	return found, nil
}
