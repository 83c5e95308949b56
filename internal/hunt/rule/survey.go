package rule

import (
	"context"
	"io"
	"math/big"
	"sync"
)

// A survey says which files hold each of a family's candidates.
type survey struct {
	candidates []candidate
	// foreign marks the candidates that a clean file or another family holds.
	foreign []bool
	// rival is the file outside the family that holds the most candidates, and rivalHolds how many.
	rival      string
	rivalHolds int
	// members holds what was found in the family's samples, by index.
	members map[int]*finding
	// others and clean count the files outside the family.
	others, clean int
}

// A finding is what one sample holds.
type finding struct {
	magic string
	// candidates has a bit for each.
	candidates big.Int
}

func (f *finding) holds(candidate int) bool { return f.candidates.Bit(candidate) == 1 }

// A surveyor searches files for the candidates of many families at once.
type surveyor struct {
	searcher *searcher
	// owners holds, for each of the searcher's patterns, the candidates that it stands for.
	owners [][]owner
	mu     sync.Mutex
}

type owner struct {
	survey    *survey
	candidate int
}

func newSurveyor(surveys []*survey) *surveyor {
	s := new(surveyor)
	var patterns []string
	position := map[string]int{}
	for _, x := range surveys {
		for i, c := range x.candidates {
			at, ok := position[c.Bytes]
			if !ok {
				at = len(patterns)
				position[c.Bytes] = at
				patterns = append(patterns, c.Bytes)
				s.owners = append(s.owners, nil)
			}
			s.owners[at] = append(s.owners[at], owner{x, i})
		}
	}
	s.searcher = newSearcher(patterns)
	return s
}

// examine searches a file, and marks what it holds as foreign in every survey but that of its own family, which may be nil.
func (s *surveyor) examine(name string, content *io.SectionReader, own *survey) (*finding, error) {
	found, err := s.searcher.search(content)
	if err != nil {
		return nil, err
	}
	f := &finding{magic: magicOf(content)}
	held := map[*survey]int{}
	s.mu.Lock()
	defer s.mu.Unlock()
	for pattern := range found {
		for _, o := range s.owners[pattern] {
			if o.survey == own {
				f.candidates.SetBit(&f.candidates, o.candidate, 1)
				continue
			}
			o.survey.foreign[o.candidate] = true
			held[o.survey]++
		}
	}
	for x, n := range held {
		if n > x.rivalHolds || n == x.rivalHolds && name < x.rival {
			x.rival, x.rivalHolds = name, n
		}
	}
	return f, nil
}

// survey searches all samples and clean files for the candidates of each family.
func (m *maker) survey(ctx context.Context, families []*family, candidates [][]candidate) ([]*survey, error) {
	surveys := make([]*survey, len(families))
	byName := map[string]*survey{}
	for i, f := range families {
		surveys[i] = &survey{
			candidates: candidates[i],
			foreign:    make([]bool, len(candidates[i])),
			members:    map[int]*finding{},
			others:     len(m.samples) - len(f.choosers) - len(f.heldOut),
		}
		byName[f.name] = surveys[i]
	}
	s := newSurveyor(surveys)
	if len(s.owners) == 0 {
		return surveys, nil
	}
	all := make([]int, len(m.samples))
	for i := range all {
		all[i] = i
	}
	step := m.stepper("searching samples", len(all))
	err := m.corpus.Read(ctx, all, func(index int, content *io.SectionReader) error {
		own := byName[m.samples[index].Family]
		f, err := s.examine(m.samples[index].Name, content, own)
		step()
		s.mu.Lock()
		defer s.mu.Unlock()
		if own != nil {
			own.members[index] = f
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	step = m.stepper("searching clean files", 0)
	err = m.corpus.ReadClean(ctx, func(name string, content *io.SectionReader) error {
		_, err := s.examine(name, content, nil)
		step()
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, x := range surveys {
			x.clean++
		}
		return err
	})
	return surveys, err
}
