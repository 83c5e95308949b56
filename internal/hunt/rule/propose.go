package rule

import (
	"cmp"
	"context"
	"hash/crc32"
	"io"
	"maps"
	"math"
	"slices"
	"sync"
)

const (
	// maxProposals is how many patterns one sample proposes.
	maxProposals = 16384
	// maxCandidates is how many of a family's patterns are searched for.
	maxCandidates = 4096
	// entryQuality puts entry points on the shortlist before all else.
	entryQuality = maxProposers
)

// A patternKind is text or byte runs.
type patternKind struct {
	plural string
	// extract adds the patterns in a piece of a file.
	extract func(piece []byte, to *proposals)
}

// A candidate is a pattern that may go in a rule.
type candidate struct {
	Pattern
	// quality, which is at most 1 but for an entry point, is how likely the pattern is to be the program's own and to last.
	quality float64
	// holders counts the samples that proposed it.
	holders int
	// entry marks the name of an entry point.
	entry bool
}

// proposals holds one sample's patterns whose hashes are within a limit.
// The limit falls as they grow many, so large files all keep the same ones.
type proposals struct {
	limit uint32
	// packed is set for a file that looks packed.
	packed bool
	found  map[Pattern]proposal
}

type proposal struct {
	hash    uint32
	quality float64
	entry   bool
}

func (p *proposals) add(pattern Pattern, hash uint32, quality float64) {
	if hash > p.limit {
		return
	}
	p.found[pattern] = proposal{hash: hash, quality: max(quality, p.found[pattern].quality)}
	for len(p.found) > maxProposals {
		p.limit /= 2
		maps.DeleteFunc(p.found, func(_ Pattern, x proposal) bool { return x.hash >= p.limit })
	}
}

func extract(content *io.SectionReader, kind patternKind) (*proposals, error) {
	p := &proposals{limit: math.MaxUint32, found: map[Pattern]proposal{}}
	start, report := glance(content)
	p.packed = report.Packing != nil
	for _, part := range ownParts(content, start, report) {
		if err := readPieces(part, func(piece []byte) { kind.extract(piece, p) }); err != nil {
			return nil, err
		}
	}
	for _, name := range entryPoints(report) {
		p.found[Pattern{name, ASCII}] = proposal{quality: entryQuality, entry: true}
	}
	return p, nil
}

// A tally gathers the proposals of one family.
type tally struct {
	mu         sync.Mutex
	awaited    int
	candidates map[Pattern]candidate
}

// propose returns the most promising patterns of each family.
func (m *maker) propose(ctx context.Context, families []*family, kind patternKind) ([][]candidate, error) {
	tallies := make([]tally, len(families))
	familyOf := map[int]int{}
	for i, f := range families {
		tallies[i].awaited = len(f.proposers)
		tallies[i].candidates = map[Pattern]candidate{}
		for _, index := range f.proposers {
			familyOf[index] = i
		}
	}
	shortlists := make([][]candidate, len(families))
	step := m.stepper("collecting "+kind.plural, len(familyOf))
	err := m.corpus.Read(ctx, slices.Sorted(maps.Keys(familyOf)), func(index int, content *io.SectionReader) error {
		p, err := extract(content, kind)
		if err != nil {
			return err
		}
		step()
		i := familyOf[index]
		t := &tallies[i]
		t.mu.Lock()
		defer t.mu.Unlock()
		for pattern, x := range p.found {
			before := t.candidates[pattern]
			t.candidates[pattern] = candidate{pattern, max(before.quality, x.quality), before.holders + 1, before.entry || x.entry}
		}
		t.awaited--
		if t.awaited == 0 {
			shortlists[i] = shortlist(t.candidates, len(families[i].proposers))
			t.candidates = nil
		}
		return nil
	})
	return shortlists, err
}

// shortlist returns the best of the candidates that recur, best first.
func shortlist(candidates map[Pattern]candidate, proposers int) []candidate {
	type ranked struct {
		candidate
		score float64
		// hash breaks ties, so that the patterns come from all over the file.
		hash uint32
	}
	var all []ranked
	for _, c := range candidates {
		recurs := c.holders >= 2
		if recurs || proposers == 1 && c.quality > noiseQuality {
			all = append(all, ranked{c, float64(c.holders) * c.quality, crc32.ChecksumIEEE([]byte(c.Bytes))})
		}
	}
	slices.SortFunc(all, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.hash, b.hash), cmp.Compare(a.Bytes, b.Bytes))
	})
	best := make([]candidate, min(len(all), maxCandidates))
	for i := range best {
		best[i] = all[i].candidate
	}
	return best
}

// stepper returns a function that reports one more file as done. It is safe for concurrent use.
func (m *maker) stepper(task string, total int) func() {
	var mu sync.Mutex
	done := 0
	return func() {
		mu.Lock()
		defer mu.Unlock()
		done++
		m.progress.Step(task, done, total)
	}
}
