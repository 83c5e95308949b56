package intake

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/malkin-project/malkin/result"
)

// A format is a kind of container. One without a list is recognised, but cannot be opened.
type format struct {
	name string
	list func(*archive) error
}

type signature struct {
	offset int
	magic  string
	format
}

// signatures is a function because listing a container leads back to it.
func signatures() []signature {
	return []signature{
		{0, "PK\x03\x04", format{"zip", listZip}},
		{0, "PK\x07\x08PK\x03\x04", format{"zip", listZip}},
		{0, "7z\xbc\xaf\x27\x1c", format{"7z", listSevenZip}},
		{0, "Rar!\x1a\x07", format{"rar", listRAR}},
		{0, "\x1f\x8b\x08", format{"gzip", listCompressed(openGzip)}},
		{4, "1AY&SY", format{"bzip2", listCompressed(openBzip2)}},
		{0, "\xfd7zXZ\x00", format{"xz", listCompressed(openXZ)}},
		{0, "\x28\xb5\x2f\xfd", format{"zstd", listCompressed(openZstd)}},
		{tarMagicAt, tarMagic, format{"tar", func(a *archive) error { return a.tar(a.data) }}},
		{0, "MSCF\x00\x00\x00\x00", format{name: "cab"}},
		{0, "MSWIM\x00\x00\x00", format{name: "wim"}},
		{0, "vhdxfile", format{name: "vhdx"}},
		{0, "conectix", format{name: "vhd"}},
		{7, "**ACE**", format{name: "ace"}},
		{2, "-lh5-", format{name: "lha"}},
		{0, "xar!\x00\x1c", format{name: "xar"}},
		{0, "!<arch>\ndebian-binary", format{name: "deb"}},
		{0, "\xed\xab\xee\xdb", format{name: "rpm"}},
	}
}

// IsProgram reports whether a file that starts with these bytes is a PE or ELF file.
func IsProgram(start []byte) bool {
	return bytes.HasPrefix(start, []byte("MZ")) || bytes.HasPrefix(start, []byte("\x7fELF"))
}

func hasAt(p []byte, offset int, magic string) bool {
	return len(p) >= offset && bytes.HasPrefix(p[offset:], []byte(magic))
}

// recognise goes by a file's start, so a program that ends in an archive stays a program.
func recognise(f *File) *format {
	for _, s := range signatures() {
		if hasAt(f.Start, s.offset, s.magic) {
			return &s.format
		}
	}
	switch {
	case IsProgram(f.Start):
		return nil
	case isDiscImage(f.data):
		return &format{"iso", listISO}
	case isMail(f):
		return &format{"mail", listMail}
	}
	return nil
}

// A budget is what one input may still spend, on members at any depth.
type budget struct {
	bytes    int64
	members  int
	refusals int
	stop     error // from the caller: ends the walk, not just this input
}

// maxRefusals is how many members may be too large before the input is given up as a bomb.
const maxRefusals = 16

// An archive is a container while its format lists it.
type archive struct {
	*walker
	file   *File
	data   *io.SectionReader
	budget *budget
	depth  int

	seen, missed int
}

// expand yields a container's members, and reports whatever was left unseen.
func (w *walker) expand(f *File, format *format, b *budget, depth int) (err error) {
	switch {
	case format.list == nil:
		return fmt.Errorf("it is a %s container, which Malkin cannot open; unpack it and scan what it holds", format.name)
	case depth > w.Limits.Depth:
		return fmt.Errorf("it lies more than %d archives deep; raise --max-depth", w.Limits.Depth)
	}
	a := &archive{walker: w, file: f, data: io.NewSectionReader(f.data, 0, f.Size), budget: b, depth: depth}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the %s container is damaged: %v", format.name, cause)
		}
	}()
	err = format.list(a)
	if _, refused := errors.AsType[refusal](err); err != nil && !refused {
		return fmt.Errorf("the %s container is damaged or cut short: %w", format.name, err)
	} else if err == nil && a.missed > 0 {
		return fmt.Errorf("%d of its %d members were not fully scanned", a.missed, a.seen)
	}
	return err
}

// expect refuses a container that says it has more members than are left to spend.
func (a *archive) expect(members uint64) error {
	if members > uint64(a.budget.members) {
		return tooLarge("it has more than %d members, and the rest were skipped; raise --max-members", a.Limits.Members)
	}
	return nil
}

// An opener is one way to read a member: an encrypted one has one for each password.
type opener func() (io.Reader, error)

func reading(r io.Reader) opener { return func() (io.Reader, error) { return r, nil } }

// member reads and yields a member, whose size is -1 if the container does not state it.
// An error ends the listing.
func (a *archive) member(name string, size int64, ways ...opener) error {
	if err := a.expect(1); err != nil {
		return err
	}
	a.budget.members--
	a.seen++
	rel := path.Clean("/" + strings.ReplaceAll(name, `\`, "/"))[1:]
	if rel == "" {
		name = fmt.Sprint("member-", a.seen)
		rel = name
	}
	f := &File{Name: a.file.Name + "!" + name, Rel: path.Join(a.file.Rel, rel), Depth: a.depth, Size: max(size, 0)}
	if a.file.Stamp != "" {
		f.Stamp = fmt.Sprint(a.file.Stamp, "\x00", a.seen, name)
	}
	if err := a.read(f, ways); err != nil {
		f.fail(err)
	} else {
		a.examine(f, a.budget, a.depth)
	}
	switch f.Status {
	case result.OK, result.Empty, result.TooSmall: // nothing of it is left unseen
	case result.TooLarge:
		a.budget.refusals++
		fallthrough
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

func (a *archive) errExpanded(more string) error {
	return tooLarge("the archive expands past the limit of %s, as a bomb does%s; raise --max-expanded", bytesText(a.Limits.Expanded), more)
}

func (a *archive) read(f *File, ways []opener) (err error) {
	stated := f.Size
	for _, open := range ways {
		limit, tooMuch := a.budget.bytes, a.errExpanded("")
		if a.Limits.FileSize < limit {
			limit, tooMuch = a.Limits.FileSize, a.errFileSize()
		}
		if stated > limit {
			return tooMuch
		}
		var r io.Reader
		if r, err = open(); err == nil {
			err = a.spool(f, r, limit, tooMuch)
			a.budget.bytes -= f.Size
		}
		if c, ok := r.(io.Closer); ok {
			_ = c.Close()
		}
		if err == nil {
			return nil
		}
		f.Close()
		f.Size = stated
		if !errors.Is(err, errPassword) {
			break
		}
	}
	return err
}

// skip pays for bytes that a stream has to decompress only to get past them.
func (a *archive) skip(size int64) error {
	if size > a.budget.bytes {
		return a.errExpanded("; the remaining members were skipped")
	}
	a.budget.bytes -= size
	return nil
}

// decrypted blames the password for a member that fails to decode, since a wrong one looks like damage.
type decrypted struct{ io.Reader }

func (d decrypted) Read(p []byte) (int, error) {
	n, err := d.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = errPassword
	}
	return n, err
}
