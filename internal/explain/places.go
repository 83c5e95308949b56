package explain

import (
	"io"
	"slices"

	"github.com/malkin-project/malkin/internal/tokens"
)

// A span is the bytes from one offset up to another.
type span struct{ from, to int64 }

func (s span) length() int64 { return s.to - s.from }

const (
	// maxSpans is how many separate places of one token are remembered.
	maxSpans = 12
	// repeatGap is how near to each other a token's occurrences must lie to count as one place.
	repeatGap = 256
)

// A place says where one token lies.
type place struct {
	first tokens.Occurrence
	spans []span
	// rest covers all occurrences for which spans had no room.
	rest span
}

func (p *place) add(o tokens.Occurrence) {
	s := span{o.Offset, o.Offset + o.Length}
	if len(p.spans) == 0 {
		p.first = o
		p.spans = append(p.spans, s)
		return
	}
	last := &p.spans[len(p.spans)-1]
	switch {
	case s.from <= last.to+repeatGap && last.from <= s.to+repeatGap:
		*last = last.join(s)
	case len(p.spans) < maxSpans:
		p.spans = append(p.spans, s)
	case p.rest.length() == 0:
		p.rest = s
	default:
		p.rest = p.rest.join(s)
	}
}

func (s span) join(other span) span { return span{min(s.from, other.from), max(s.to, other.to)} }

// lostTo reports whether blanking some spans, which are merged, breaks every occurrence.
func (p *place) lostTo(blanked []span) bool {
	survives := func(s span) bool {
		return !slices.ContainsFunc(blanked, func(b span) bool {
			return b.from < s.from+p.first.Length && b.to > s.to-p.first.Length
		})
	}
	if len(p.spans) == 0 || p.rest.length() > 0 && survives(p.rest) {
		return false
	}
	return !slices.ContainsFunc(p.spans, survives)
}

// places says where each of a file's tokens lies, in memory that does not grow with the file.
// It gives the tokens of any blanked copy, with no need to read the file again.
type places struct {
	tokens *tokens.Tokens
	// of follows the hashes of each kind.
	of [tokens.Kinds][]place
}

func locate(data io.Reader, t *tokens.Tokens) (*places, error) {
	p := &places{tokens: t}
	for kind, sketch := range t {
		p.of[kind] = make([]place, len(sketch.Hashes))
	}
	wanted := func(kind tokens.Kind, hash uint32) bool {
		// Four zeros, whose hash is 0, outlast any blanking.
		return hash <= t[kind].Limit && (hash != 0 || kind != tokens.Grams)
	}
	var recent [tokens.Kinds][4096]*place // spares a search for each byte of a repeating pattern
	return p, tokens.Locate(data, wanted, func(o tokens.Occurrence) {
		slot := &recent[o.Kind][o.Hash%4096]
		if *slot == nil || (*slot).first.Hash != o.Hash {
			*slot = p.find(o.Kind, o.Hash)
		}
		if *slot != nil {
			(*slot).add(o)
		}
	})
}

func (p *places) find(kind tokens.Kind, hash uint32) *place {
	at, ok := slices.BinarySearch(p.tokens[kind].Hashes, hash)
	if !ok {
		return nil
	}
	return &p.of[kind][at]
}

// without returns the tokens that are left when some spans, which are merged, are blanked.
func (p *places) without(blanked []span) *tokens.Tokens {
	var left tokens.Tokens
	for kind, sketch := range p.tokens {
		left[kind].Limit = sketch.Limit
		for i, hash := range sketch.Hashes {
			if !p.of[kind][i].lostTo(blanked) {
				left[kind].Hashes = append(left[kind].Hashes, hash)
			}
		}
	}
	return &left
}
