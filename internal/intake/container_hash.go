package intake

import (
	"context"
	"crypto/sha256"
	"io"
	"io/fs"
	"sync"
	"time"
)

// ContainerHash is the SHA-256 of a container. Its members come before it and name it by that,
// so the first of them to ask works it out, for the others and for the container itself.
type ContainerHash struct {
	data  *io.SectionReader
	limit time.Duration

	once sync.Once
	sum  [sha256.Size]byte
	err  error
}

// Sum returns the hash. It fails if nobody asked before the container was closed.
func (h *ContainerHash) Sum(ctx context.Context) ([sha256.Size]byte, error) {
	h.once.Do(func() {
		timed := timedReader{h.data, deadline{ctx, time.Now(), h.limit}}
		sum := sha256.New()
		_, h.err = io.Copy(sum, io.NewSectionReader(timed, 0, h.data.Size()))
		sum.Sum(h.sum[:0])
	})
	return h.sum, h.err
}

// stop waits for any reading of the container, and prevents more.
func (h *ContainerHash) stop() {
	if h != nil {
		h.once.Do(func() { h.err = fs.ErrClosed })
	}
}
