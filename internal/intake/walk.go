package intake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/malkin-project/malkin/internal/view"
	"github.com/malkin-project/malkin/result"
)

// Source produces files. It stops at the first error from yield, which must close each file.
type Source func(ctx context.Context, yield func(*File) error) error

// Paths walks files, folders and archives in order. An archive follows its
// members, since its status depends on them. Inside folders, only regular
// files are read and links are not followed.
func Paths(paths []string, o Options) Source {
	return func(ctx context.Context, yield func(*File) error) error {
		w := newWalker(ctx, o, yield)
		for _, p := range paths {
			if err := w.input(p); err != nil {
				return err
			}
		}
		return nil
	}
}

// Bytes is the source of one file that the caller holds, and of its members.
func Bytes(name string, data io.ReaderAt, size int64, o Options) Source {
	return func(ctx context.Context, yield func(*File) error) error {
		return newWalker(ctx, o, yield).top(&File{Name: name, Size: size, data: data})
	}
}

// Whole returns one file that the caller holds. A container is not opened, and so is partial.
func Whole(ctx context.Context, name string, data io.ReaderAt, size int64, limits Limits) *File {
	f, b, container := &File{Name: name, Size: size, data: data}, new(budget), false
	newWalker(ctx, Options{Limits: limits, Open: func(*File) bool { container = true; return false }}, nil).examine(f, b)
	if b.stop != nil {
		return f.fail(b.stop)
	} else if container && f.Err == nil {
		f.Status, f.Err = result.Partial, errors.New("it is a container, and its members were not scanned")
	}
	return f
}

type walker struct {
	Options
	ctx         context.Context
	yield       func(*File) error
	diskVolumes *volumeFolder
}

func newWalker(ctx context.Context, o Options, yield func(*File) error) *walker {
	o.Limits, o.Passwords = o.Limits.orDefault(), slices.Concat(o.Passwords, CustomaryPasswords)
	return &walker{o, ctx, yield, newVolumeFolder(openDiskVolume)}
}

func (w *walker) input(name string) error {
	if name == "-" && w.Stdin != nil {
		return w.stream(name, w.Stdin)
	}
	info, err := os.Stat(name)
	switch {
	case err != nil:
		return w.yield((&File{Name: name}).fail(cause(err)))
	case info.IsDir():
		return w.folder(name, "")
	}
	return w.disk(name, "")
}

func (w *walker) stream(name string, r io.Reader) error {
	f := &File{Name: name}
	if err := w.spool(f, r, w.Limits.FileSize, w.errFileSize()); err != nil {
		return w.yield(f.fail(err))
	}
	return w.top(f)
}

func (w *walker) errFileSize() error {
	return tooLarge("it is larger than the limit of %s; raise --max-size", bytesText(w.Limits.FileSize))
}

// cause drops the path from an error that will be shown beside it.
func cause(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}

func (w *walker) folder(dir, rel string) error {
	names, err := sortedNames(dir)
	if err != nil {
		if err := w.yield((&File{Name: dir, Rel: rel}).fail(cause(err))); err != nil {
			return err
		}
	}
	for _, name := range names {
		full, rel := filepath.Join(dir, name), path.Join(rel, name)
		info, err := os.Lstat(full)
		switch {
		case err != nil:
			err = w.yield((&File{Name: full, Rel: rel}).fail(cause(err)))
		case info.IsDir() && (w.SkipDir == nil || !w.SkipDir(full)):
			err = w.folder(full, rel)
		case info.Mode().IsRegular():
			err = w.disk(full, rel)
		case !info.IsDir() && w.Passed != nil:
			w.Passed(full, rel)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sortedNames keeps names only: os.ReadDir's entries would take three times the memory.
func sortedNames(dir string) ([]string, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(0)
	slices.Sort(names)
	return names, err
}

func (w *walker) disk(name, rel string) error {
	f := openDisk(name, rel)
	if f.Err != nil {
		return w.yield(f)
	}
	return w.top(f)
}

// openDisk returns a file on disk, or one that has failed.
func openDisk(name, rel string) *File {
	f := &File{Name: name, Rel: rel, Disk: name}
	// Without O_NONBLOCK, opening a FIFO would wait for a writer.
	handle, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return f.fail(cause(err))
	}
	f.data, f.release = handle, func() { _ = handle.Close() }
	info, err := handle.Stat()
	if err != nil {
		return f.fail(cause(err))
	} else if !info.Mode().IsRegular() {
		return f.fail(errors.New("it is not a regular file; to scan a stream, pipe it to -"))
	}
	absolute, _ := filepath.Abs(name) // without a working folder the stamp is only less distinct
	f.Size, f.Stamp = info.Size(), fmt.Sprint(absolute, "\x00", info.Size(), info.ModTime().UnixNano())
	return f
}

// top visits an input, with a fresh budget for whatever it holds.
func (w *walker) top(f *File) error {
	b := &budget{bytes: w.Limits.Expanded + 10*f.Size, members: w.Limits.Members}
	w.examine(f, b)
	if b.stop != nil {
		f.Close()
		return b.stop
	}
	return w.yield(f)
}

const startSize = 2048

// examine settles a file's status, which for an archive means yielding its members.
func (w *walker) examine(f *File, b *budget) {
	f.Status, f.limit = result.OK, w.Limits.Time
	if b.stop = w.ctx.Err(); b.stop != nil {
		return
	}
	if f.Size > w.Limits.FileSize {
		f.fail(w.errFileSize())
		return
	}
	f.Start = make([]byte, min(f.Size, startSize))
	if _, err := io.ReadFull(io.NewSectionReader(f.data, 0, f.Size), f.Start); err != nil {
		f.fail(fmt.Errorf("its start cannot be read: %w", cause(err)))
		return
	}
	if !w.openVolumes(f, b) {
		w.open(f, recogniseFile(f), b)
	}
	switch {
	case f.Size == 0:
		f.Status, f.Err = result.Empty, errors.New("the file is empty")
	case f.Size < view.MinSize && f.Err == nil:
		f.Status, f.Err = result.TooSmall, fmt.Errorf("it has %d bytes, and a verdict needs %d", f.Size, view.MinSize)
	}
}

// recogniseFile returns the format of a container or a carrier, or nil.
func recogniseFile(f *File) *format {
	if format := recognise(f.Start, f.Untimed()); format != nil {
		return format
	}
	return recogniseCarrier(f.Start, f.Untimed())
}

// open looks into a file, if it has a format and the caller wants it opened.
func (w *walker) open(f *File, format *format, b *budget) {
	if format == nil || w.Open != nil && !w.Open(f) {
		return
	}
	f.Container = format.name
	if err := w.expand(f, format, b); err != nil {
		f.Status, f.Err = result.Partial, err
		if errors.Is(err, errPassword) {
			f.Status = result.Encrypted
		}
	}
}

// baseName is the last part of a file's name, on disk or in an archive.
func baseName(name string) string { return name[strings.LastIndexAny(name, `/\!`)+1:] }
