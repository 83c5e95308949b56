// Package watch feeds the service from a folder, takes quarantined files out of it, and puts released ones back.
package watch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/malkin-project/malkin/internal/durable"
	"github.com/malkin-project/malkin/internal/service/jobs"
	"github.com/malkin-project/malkin/internal/service/store"
)

// Records is what a watcher uses of the store.
type Records interface {
	Sample(ctx context.Context, sha256 string) (*store.Sample, error)
	OpenSample(ctx context.Context, x *store.Sample) (*io.SectionReader, io.Closer, error)
	Quarantined(ctx context.Context, hashes []string) ([]string, error)
	RecordRemoval(ctx context.Context, r store.Removal, blob string) error
	RemovalsToUndo(ctx context.Context, dir string) ([]store.Removal, error)
	RecordRestore(ctx context.Context, r store.Removal, at string) error
}

// Folder watches one folder and those below it. It polls, which also works on network shares.
type Folder struct {
	// Path is absolute.
	Path string
	// Settle is how long a file must stay unchanged to count as complete.
	Settle  time.Duration
	Submit  func(ctx context.Context, name, source string, content io.Reader) (*store.Sample, error)
	Records Records
	Log     *slog.Logger

	// realPath is where Path led at first.
	realPath string
	// files is keyed by names relative to Path.
	files map[string]*entry
	// problems has the last one logged for each name, so that it is not logged at every look.
	problems       map[string]problem
	failedRestores map[store.Removal]time.Time
}

// An entry is a file as it was last seen.
type entry struct {
	info fs.FileInfo
	// due is when the file may next be acted on.
	due      time.Time
	sha256   string // once it is submitted
	tooLarge bool
}

type problem struct {
	text string
	last time.Time
}

const (
	// retryPause is how long a file is left alone after it could not be read or moved.
	retryPause = time.Minute
	// unfinishedPatience is how many times longer a file must stay unchanged if its name says that it is unfinished.
	unfinishedPatience = 20
)

// unfinished matches the names under which programs write a file before they rename it.
var unfinished = regexp.MustCompile(`(?i)\.(part|partial|filepart|crdownload)$|^` + regexp.QuoteMeta(durable.TempPrefix))

func unchanged(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && changeTime(a) == changeTime(b)
}

// Run watches until ctx is done.
func (f *Folder) Run(ctx context.Context) {
	tick := time.Tick(min(max(f.Settle/4, 10*time.Millisecond), time.Second))
	for ctx.Err() == nil {
		f.look(ctx)
		select {
		case <-tick:
		case <-ctx.Done():
		}
	}
}

// look makes one pass over the folder.
func (f *Folder) look(ctx context.Context) {
	if f.problems == nil {
		f.problems = map[string]problem{}
		f.failedRestores = map[store.Removal]time.Time{}
	}
	maps.DeleteFunc(f.problems, func(_ string, p problem) bool { return time.Since(p.last) > retryPause/2 })
	root, err := f.openRoot()
	if err != nil {
		f.report(ctx, ".", fmt.Errorf("nothing is taken in until the folder is back: %w", err))
		return
	}
	defer root.Close()
	f.list(ctx)
	submitted := map[string][]string{} // names, by hash
	for name, e := range f.files {
		if e.tooLarge || time.Now().Before(e.due) || ctx.Err() != nil {
			continue
		}
		switch {
		case strings.HasPrefix(filepath.Base(filepath.Dir(name)), asidePrefix): // a crash left it there
			f.report(ctx, name, moveBack(root, name))
		case e.sha256 == "":
			f.report(ctx, name, f.submit(ctx, root, name, e))
		default:
			submitted[e.sha256] = append(submitted[e.sha256], name)
		}
	}
	quarantined, err := f.Records.Quarantined(ctx, slices.Collect(maps.Keys(submitted)))
	for _, sha256 := range quarantined {
		for _, name := range submitted[sha256] {
			f.report(ctx, name, f.quarantine(ctx, root, name, f.files[name]))
		}
	}
	f.report(ctx, ".", errors.Join(err, f.restoreAll(ctx, root)))
}

func (f *Folder) openRoot() (*os.Root, error) {
	realPath, err := filepath.EvalSymlinks(f.Path)
	if err != nil {
		return nil, err
	}
	if f.realPath != "" && f.realPath != realPath {
		return nil, fmt.Errorf("it has become a link to %s", realPath)
	}
	f.realPath = realPath
	return os.OpenRoot(realPath)
}

// report logs a problem with a file, if there is one and it is new.
func (f *Folder) report(ctx context.Context, name string, err error) {
	if err == nil || ctx.Err() != nil {
		return
	}
	if f.problems[name].text != err.Error() {
		f.Log.Warn("a problem in a watched folder", "path", filepath.Join(f.Path, name), "error", err)
	}
	f.problems[name] = problem{text: err.Error(), last: time.Now()}
}

// list brings f.files up to date.
func (f *Folder) list(ctx context.Context) {
	present := make(map[string]*entry, len(f.files))
	_ = filepath.WalkDir(f.realPath, func(path string, d fs.DirEntry, err error) error { // its only error is the context's
		name, _ := filepath.Rel(f.realPath, path) // it was found under there
		if err == nil && !d.IsDir() {
			var e *entry
			if e, err = f.entryFor(name, d); err == nil {
				present[name] = e
			}
		}
		if !errors.Is(err, fs.ErrNotExist) { // files come and go
			f.report(ctx, name, err)
		}
		return ctx.Err()
	})
	f.files = present
}

func (f *Folder) entryFor(name string, d fs.DirEntry) (*entry, error) {
	info, err := d.Info()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not scanned, as it is not a regular file")
	}
	if e := f.files[name]; e != nil && unchanged(e.info, info) {
		return e, nil
	}
	settle := f.Settle
	if unfinished.MatchString(d.Name()) {
		settle *= unfinishedPatience
	}
	return &entry{info: info, due: time.Now().Add(settle)}, nil
}

func (f *Folder) submit(ctx context.Context, root *os.Root, name string, e *entry) error {
	file, info, err := openRegular(root, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		e.due = time.Now().Add(retryPause)
		return err
	}
	defer file.Close()
	if !unchanged(e.info, info) || beingWritten(file) {
		return nil
	}
	x, err := f.Submit(ctx, name, "watched folder", file)
	if err != nil {
		e.tooLarge = errors.Is(err, jobs.ErrTooLarge)
		return fmt.Errorf("it is not scanned: %w", err)
	}
	e.sha256 = x.SHA256
	return nil
}
