package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/malkin-project/malkin/internal/service/store"
)

// Refusals of a submission.
var (
	ErrTooLarge  = errors.New("the file is too large")
	ErrQueueFull = errors.New("the queue is full; try again shortly")
	ErrStorage   = errors.New("the file could not be stored, and was not accepted")
)

// Submit takes a file in. Once it returns without an error, the file is durable and will get a result.
// An error from content comes back as it is.
func (s *Service) Submit(ctx context.Context, name, source string, content io.Reader) (*store.Sample, error) {
	if full, err := s.depth.full(ctx, s); err != nil || full {
		return nil, s.refuse(cmp.Or(s.storage(err), ErrQueueFull))
	}
	in := &readErrorKeeper{Reader: io.LimitReader(content, s.Settings.MaxUpload+1)}
	staged, err := s.Store.Stage(func(w io.Writer) error {
		_, err := io.Copy(w, in)
		return err
	})
	if err != nil {
		return nil, s.refuse(cmp.Or(in.err, s.storage(err)))
	}
	defer staged.Discard()
	if staged.Size > s.Settings.MaxUpload {
		return nil, s.refuse(TooLarge(s.Settings.MaxUpload))
	}
	// From here on a client that hangs up must not leave the work half done.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Minute)
	defer cancel()
	x, err := s.admit(ctx, &store.Sample{SHA256: staged.SHA256, Name: name[:min(len(name), 1024)], Size: staged.Size, Source: source, Received: time.Now()}, staged)
	if err != nil {
		return nil, s.refuse(s.storage(err))
	}
	s.Metrics.accepted.Inc()
	return x, nil
}

// TooLarge is the refusal of a file past a limit.
func TooLarge(limit int64) error {
	return fmt.Errorf("%w: the limit is %s", ErrTooLarge, humanize.IBytes(uint64(limit)))
}

func (s *Service) refuse(err error) error {
	s.Metrics.refused.Inc()
	return err
}

func (s *Service) storage(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrStorage, err)
}

// readErrorKeeper tells a failure to read from a failure to write.
type readErrorKeeper struct {
	io.Reader
	err error
}

func (n *readErrorKeeper) Read(p []byte) (int, error) {
	count, err := n.Reader.Read(p)
	if !errors.Is(err, io.EOF) {
		n.err = err
	}
	return count, err
}

func (s *Service) admit(ctx context.Context, x *store.Sample, staged *store.Staged) (*store.Sample, error) {
	live, err := s.liveID(ctx)
	if err != nil {
		return nil, err
	}
	known, err := s.Store.Sample(ctx, x.SHA256)
	if err == nil && known.Blob != "" && !known.NeedsAnalysis(live) {
		// The answer is at hand, and a full disk must not keep it from a gateway.
		if err := s.Store.Sight(ctx, x); err != nil {
			s.Log.Warn("a sighting was not recorded", "sha256", x.SHA256, "name", x.Name, "source", x.Source, "error", err)
		}
		return known, nil
	}
	if x.Blob, err = s.Store.PutSample(ctx, staged); err != nil {
		return nil, err
	}
	var kept, queued bool
	err = s.Store.Tx(ctx, func(tx store.Tx) (err error) {
		if kept, queued, err = tx.Admit(ctx, x, live); err == nil && queued {
			_, err = s.queue.InsertTx(ctx, tx.Tx, analyseArgs{SHA256: x.SHA256}, nil)
		}
		return err
	})
	if queued {
		s.depth.add()
		s.Store.WakeWorkers(ctx, quickQueue)
	}
	if err != nil || !kept {
		_ = s.Store.DiscardBlob(ctx, x.Blob) // or else the housekeeping does
	}
	if err != nil {
		return nil, err
	}
	if stored, err := s.Store.Sample(ctx, x.SHA256); err == nil {
		return stored, nil
	}
	x.State = store.Queued // it is safe, whether or not it can be read back just now
	return x, nil
}

// depth is the length of the queue, counted now and then and kept up in between.
type depth struct {
	sync.Mutex
	samples int
	counted time.Time
}

func (d *depth) full(ctx context.Context, s *Service) (bool, error) {
	d.Lock()
	defer d.Unlock()
	// What is kept up only grows, so it is counted afresh sooner before anyone is refused.
	if age := time.Since(d.counted); age > time.Second || d.samples >= s.Settings.MaxQueue && age > 20*time.Millisecond {
		n, err := s.Store.Depth(ctx)
		if err != nil {
			return false, err
		}
		d.samples, d.counted = n, time.Now()
	}
	return d.samples >= s.Settings.MaxQueue, nil
}

func (d *depth) add() {
	d.Lock()
	defer d.Unlock()
	d.samples++
}

// waiters wakes the calls that wait for samples which this process analyses.
type waiters struct {
	sync.Mutex
	bySample map[string]map[chan struct{}]bool
}

func (w *waiters) join(sha256 string) (woken chan struct{}, leave func()) {
	w.Lock()
	defer w.Unlock()
	if w.bySample == nil {
		w.bySample = map[string]map[chan struct{}]bool{}
	}
	if w.bySample[sha256] == nil {
		w.bySample[sha256] = map[chan struct{}]bool{}
	}
	woken = make(chan struct{}, 1)
	w.bySample[sha256][woken] = true
	return woken, func() {
		w.Lock()
		defer w.Unlock()
		delete(w.bySample[sha256], woken)
		if len(w.bySample[sha256]) == 0 {
			delete(w.bySample, sha256)
		}
	}
}

func (w *waiters) wake(sha256 string) {
	w.Lock()
	defer w.Unlock()
	for woken := range w.bySample[sha256] {
		select {
		case woken <- struct{}{}:
		default:
		}
	}
}

// MaxWait is the longest that a call waits for a result.
const MaxWait = 2 * time.Minute

// Wait returns the sample once it is analysed or, still queued, once ctx is done or MaxWait has passed.
func (s *Service) Wait(ctx context.Context, x *store.Sample) *store.Sample {
	ctx, cancel := context.WithTimeout(ctx, MaxWait)
	defer cancel()
	woken, leave := s.waiters.join(x.SHA256)
	defer leave()
	// Another process may get the job, and then only asking tells.
	for pause := 10 * time.Millisecond; x.State == store.Queued; pause = min(pause*5/4, time.Second) {
		select {
		case <-woken:
		case <-time.After(pause):
		case <-ctx.Done():
			return x
		}
		if now, err := s.Store.Sample(ctx, x.SHA256); err == nil {
			x = now
		}
	}
	return x
}
