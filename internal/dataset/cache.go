package dataset

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/rogpeppe/go-internal/cache"

	"github.com/malkin-project/malkin/internal/cachedir"
	"github.com/malkin-project/malkin/internal/tlsh"
	"github.com/malkin-project/malkin/internal/tokens"
	"github.com/malkin-project/malkin/internal/view"
)

// cacheVersion changes with any change to rendering, to the tokens that are collected, or to the entries' layout.
const cacheVersion = 4

var errCache = errors.New("the cache of views failed")

// viewCache keeps views on disk, so that a set need not fit in memory or be rendered twice.
type viewCache struct{ *cache.Cache }

func openCache() (*viewCache, error) {
	c, err := cachedir.Open("views")
	if err != nil {
		return nil, err
	}
	_ = c.Trim() // entries unused for five days; failing to drop them harms nothing
	return &viewCache{c}, nil
}

// stored finds the views that one file gave: in the cache or, for a table's tiny images, in place.
type stored struct {
	id     cache.ActionID
	pixels []byte
	side   int
}

// An entry is what one file gave.
type entry struct {
	*view.Views
	// tlsh is nil unless it was computed.
	tlsh *tlsh.Digest
}

// entryHeader starts an entry on disk. The images that it has follow, and then the hashes of each kind of token.
type entryHeader struct {
	ImageSizes         [3]uint32
	Width              int32
	HasTokens, HasTLSH bool
	Counts, Limits     [tokens.Kinds]uint32
	SHA256             [sha256.Size]byte
	TLSH               tlsh.Digest
}

func (e entry) encode() []byte {
	h := entryHeader{Width: int32(e.Width), HasTokens: e.Tokens != nil, HasTLSH: e.tlsh != nil, SHA256: e.SHA256}
	var body []byte
	for kind, image := range e.Images() {
		h.ImageSizes[kind] = uint32(len(*image))
		body = append(body, *image...)
	}
	if h.HasTokens {
		for kind, sketch := range e.Tokens {
			h.Counts[kind] = uint32(len(sketch.Hashes))
			h.Limits[kind] = sketch.Limit
			body, _ = binary.Append(body, binary.LittleEndian, sketch.Hashes) // it fails only on a type with no fixed size
		}
	}
	if h.HasTLSH {
		h.TLSH = *e.tlsh
	}
	header, _ := binary.Append(nil, binary.LittleEndian, &h)
	return append(header, body...)
}

// read adds what the entry id holds to e.
func (c *viewCache) read(id cache.ActionID, e *entry) error {
	data, _, err := c.GetBytes(id) // which checks the entry's hash
	if err != nil {
		return err
	}
	rest := bytes.NewBuffer(data)
	var h entryHeader
	if err := binary.Read(rest, binary.LittleEndian, &h); err != nil {
		return err
	}
	for kind, size := range h.ImageSizes {
		if size > 0 {
			*e.Images()[kind] = slices.Clip(rest.Next(int(size)))
		}
	}
	if h.ImageSizes[view.Plot] > 0 {
		e.Width = view.RowWidth(h.Width)
		e.SHA256 = h.SHA256
	}
	if h.HasTLSH {
		e.tlsh = &h.TLSH
	}
	if !h.HasTokens {
		return nil
	}
	e.Tokens = new(tokens.Tokens)
	for kind, count := range h.Counts {
		sketch := &e.Tokens[kind]
		sketch.Limit = h.Limits[kind]
		sketch.Hashes = slices.Grow(sketch.Hashes, int(count))[:count]
		if _, err := binary.Decode(rest.Next(4*int(count)), binary.LittleEndian, sketch.Hashes); err != nil {
			return err
		}
	}
	return nil
}

// fetch returns the entry cached under key, or builds and caches it.
func (c *viewCache) fetch(key string, needTLSH bool, build func() (entry, error)) (stored, entry, error) {
	at := stored{id: sha256.Sum256(fmt.Append(nil, cacheVersion, key))}
	e := entry{Views: new(view.Views)}
	if c.read(at.id, &e) == nil && (e.tlsh != nil || !needTLSH) {
		return at, e, nil
	}
	e, err := build()
	if err != nil {
		return at, e, err
	}
	if err := c.PutBytes(at.id, e.encode()); err != nil {
		return at, e, fmt.Errorf("%w: %w", errCache, err)
	}
	return at, e, nil
}

// views joins what a sample's files gave.
func (c *viewCache) views(parts []stored) (*view.Views, error) {
	e := entry{Views: new(view.Views)}
	for _, part := range parts {
		if part.pixels != nil {
			e.Plot = view.Resize(part.pixels, part.side)
		} else if err := c.read(part.id, &e); err != nil {
			return nil, fmt.Errorf("%w: %w", errCache, err)
		}
	}
	return e.Views, nil
}
