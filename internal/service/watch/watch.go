// Package watch feeds the service from a folder, takes quarantined files out of it, and puts released ones back.
package watch

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/malkin-project/malkin/internal/durable"
	"github.com/malkin-project/malkin/internal/service/jobs"
	"github.com/malkin-project/malkin/internal/service/store"
	"github.com/malkin-project/malkin/result"
)

// Folder watches one folder and those below it. It polls, which also works on network shares.
type Folder struct {
	*jobs.Service
	// Path is absolute.
	Path string
	// Settle is how long a file must stay unchanged to count as complete.
	Settle time.Duration

	files map[string]*entry
}

// An entry is a file as it was last seen.
type entry struct {
	info   fs.FileInfo
	since  time.Time
	sha256 string // once it is submitted
	done   bool
}

func unchanged(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// unfinished matches the names under which programs write a file before they rename it.
var unfinished = regexp.MustCompile(`(?i)\.(part|partial|filepart|crdownload)$`)

// Run watches until ctx is done.
func (f *Folder) Run(ctx context.Context) {
	for tick := time.Tick(min(max(f.Settle/4, 10*time.Millisecond), time.Second)); ctx.Err() == nil; {
		if err := errors.Join(f.look(ctx), f.restore(ctx)); err != nil && ctx.Err() == nil {
			f.Log.Warn("the watched folder will be tried again", "folder", f.Path, "error", err)
		}
		select {
		case <-tick:
		case <-ctx.Done():
		}
	}
}

func (f *Folder) look(ctx context.Context) (last error) {
	present := make(map[string]*entry, len(f.files))
	_ = filepath.WalkDir(f.Path, func(path string, d fs.DirEntry, err error) error { // its only error is the context's
		var info fs.FileInfo
		if err == nil && d.Type().IsRegular() && !unfinished.MatchString(path) && !strings.HasPrefix(d.Name(), durable.TempPrefix) {
			info, err = d.Info()
		}
		if info != nil {
			e := f.files[path]
			if e == nil || !unchanged(e.info, info) {
				e = &entry{info: info, since: time.Now()}
			}
			if present[path] = e; !e.done && time.Since(e.since) >= f.Settle {
				err = f.advance(ctx, path, e)
			}
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			last = err
		}
		return ctx.Err()
	})
	f.files = present
	return last
}

// advance submits a complete file, or acts on its result.
func (f *Folder) advance(ctx context.Context, path string, e *entry) error {
	if e.sha256 == "" {
		return f.submit(ctx, path, e)
	}
	x, err := f.Store.Sample(ctx, e.sha256)
	if err != nil || x.State == store.Queued {
		return err
	}
	if x.Action == result.Quarantine {
		// The file goes only once it is certain that it can be put back.
		_, closer, err := f.Store.OpenSample(ctx, x)
		if err != nil {
			return err
		}
		_ = closer.Close()
		if err := f.Store.Remove(ctx, store.Removal{Path: path, SHA256: x.SHA256, Mode: e.info.Mode().Perm()}); err != nil {
			return err
		}
		if now, err := os.Lstat(path); err != nil || !unchanged(e.info, now) {
			return err
		} else if err := os.Remove(path); err != nil {
			e.since = time.Now().Add(time.Minute)
			return err
		}
	}
	e.done = true
	return nil
}

func (f *Folder) submit(ctx context.Context, path string, e *entry) error {
	file, err := os.Open(path)
	if err != nil {
		e.since = time.Now().Add(time.Minute)
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !unchanged(e.info, info) || beingWritten(file) {
		return err
	}
	name, _ := filepath.Rel(f.Path, path) // it was found under there
	x, err := f.Submit(ctx, name, "watched folder", file)
	if err != nil {
		e.done = errors.Is(err, jobs.ErrTooLarge)
		return &fs.PathError{Op: "submit", Path: path, Err: err}
	}
	e.sha256 = x.SHA256
	return nil
}

// restore puts back, byte for byte, the files whose samples were released.
func (f *Folder) restore(ctx context.Context) error {
	owed, err := f.Store.Owed(ctx, f.Path+string(filepath.Separator))
	for _, r := range owed {
		err = errors.Join(err, f.putBack(ctx, r))
	}
	return err
}

func (f *Folder) putBack(ctx context.Context, r store.Removal) error {
	x, err := f.Store.Sample(ctx, r.SHA256)
	if err != nil {
		return err
	}
	data, closer, err := f.Store.OpenSample(ctx, x)
	if err != nil {
		return err
	}
	defer closer.Close()
	path := r.Path
	if _, err := os.Lstat(path); err == nil { // another file has taken its place
		path += ".released-" + r.SHA256[:12]
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	err = durable.WriteAs(path, r.Mode, func(w io.Writer) error {
		_, err := io.Copy(w, data)
		return err
	})
	if err != nil {
		return err
	}
	return f.Store.Restored(ctx, r, path)
}
