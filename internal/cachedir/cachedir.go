// Package cachedir opens Malkin's caches, which live under os.UserCacheDir.
package cachedir

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/cache"
)

// Open returns the named cache. It is private to the user, since a small file can be recovered from its plot.
func Open(name string) (c *cache.Cache, err error) {
	dir, err := os.UserCacheDir()
	if dir = filepath.Join(dir, "malkin", name); err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		c, err = cache.Open(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("the cache of %s: %w", name, err)
	}
	return c, nil
}
