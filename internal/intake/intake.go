// Package intake turns paths into files to look at: it walks folders, opens
// archives and holds both to limits. Whatever goes wrong with one file becomes
// that file's status.
package intake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding"

	"github.com/malkin-project/malkin/internal/view"
	"github.com/malkin-project/malkin/result"
)

// Limits bound the work for one input. A field left at zero takes its default.
type Limits struct {
	// FileSize is the largest file or member, in bytes.
	FileSize int64
	// Expanded is how many bytes an archive may expand to, beyond ten times its own size.
	Expanded int64
	// Depth is how many archives deep a member may lie.
	Depth int
	// Members is how many members an archive may have, nested ones included.
	Members int
	// Time is how long one file or member may take.
	Time time.Duration
}

// DefaultLimits lie above what analysts bring: a sample padded to 1 GB is ordinary, zipped or not.
var DefaultLimits = Limits{FileSize: 8 << 30, Expanded: 2 << 30, Depth: 10, Members: 100_000, Time: 5 * time.Minute}

func (l Limits) orDefault() Limits {
	d := DefaultLimits
	return Limits{cmp.Or(l.FileSize, d.FileSize), cmp.Or(l.Expanded, d.Expanded), cmp.Or(l.Depth, d.Depth), cmp.Or(l.Members, d.Members), cmp.Or(l.Time, d.Time)}
}

// CustomaryPasswords are the ones under which samples are passed around.
var CustomaryPasswords = []string{"infected", "malware", "virus"}

// Options say how to walk.
type Options struct {
	Limits Limits
	// Passwords are tried before the customary ones.
	Passwords []string
	// ZipEncoding is the code page of zip passwords, and of names that are not marked as UTF-8. If nil, their bytes are taken as they are.
	ZipEncoding encoding.Encoding
	// Stdin is read for the path "-".
	Stdin io.Reader
	// Open decides whether to look inside an archive. If nil, all are opened.
	Open func(*File) bool
	// SkipDir decides whether to leave a folder out.
	SkipDir func(path string) bool
	// Passed is told of each link, device or pipe that a walk passes over.
	Passed func(path, rel string)
}

// File is a file or an archive's member.
type File struct {
	// Name is the path, with "!" between an archive and its member.
	Name string
	// Rel is the path below the input, with "/" after folders and archives alike. It is empty for the input itself.
	Rel string
	// Depth is 0 for an input or a file in a folder, 1 for its members, 2 for theirs, and so on.
	Depth int
	// Disk is the path of a file that is not a member or a stream.
	Disk string
	// Stamp changes whenever the content may have. It is empty for a stream.
	Stamp string
	Size  int64
	// Start holds the first bytes.
	Start []byte
	// Container names the format of an archive that was looked into.
	Container string
	// Hash is set for a container that was opened, and ParentHash for a member.
	Hash, ParentHash *ContainerHash
	// Package is true for a zip whose members show it to be a thing in its own right, such as an APK, a JAR or a document.
	Package bool
	// Unpacked is true for the member that is a packed program's content.
	Unpacked bool
	// Status and Err say why the file, or part of what it holds, cannot be had.
	Status result.Status
	Err    error

	data    io.ReaderAt
	release func()
	limit   time.Duration
	// pathLength is the length of the names of a member and of the members around it.
	pathLength int
	// siblings is set for a member that may be a volume of a split archive, and has siblingName there.
	siblings    *volumeFolder
	siblingName string
}

// Readable reports whether the file's own bytes can be read.
func (f *File) Readable() bool { return f.data != nil }

// Reader returns the file's bytes. Reads fail once ctx is done or the time for one file is up.
func (f *File) Reader(ctx context.Context) *io.SectionReader {
	return io.NewSectionReader(timedReader{f.data, deadline{ctx, time.Now(), f.limit}}, 0, f.Size)
}

// Untimed returns the file's bytes, for a reader that is slow by design.
func (f *File) Untimed() *io.SectionReader { return io.NewSectionReader(f.data, 0, f.Size) }

// Close releases the file's bytes.
func (f *File) Close() {
	f.Hash.stop()
	if f.release != nil {
		f.release()
	}
	f.data, f.release = nil, nil
}

func (f *File) fail(err error) *File {
	f.Close()
	f.Status, f.Err = StatusOf(err), err
	return f
}

// refusal is an error that has a status of its own.
type refusal struct {
	status result.Status
	error
}

func tooLarge(format string, args ...any) error {
	return refusal{result.TooLarge, fmt.Errorf(format, args...)}
}

var errPassword = refusal{result.Encrypted, errors.New("it is encrypted, and no password fits; give one with --password")}

// StatusOf returns the status of a file that could not be read because of err.
func StatusOf(err error) result.Status {
	if r, ok := errors.AsType[refusal](err); ok {
		return r.status
	} else if errors.Is(err, view.ErrHuge) {
		return result.TooLarge
	}
	return result.Unreadable
}

func bytesText(n int64) string { return humanize.IBytes(uint64(n)) }

type deadline struct {
	ctx   context.Context
	start time.Time
	limit time.Duration
}

func (d deadline) check() error {
	if time.Since(d.start) > d.limit {
		return tooLarge("it took longer than the limit of %v; raise --timeout", d.limit)
	}
	return d.ctx.Err()
}

type timedReader struct {
	io.ReaderAt
	deadline
}

func (t timedReader) ReadAt(p []byte, offset int64) (int, error) {
	if err := t.check(); err != nil {
		return 0, err
	}
	return t.ReaderAt.ReadAt(p, offset)
}
