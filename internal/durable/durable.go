// Package durable writes files that are whole or absent, even after a crash.
package durable

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
)

// TempPrefix starts the name of a file that is still being written.
const TempPrefix = ".malkin-partial-"

// Write replaces the file at path with what write produces, and returns once that is on the disk.
// A file that was there keeps its permissions.
func Write(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil {
		return WriteAs(path, info.Mode().Perm(), write)
	}
	return WriteAs(path, 0, write)
}

// WriteAs is [Write] with exact permissions or, for 0, those of any new file.
func WriteAs(path string, mode os.FileMode, write func(io.Writer) error) (err error) {
	defer func() {
		if cause, ok := errors.AsType[*os.PathError](err); ok && filepath.Dir(cause.Path) == filepath.Dir(path) {
			err = fmt.Errorf("cannot write %s: %w", path, cause.Err)
		}
	}()
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("cannot write %s: it is not a regular file", path)
	}
	f, err := os.OpenFile(filepath.Join(filepath.Dir(path), TempPrefix+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, cmp.Or(mode, 0o666))
	if err != nil {
		return err
	}
	if mode != 0 {
		_ = f.Chmod(mode) // past the umask; some file systems have no permissions to set
	}
	buffered := bufio.NewWriterSize(f, 64<<10)
	for _, step := range []func() error{
		func() error { return write(buffered) }, buffered.Flush, f.Sync, f.Close,
		func() error { return os.Rename(f.Name(), path) },
	} {
		if err := step(); err != nil {
			_, _ = f.Close(), os.Remove(f.Name())
			return err
		}
	}
	return SyncDir(filepath.Dir(path))
}

// WriteBytes is [Write] for data that is already in memory.
func WriteBytes(path string, data []byte) error {
	return Write(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// SyncDir puts a folder's list of names on the disk.
func SyncDir(path string) error {
	if runtime.GOOS == "windows" { // where a folder cannot be synced, and NTFS journals its changes
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Check fails now, and not after hours of work, if a file cannot be written or would replace an input.
// It makes the file's folder. An empty path passes.
func Check(path string, inputs ...string) error {
	if path == "" {
		return nil
	}
	if out, err := os.Stat(path); err == nil {
		for _, input := range inputs {
			if in, err := os.Stat(input); err == nil && os.SameFile(in, out) {
				return fmt.Errorf("cannot write %s: it is one of the inputs", path)
			}
		}
		if out.IsDir() {
			return fmt.Errorf("cannot write %s: it is a folder", path)
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	probe, err := os.CreateTemp(filepath.Dir(path), TempPrefix)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	_ = probe.Close()
	return os.Remove(probe.Name())
}
