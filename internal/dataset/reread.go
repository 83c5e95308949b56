package dataset

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/malkin-project/malkin/internal/intake"
)

// IsSet reports whether a path is read as a data set (a folder, an archive or a table) and not as one sample.
func IsSet(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir() || wrapper.MatchString(path) || IsTable(path)
}

// IsTable reports whether a path is read as a table, which gives its own labels.
// A workbook or a text file is one only if it holds labels.
func IsTable(path string) bool {
	if isTable(path) {
		return true
	}
	if !mayBeTable(path) {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return false
	}
	err = labelReader{needHeader: true}.readTable(io.NewSectionReader(f, 0, info.Size()), &item{name: path})
	_, ambiguous := errors.AsType[ambiguity](err)
	return err == nil || ambiguous || isNamedAsLabels(path)
}

// Reread calls visit, on all cores, with the position and the bytes of each of some raw samples. They may be members of archives.
func Reread(ctx context.Context, samples []*Sample, o intake.Options, visit func(i int, content *io.SectionReader) error) error {
	var paths []string
	wanted := map[string][]int{}
	listed, archives := map[string]bool{}, map[string]bool{}
	for i, x := range samples {
		wanted[x.Name] = append(wanted[x.Name], i)
		path := x.File
		for at, r := range x.Name {
			if r != '!' || x.File != "" {
				continue
			}
			archives[x.Name[:at]] = true
			if info, err := os.Stat(x.Name[:at]); path == "" && err == nil && !info.IsDir() {
				path = x.Name[:at]
			}
		}
		if path != "" && !listed[path] {
			listed[path] = true
			paths = append(paths, path)
		}
	}
	o.Open = func(f *intake.File) bool { return archives[f.Name] }

	visited := make([]atomic.Bool, len(samples))
	read := func(ctx context.Context, f *intake.File) error {
		positions := wanted[f.Name]
		if len(positions) == 0 || !f.Readable() {
			return nil
		}
		if f.Disk == "" || samples[positions[0]].File == "" { // an archive may hold several members of one name
			hash := sha256.New()
			if _, err := io.Copy(hash, f.Reader(ctx)); err != nil {
				return fmt.Errorf("%s: %w", f.Name, err)
			}
			sum := [sha256.Size]byte(hash.Sum(nil))
			positions = slices.DeleteFunc(slices.Clone(positions), func(i int) bool { return samples[i].SHA256 != sum })
		}
		for _, i := range positions {
			if visited[i].Swap(true) {
				continue
			}
			if err := visit(i, f.Reader(ctx)); err != nil {
				return fmt.Errorf("%s: %w", f.Name, err)
			}
		}
		return nil
	}
	if err := intake.Map(ctx, intake.Paths(paths, o), read, func(err error) error { return err }); err != nil {
		return err
	}
	for i, x := range samples {
		switch {
		case visited[i].Load():
		case strings.HasSuffix(x.Name, ".bytes"):
			return fmt.Errorf("%s is a hex dump, and not the file itself", x.Name)
		default:
			return fmt.Errorf("%s has changed or gone since it was first read", x.Name)
		}
	}
	return nil
}
