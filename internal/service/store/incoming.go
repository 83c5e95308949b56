package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gofrs/flock"
)

// Processes may share a data folder. Each keeps its temporary files in incoming/N, and
// holds the lock on locks/N, which the system frees however the process ends.

func (c Config) incoming() string { return filepath.Join(c.Dir, "incoming") }
func (c Config) locks() string    { return filepath.Join(c.Dir, "locks") }

// Folders returns the folders that the store fills, inside Dir.
func (c Config) Folders() []string { return []string{c.incoming(), c.locks(), c.blobFolder()} }

// claimScratch takes the first folder that no live process has, and empties it.
func (s *Store) claimScratch() error {
	if err := os.MkdirAll(s.locks(), 0o700); err != nil {
		return err
	}
	for n := 0; s.scratchLock == nil; n++ {
		lock := flock.New(filepath.Join(s.locks(), strconv.Itoa(n)))
		locked, err := lock.TryLock()
		if err != nil {
			return fmt.Errorf("cannot lock %s: %w", lock.Path(), err)
		}
		if locked {
			s.scratchLock = lock
			s.scratch = filepath.Join(s.incoming(), strconv.Itoa(n))
		}
	}
	if err := os.RemoveAll(s.scratch); err != nil {
		return err
	}
	return os.MkdirAll(s.scratch, 0o700)
}

// SweepIncoming removes the temporary files of processes that have ended.
func (s *Store) SweepIncoming() error {
	entries, err := os.ReadDir(s.incoming())
	for _, e := range entries {
		if e.Name() != filepath.Base(s.scratch) {
			err = errors.Join(err, s.sweep(e.Name()))
		}
	}
	return err
}

func (s *Store) sweep(name string) error {
	lock := flock.New(filepath.Join(s.locks(), name))
	// A lock's file is made before its folder, and never removed. What has none is no one's.
	if _, err := os.Stat(lock.Path()); !errors.Is(err, os.ErrNotExist) {
		locked, err := lock.TryLock()
		if err != nil || !locked {
			return err
		}
		defer lock.Close()
	}
	return os.RemoveAll(filepath.Join(s.incoming(), name))
}

// TempDir makes a folder that is swept away, should this process die before it removes it.
func (s *Store) TempDir() (string, error) { return os.MkdirTemp(s.scratch, "") }
