package intake

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path"
	"strings"

	"github.com/malkin-project/malkin/result"
)

// An archive is a container while its format lists it.
type archive struct {
	*walker
	file   *File
	data   *io.SectionReader
	budget *budget

	volumes []span // where in data the volumes of a split archive lie

	held            []heldMember
	heldBytes       int64
	holdsContainers bool
	listed          bool // nothing more is held

	reserved int64  // memory
	claimed  []span // the bytes that are accounted for
	seen     int    // members
	missed   int    // members that were not fully scanned
	unknown  int64  // stray bytes of no known kind
}

// expand yields a container's members, and reports whatever was left unseen.
func (w *walker) expand(f *File, format *format, b *budget) (err error) {
	switch {
	case format.list == nil:
		return unopenedError("it is a container in the " + format.name + " format")
	case f.Depth >= w.Limits.Depth:
		return fmt.Errorf("it lies more than %d archives deep; raise --max-depth", w.Limits.Depth)
	}
	f.Hash = &ContainerHash{data: f.Untimed(), limit: f.limit}
	a := &archive{walker: w, file: f, data: f.Untimed(), budget: b}
	defer a.release()
	defer a.closeHeld()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the %s container is damaged: %v", format.name, cause)
		}
	}()
	err = format.list(a)
	a.release()
	err = cmp.Or(err, a.yieldHeld())
	if err == nil {
		err = a.scanUnclaimed()
	}
	_, refused := errors.AsType[refusal](err)
	_, unopened := errors.AsType[unopenedError](err)
	switch {
	case refused, unopened, errors.Is(err, errVolumeMissing):
		return err
	case err != nil:
		return fmt.Errorf("the %s container is damaged or cut short: %w", format.name, err)
	case a.missed > 0:
		return fmt.Errorf("%d of its %d members were not fully scanned", a.missed, a.seen)
	case a.unknown > 0:
		return fmt.Errorf("it has %s outside its members that are of no known kind, and may hide a file", bytesText(a.unknown))
	}
	return nil
}

// An opener is one way to read a member: an encrypted one has one for each password.
// A reader that is an io.Closer is closed before the member is looked into.
type opener func() (io.Reader, error)

func reading(r io.Reader) opener { return func() (io.Reader, error) { return r, nil } }

// member reads and yields a member, whose size is -1 if the container does not state it.
// An error ends the listing.
func (a *archive) member(name string, size int64, ways ...opener) error {
	if err := a.label([]byte(name)); err != nil {
		return err
	}
	return a.yieldMember(name, a.read(size, ways...))
}

// streamed is member for a format in which a member that is refused must still be read past.
func (a *archive) streamed(name string, size int64, r io.Reader) error {
	read := &counter{Reader: r}
	if err := a.member(name, size, reading(read)); err != nil {
		return err
	}
	return a.skip(max(size-read.count, 0))
}

// read returns the content of a member, or a file that has failed. The caller yields or closes it.
func (a *archive) read(size int64, ways ...opener) *File {
	f := &File{Depth: a.file.Depth + 1}
	for _, open := range ways {
		f.Status, f.Err = "", nil
		err := a.readOneWay(f, size, open)
		if err == nil {
			break
		}
		f.Size = max(size, 0)
		f.fail(err)
		if !errors.Is(err, errPassword) {
			break
		}
	}
	return f
}

// failed returns a member that cannot be read, for [archive.yieldMember].
func (a *archive) failed(err error) *File {
	return (&File{Depth: a.file.Depth + 1}).fail(err)
}

func (a *archive) readOneWay(f *File, size int64, open opener) error {
	limit, tooMuch := a.budget.bytes, a.errExpanded("")
	if a.Limits.FileSize < limit {
		limit, tooMuch = a.Limits.FileSize, a.errFileSize()
	}
	if max(size, 0) > limit {
		return tooMuch
	}
	r, err := open()
	if err != nil {
		return err
	}
	if closer, ok := r.(io.Closer); ok {
		defer closer.Close()
	}
	err = a.spool(f, r, limit, tooMuch)
	a.budget.bytes -= f.Size
	return err
}

// yieldMember names a file from [archive.read], looks into it, and hands it to the caller.
func (a *archive) yieldMember(name string, f *File) error {
	if a.hold(name, f) {
		return nil
	}
	if err := a.spendMember(); err != nil {
		f.Close()
		return err
	}
	a.seen++
	a.name(f, name)
	f.ParentHash = a.file.Hash
	if f.Err == nil {
		a.examine(f, a.budget)
	}
	switch f.Status {
	case result.OK, result.Empty, result.TooSmall: // nothing of it is left unseen
	case result.TooLarge:
		a.budget.refusals++
		a.missed++
	default:
		a.missed++
	}
	if a.budget.stop == nil {
		a.budget.stop = a.ctx.Err()
	}
	if a.budget.stop != nil {
		f.Close()
	} else {
		a.budget.stop = a.yield(f)
	}
	if a.budget.refusals >= maxRefusals {
		return a.errExpanded("; the remaining members were skipped")
	}
	return a.budget.stop
}

const (
	// maxPath is the length that the names of a member and of the members around it may have together.
	maxPath = 1024
	// minName is the length that a name may have even where those around it have used up maxPath.
	minName = 80
)

// name sets a member's Name, Rel and Stamp.
func (a *archive) name(f *File, name string) {
	name = shorten(name, max(maxPath-a.file.pathLength, minName))
	rel := path.Clean("/" + strings.ReplaceAll(name, `\`, "/"))[1:]
	if rel == "" {
		name = fmt.Sprint("member-", a.seen)
		rel = name
	}
	f.Name = a.file.Name + "!" + name
	f.Rel = path.Join(a.file.Rel, rel)
	f.pathLength = a.file.pathLength + len(name)
	if a.file.Stamp != "" {
		f.Stamp = fmt.Sprint(a.file.Stamp, "\x00", a.seen, name)
	}
}

// shorten replaces the middle of a long name with a checksum, so that it keeps its ending and stays distinct.
func shorten(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	middle := fmt.Sprintf("~%08x~", crc32.ChecksumIEEE([]byte(name)))
	keep := (limit - len(middle)) / 2
	return strings.ToValidUTF8(name[:keep]+middle+name[len(name)-keep:], "")
}
