package watch

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// openRegular opens a file, without waiting on a pipe that has taken its place.
func openRegular(root *os.Root, name string) (*os.File, fs.FileInfo, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New("it is not a regular file")
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

// hasContent reports whether a name is a regular file with a hash, which no one is changing.
func hasContent(root *os.Root, name, hash string) (info fs.FileInfo, ok bool) {
	file, info, err := openRegular(root, name)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil || beingWritten(file) {
		return nil, false
	}
	after, err := root.Lstat(name)
	return info, err == nil && unchanged(info, after) && fmt.Sprintf("%x", sum.Sum(nil)) == hash
}

// moveWithoutReplacing renames a file, or fails with fs.ErrExist.
func moveWithoutReplacing(root *os.Root, from, to string) error {
	err := root.Link(from, to)
	if err == nil {
		return root.Remove(from)
	}
	// Some file systems have no hard links, and Linux makes none to another user's file.
	if _, err := root.Lstat(to); err == nil {
		return fs.ErrExist
	}
	return root.Rename(from, to)
}

// withSuffix returns another name in the same folder, short enough for any file system.
func withSuffix(name, suffix string) string {
	const maxName = 255
	dir, base := filepath.Split(name)
	for len(base)+len(suffix) > maxName {
		runes := []rune(base)
		base = string(runes[:len(runes)-1])
	}
	return dir + base + suffix
}
