package watch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/malkin-project/malkin/internal/service/store"
)

// asidePrefix starts the name of a folder that holds one file while it is checked. Between
// a check and a removal under its own name, another file could take the place of the one that was checked.
const asidePrefix = ".malkin-aside-"

// quarantine removes a file, if it is certain that the file can be put back.
func (f *Folder) quarantine(ctx context.Context, root *os.Root, name string, e *entry) error {
	x, err := f.Records.Sample(ctx, e.sha256)
	if err != nil {
		return err
	}
	if x.Blob == "" { // retention took its bytes before it was quarantined
		return f.submit(ctx, root, name, e)
	}
	_, closer, err := f.Records.OpenSample(ctx, x)
	if err == nil {
		_ = closer.Close()
		err = f.remove(ctx, root, name, x)
	}
	if err != nil {
		e.due = time.Now().Add(retryPause)
		return fmt.Errorf("it is quarantined, but could not be removed: %w", err)
	}
	delete(f.files, name) // whatever is there now has yet to be submitted
	return nil
}

// remove deletes a file if it has a sample's content, and otherwise leaves it where it was.
func (f *Folder) remove(ctx context.Context, root *os.Root, name string, x *store.Sample) error {
	dir := filepath.Join(filepath.Dir(name), asidePrefix+rand.Text())
	aside := filepath.Join(dir, filepath.Base(name))
	err := root.Mkdir(dir, 0o700)
	if err == nil {
		defer root.Remove(dir) //nolint:errcheck // it stays if the file is still in it, for a later look to find
		err = root.Rename(name, aside)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	info, same := hasContent(root, aside, x.SHA256)
	if !same {
		return moveBack(root, aside)
	}
	removal := store.Removal{Path: filepath.Join(f.Path, name), SHA256: x.SHA256, Mode: info.Mode().Perm(), Modified: info.ModTime()}
	removal.User, removal.Group = owner(info)
	err = f.Records.RecordRemoval(ctx, removal, x.Blob)
	if errors.Is(err, store.ErrConflict) { // it was released just now
		return moveBack(root, aside)
	}
	if err != nil {
		return errors.Join(err, moveBack(root, aside))
	}
	return root.Remove(aside)
}

// moveBack returns a file that was set aside to its name or, if that is taken, to one like it.
func moveBack(root *os.Root, aside string) error {
	dir := filepath.Dir(aside)
	name := filepath.Join(filepath.Dir(dir), filepath.Base(aside))
	err := moveWithoutReplacing(root, aside, name)
	if errors.Is(err, fs.ErrExist) {
		err = moveWithoutReplacing(root, aside, withSuffix(name, ".replaced-"+rand.Text()[:12]))
	}
	_ = root.Remove(dir) // which fails unless it is empty
	return err
}
