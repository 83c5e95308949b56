package tokens

import (
	"math"
	"slices"
)

// Collector gathers the tokens of one file, which is written to it in pieces of any size.
// Its memory is bounded whatever the file.
type Collector struct {
	splitter splitter
	smallest [Kinds]smallest
}

// NewCollector returns a collector for a file of the given size. It keeps more hashes than a
// tokens file does, and more of a larger file, so that padding does not displace the file's own.
func NewCollector(size int64) *Collector {
	c := new(Collector)
	c.smallest[Grams] = smallest{keep: int(min(max(2048, size/512), 32768)), limit: math.MaxUint32}
	c.smallest[Words] = smallest{keep: int(min(max(4096, size/256), 65536)), limit: math.MaxUint32}
	c.splitter.found = func(o Occurrence) { c.smallest[o.Kind].add(o.Hash) }
	return c
}

// Write takes the file's next bytes. It never fails.
func (c *Collector) Write(p []byte) (int, error) { return c.splitter.Write(p) }

// Tokens ends the file and returns its tokens. The collector cannot be used afterwards.
func (c *Collector) Tokens() *Tokens {
	c.splitter.end()
	var t Tokens
	for kind := range t {
		s := &c.smallest[kind]
		s.compact()
		t[kind] = Sketch{Hashes: s.hashes, Limit: s.limit}.cut(s.keep)
	}
	return &t
}

type smallest struct {
	keep   int
	limit  uint32
	hashes []uint32
}

func (s *smallest) add(hash uint32) {
	if hash > s.limit || len(s.hashes) > 0 && hash == s.hashes[len(s.hashes)-1] {
		return
	}
	s.hashes = append(s.hashes, hash)
	if len(s.hashes) == 2*s.keep {
		s.compact()
	}
}

func (s *smallest) compact() {
	slices.Sort(s.hashes)
	s.hashes = slices.Compact(s.hashes)
	if len(s.hashes) >= s.keep {
		s.hashes = s.hashes[:s.keep]
		s.limit = s.hashes[s.keep-1]
	}
}
