package similar

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/cache"

	"github.com/malkin-project/malkin/internal/cachedir"
	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/index"
	"github.com/malkin-project/malkin/result"
)

// cacheVersion changes with the tokens, the table of common ones, or the way that data sets are read.
const cacheVersion = 2

// A corpusCache is the place of one corpus in the user's cache.
type corpusCache struct {
	store *cache.Cache
	key   cache.ActionID
	paths []string
}

type cachedCorpus struct {
	Index   []byte
	Samples []result.SimilarSample
}

// openCache finds the entry for the paths as they are now: its key covers the name, size and time of every file under them.
func openCache(paths []string, o dataset.Options) (*corpusCache, error) {
	store, err := cachedir.Open("similar")
	if err != nil {
		return nil, err
	}
	_ = store.Trim() // entries unused for five days; failing to drop them harms nothing
	key := sha256.New()
	fmt.Fprintln(key, cacheVersion, o.Input, o.Intake.Limits, o.Intake.ZipEncoding)
	for _, root := range paths {
		absolute, _ := filepath.Abs(root) // without a working folder the key is only less distinct
		fmt.Fprintf(key, "%q %q\n", root, absolute)
		if target, err := filepath.EvalSymlinks(root); err == nil {
			root = target
		}
		_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error { // loading reports what cannot be read
			if info, err := os.Stat(path); err == nil && !info.IsDir() {
				fmt.Fprintf(key, "%q %d %d\n", path, info.Size(), info.ModTime().UnixNano())
			}
			return nil
		})
	}
	return &corpusCache{store: store, key: cache.ActionID(key.Sum(nil)), paths: paths}, nil
}

// get returns the corpus, or nil if it is not there.
func (cc *corpusCache) get() *Corpus {
	data, _, err := cc.store.GetBytes(cc.key)
	var cached cachedCorpus
	if err != nil || gob.NewDecoder(bytes.NewReader(data)).Decode(&cached) != nil {
		return nil
	}
	ix, err := index.Decode(cached.Index, 1)
	if err != nil {
		return nil
	}
	return &Corpus{index: ix, samples: cached.Samples}
}

// put keeps a corpus, unless a label file led outside the paths, where the key would miss a change.
func (cc *corpusCache) put(c *Corpus) {
	for _, sample := range c.samples {
		under := func(root string) bool {
			rest, err := filepath.Rel(root, sample.Path)
			return err == nil && filepath.IsLocal(rest) || strings.HasPrefix(sample.Path, root+"!")
		}
		if !slices.ContainsFunc(cc.paths, under) {
			return
		}
	}
	var data bytes.Buffer
	if gob.NewEncoder(&data).Encode(cachedCorpus{Index: c.index.Encode(), Samples: c.samples}) == nil {
		_ = cc.store.PutBytes(cc.key, data.Bytes()) // without it, the next run is only slower
	}
}
