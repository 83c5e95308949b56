package tokens

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"sync"
)

// Collector gathers the tokens of one file, which is written to it in pieces of any size.
// Its memory is bounded whatever the file.
type Collector struct {
	work *workspace
}

type workspace struct {
	window   window
	finder   wordFinder
	smallest [Kinds]smallest
	hashes   [windowSize + gramSlack]uint32
	buffer   [128 << 10]byte // for reading
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func borrowWorkspace() *workspace {
	w := workspaces.Get().(*workspace)
	w.window = window{}
	w.finder.reset()
	return w
}

// Read returns the tokens of a file of the given size, and its SHA-256.
func Read(r io.Reader, size int64) (*Tokens, [sha256.Size]byte, error) {
	c := NewCollector(size)
	sum := sha256.New()
	n, err := io.CopyBuffer(io.MultiWriter(sum, c), r, c.work.buffer[:])
	if err == nil && n < size {
		err = fmt.Errorf("the file shrank while it was read: %w", io.ErrUnexpectedEOF)
	}
	if err != nil {
		return nil, [sha256.Size]byte{}, err
	}
	return c.Tokens(), [sha256.Size]byte(sum.Sum(nil)), nil
}

// NewCollector returns a collector for a file of the given size. It keeps more hashes than a
// tokens file does, and more of a larger file, so that padding does not displace the file's own.
func NewCollector(size int64) *Collector {
	w := borrowWorkspace()
	w.smallest[Grams].reset(int(min(max(2048, size/512), 32768)))
	w.smallest[Words].reset(int(min(max(4096, size/256), 65536)))
	return &Collector{w}
}

// Write takes the file's next bytes. It never fails.
func (c *Collector) Write(p []byte) (int, error) {
	c.work.window.write(p, c.work.collect)
	return len(p), nil
}

// Tokens ends the file and returns its tokens. The collector cannot be used afterwards.
func (c *Collector) Tokens() *Tokens {
	w := c.work
	c.work = nil
	defer workspaces.Put(w)
	w.window.end(w.collect)
	return &Tokens{Grams: w.smallest[Grams].sketch(), Words: w.smallest[Words].sketch()}
}

func (w *workspace) collect() {
	w.collectGrams()
	w.finder.find(&w.window)
	w.collectWords(w.finder.ascii.found)
	w.collectWords(w.finder.wide.found)
}

func (w *workspace) collectGrams() {
	grams := &w.smallest[Grams]
	p := cutRepeats(w.window.gramBytes())
	if !grams.hasZero {
		grams.hasZero = bytes.Contains(p, make([]byte, gramSize))
	}
	n := smallGrams(w.hashes[:], p, grams.limit)
	grams.add(w.hashes[:n])
}

func (w *workspace) collectWords(found []word) {
	words := &w.smallest[Words]
	n := 0
	for i := range found {
		hash := found[i].hash
		if hash == 0 {
			words.hasZero = true
			continue
		}
		w.hashes[n] = hash
		n += count(hash <= words.limit)
	}
	words.add(w.hashes[:n])
}
