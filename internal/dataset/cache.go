package dataset

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/rogpeppe/go-internal/cache"

	"github.com/malkin-project/malkin/internal/cachedir"
	"github.com/malkin-project/malkin/internal/view"
)

// cacheVersion changes with any change to rendering or to the entries' layout.
const cacheVersion = 2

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

var viewSizes = [3]int{view.PlotSize, view.HeadSize, view.PairsSize}

// fetch returns the views cached under key, or makes and caches them.
// An entry is a byte with a bit for each view present, those views, and the row width.
func (c *viewCache) fetch(key string, build func() (*view.Views, error)) (stored, *view.Views, error) {
	at := stored{id: sha256.Sum256(fmt.Append(nil, cacheVersion, key))}
	if v, err := c.views([]stored{at}); err == nil {
		return at, v, nil
	}
	v, err := build()
	if err != nil {
		return at, nil, err
	}
	entry := []byte{0}
	for k, image := range v.Images() {
		if *image != nil {
			entry[0] |= 1 << k
			entry = append(entry, *image...)
		}
	}
	if err := c.PutBytes(at.id, append(entry, v.Width.String()...)); err != nil {
		return at, nil, fmt.Errorf("%w: %w", errCache, err)
	}
	return at, v, nil
}

var errCache = errors.New("the cache of views failed")

func (c *viewCache) views(parts []stored) (*view.Views, error) {
	v := new(view.Views)
	for _, part := range parts {
		if part.pixels != nil {
			v.Plot = view.Resize(part.pixels, part.side)
			continue
		}
		entry, _, err := c.GetBytes(part.id) // which checks the entry's hash
		if err != nil {
			return nil, fmt.Errorf("%w: %w", errCache, err)
		}
		rest := entry[1:]
		for k, image := range v.Images() {
			if entry[0]&(1<<k) != 0 {
				*image, rest = slices.Clip(rest[:viewSizes[k]]), rest[viewSizes[k]:]
			}
		}
		if entry[0]&(1<<view.Plot) != 0 {
			if err := v.Width.UnmarshalText(rest); err != nil {
				return nil, err
			}
		}
	}
	return v, nil
}
