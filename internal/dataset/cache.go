package dataset

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"

	"github.com/rogpeppe/go-internal/cache"

	"github.com/malkin-project/malkin/internal/cachedir"
	"github.com/malkin-project/malkin/internal/view"
)

// cacheVersion changes with any change to rendering, to the tokens that are collected, to the signs of a packer, or to the entries' layout.
const cacheVersion = 5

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
	id     cache.OutputID
	pixels []byte
	side   int
}

// cached is what is kept in memory of a file whose views are in the cache.
type cached struct {
	summary
	stored   stored
	sketches [2][]float32
}

func newCached(id cache.OutputID, r *entryReader) (cached, error) {
	sketches, err := r.sketches()
	return cached{r.Summary, stored{id: id}, sketches}, err
}

// fetch finds the entry under key, or builds and caches it. It reads only the header of one that is there.
func (c *viewCache) fetch(key string, needTLSH bool, build func() (*view.Views, summary, error)) (cached, error) {
	action := sha256.Sum256(fmt.Append(nil, cacheVersion, key))
	if found, err := c.find(action); err == nil && (found.HasTLSH || !needTLSH) {
		return found, nil
	}
	v, s, err := build()
	if err != nil {
		return cached{}, err
	}
	entry := bytes.NewReader(encodeEntry(v, s))
	id, _, err := c.Put(action, entry)
	if err != nil {
		return cached{}, fmt.Errorf("%w: %w", errCache, err)
	}
	r, err := openEntry(entry)
	if err != nil {
		return cached{}, err
	}
	return newCached(id, r)
}

func (c *viewCache) find(action cache.ActionID) (found cached, err error) {
	_, entry, err := c.GetFile(action) // which checks the file's size
	if err != nil {
		return found, err
	}
	err = c.read(entry.OutputID, func(r *entryReader) error {
		found, err = newCached(entry.OutputID, r)
		return err
	})
	return found, err
}

// read opens an entry for use. It removes one that turns out to be damaged, so that the next load makes it again.
func (c *viewCache) read(id cache.OutputID, use func(*entryReader) error) error {
	f, err := os.Open(c.OutputFile(id))
	if err != nil {
		return err
	}
	r, err := openEntry(f)
	if err == nil {
		err = use(r)
	}
	_ = f.Close() // nothing was written
	if errors.Is(err, errDamagedEntry) && os.Remove(f.Name()) == nil {
		return fmt.Errorf("%w, and has been removed; run the command again", err)
	}
	return err
}

// sections says what to read of an entry.
type sections struct{ images, tokens bool }

// views joins what a sample's files gave.
func (c *viewCache) views(parts []stored, wanted sections) (*view.Views, error) {
	v := new(view.Views)
	add := func(r *entryReader) (err error) {
		if wanted.images {
			err = r.addImages(v)
		}
		if wanted.tokens && err == nil {
			err = r.addTokens(v)
		}
		return err
	}
	for _, part := range parts {
		if part.pixels != nil {
			v.Plot = view.Resize(part.pixels, part.side)
		} else if err := c.read(part.id, add); err != nil {
			return nil, fmt.Errorf("%w: %w", errCache, err)
		}
	}
	return v, nil
}
