package watch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/malkin-project/malkin/internal/durable"
	"github.com/malkin-project/malkin/internal/service/store"
)

// restoreAll puts back the files that a person has taken out of quarantine.
func (f *Folder) restoreAll(ctx context.Context, root *os.Root) error {
	prefix := strings.TrimSuffix(f.Path, string(filepath.Separator)) + string(filepath.Separator)
	maps.DeleteFunc(f.failedRestores, func(_ store.Removal, at time.Time) bool { return time.Since(at) > retryPause })
	due, err := f.Records.RemovalsToUndo(ctx, prefix)
	for _, r := range due {
		name := strings.TrimPrefix(r.Path, prefix)
		if _, failedLately := f.failedRestores[r]; failedLately {
			continue
		}
		if err := f.restore(ctx, root, name, r); err != nil {
			f.failedRestores[r] = time.Now()
			f.report(ctx, name, fmt.Errorf("it could not be put back: %w", err))
		}
	}
	return err
}

func (f *Folder) restore(ctx context.Context, root *os.Root, name string, r store.Removal) error {
	x, err := f.Records.Sample(ctx, r.SHA256)
	if err != nil {
		return err
	}
	data, closer, err := f.Records.OpenSample(ctx, x)
	if err != nil {
		return err
	}
	defer closer.Close()
	suffix := ".released-" + r.SHA256[:12]
	if !makeFolder(root, filepath.Dir(name)) {
		name = withSuffix(filepath.Base(name), suffix)
	}
	temporary := filepath.Join(filepath.Dir(name), durable.TempPrefix+rand.Text())
	defer root.Remove(temporary) //nolint:errcheck // it is gone once it has its name
	if err := f.writeCopy(root, temporary, data, r); err != nil {
		return err
	}
	at, err := place(root, temporary, r.SHA256, name, withSuffix(name, suffix), withSuffix(name, suffix+"-"+rand.Text()[:8]))
	if err != nil {
		return err
	}
	if err := durable.SyncDir(filepath.Join(root.Name(), filepath.Dir(at))); err != nil {
		return err
	}
	return f.Records.RecordRestore(ctx, r, filepath.Join(f.Path, at))
}

// makeFolder reports whether a folder is there or could be made, with no link on the way to it.
func makeFolder(root *os.Root, dir string) bool {
	if dir == "." {
		return true
	}
	if !makeFolder(root, filepath.Dir(dir)) {
		return false
	}
	_ = root.Mkdir(dir, 0o777) // what counts is what is there afterwards
	info, err := root.Lstat(dir)
	return err == nil && info.IsDir()
}

// writeCopy writes a new file with a removed one's content, mode, mtime and owner.
func (f *Folder) writeCopy(root *os.Root, name string, content io.Reader, r store.Removal) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	lost := errors.Join(file.Chmod(r.Mode), root.Chtimes(name, time.Time{}, r.Modified))
	if r.User != -1 { // the group comes first, as a member may set it without the right to give files away
		lost = errors.Join(lost, file.Chown(-1, r.Group), file.Chown(r.User, -1))
	}
	if lost != nil {
		f.Log.Warn("a released file cannot get back its owner, mode or time", "path", r.Path, "error", lost)
	}
	return errors.Join(file.Sync(), file.Close())
}

// place gives a file the first of some names that is free, or that has the same content already.
func place(root *os.Root, temporary, sha256 string, names ...string) (string, error) {
	for _, name := range names {
		err := moveWithoutReplacing(root, temporary, name)
		if !errors.Is(err, fs.ErrExist) {
			return name, err
		}
		if _, same := hasContent(root, name, sha256); same {
			return name, nil
		}
	}
	return "", fs.ErrExist
}
