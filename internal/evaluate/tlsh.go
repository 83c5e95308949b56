package evaluate

import (
	"math"

	"github.com/malkin-project/malkin/internal/tlsh"
)

// A tlshSearch finds the nearest of many digests. It passes over each
// shelf of them whose length and ratios alone lie further off than the nearest so far.
type tlshSearch struct {
	shelves  []tlshShelf
	byHeader map[tlsh.Digest]int
}

type tlshShelf struct {
	header    tlsh.Digest
	digests   []tlsh.Digest
	positions []int
}

func headerOf(d *tlsh.Digest) tlsh.Digest { return tlsh.Digest{Length: d.Length, Ratios: d.Ratios} }

func newTLSHSearch(digests []tlsh.Digest) *tlshSearch {
	s := &tlshSearch{byHeader: map[tlsh.Digest]int{}}
	for position, digest := range digests {
		header := headerOf(&digest)
		if _, ok := s.byHeader[header]; !ok {
			s.byHeader[header] = len(s.shelves)
			s.shelves = append(s.shelves, tlshShelf{header: header})
		}
		shelf := &s.shelves[s.byHeader[header]]
		shelf.digests = append(shelf.digests, digest)
		shelf.positions = append(shelf.positions, position)
	}
	return s
}

// nearest returns the position of the nearest digest that is allowed, or -1. Of several as near, it is the first.
func (s *tlshSearch) nearest(own *tlsh.Digest, allowed func(position int) bool) int {
	least, found := math.MaxInt, -1
	search := func(shelf *tlshShelf) {
		for i := range shelf.digests {
			distance := tlsh.Distance(own, &shelf.digests[i])
			if distance > least {
				continue
			}
			if position := shelf.positions[i]; (distance < least || position < found) && allowed(position) {
				least, found = distance, position
			}
		}
	}
	header := headerOf(own)
	if first, ok := s.byHeader[header]; ok {
		search(&s.shelves[first])
	}
	for i := range s.shelves {
		if shelf := &s.shelves[i]; shelf.header != header && tlsh.Distance(&header, &shelf.header) <= least {
			search(shelf)
		}
	}
	return found
}
