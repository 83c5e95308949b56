package intake

import (
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/richardlehane/mscfb"
)

// A compound file is Microsoft's file system within a file: storages are its folders, and streams its files.

const (
	compoundMagic = "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
	// maxCompoundDirectory bounds what the library reads, and so holds, to open a file. It is room for 130,000 entries.
	maxCompoundDirectory = 16 << 20
)

// A compoundKind says what a compound file is for.
type compoundKind int

const (
	compoundOther compoundKind = iota
	compoundMessage
	compoundInstaller
	compoundOffice
	compoundQuarantine
)

// officeNames are entries that Office's programs put at the top of a document, a macro project or an embedded object.
var officeNames = []string{
	"worddocument", "workbook", "book", "powerpoint document", "visiodocument", "quill", "vba",
	"encryptedpackage", "ole10native", "ole", "compobj", "package",
}

// installerClasses are the class IDs of a Windows Installer transform, package and patch.
var installerClasses = []string{
	"{000C1082-0000-0000-C000-000000000046}",
	"{000C1084-0000-0000-C000-000000000046}",
	"{000C1086-0000-0000-C000-000000000046}",
}

type compoundFile struct {
	kind compoundKind
	// streams are those of every storage, in the directory's order.
	streams []compoundStream
	source  *compoundSource
}

type compoundStream struct {
	// storages are the names of the storages around it, the outermost first.
	storages []string
	// name lacks the control character that some names start with, such as "\x01Ole10Native".
	name string
	size int64
	// entry is nil if the file has no room for a stream of this size.
	entry *mscfb.File
}

// isCompound matches the compound files of one kind. One that cannot be read is of the kind compoundOther.
func isCompound(kind compoundKind) func([]byte, io.ReaderAt) bool {
	return func(start []byte, data io.ReaderAt) bool {
		if !hasAt(start, 0, compoundMagic) {
			return false
		}
		c, err := openCompound(sized(data))
		if err != nil {
			return kind == compoundOther
		}
		return c.kind == kind
	}
}

// sized returns the file that [recognise] was given, which knows its size.
func sized(data io.ReaderAt) *io.SectionReader { return data.(*io.SectionReader) }

// openCompound reads the directory. All the streams together yield no more bytes than the file has, however their chains loop or overlap.
func openCompound(data *io.SectionReader) (*compoundFile, error) {
	source := &compoundSource{data: data, opening: true}
	r, err := mscfb.New(source)
	if source.spent > maxCompoundDirectory {
		return nil, tooLarge("its directory is larger than the limit of %s", bytesText(maxCompoundDirectory))
	}
	if err != nil {
		return nil, err
	}
	source.opening = false

	c := &compoundFile{kind: compoundKindOf(r), source: source}
	room := data.Size()
	for _, entry := range r.File {
		if entry.FileInfo().IsDir() {
			continue
		}
		s := compoundStream{storages: entry.Path, name: entry.Name, size: entry.Size}
		if entry.Initial >= ' ' && !strings.HasPrefix(s.name, string(rune(entry.Initial))) {
			s.name = string(rune(entry.Initial)) + s.name // the library drops whatever it cannot print
		}
		if s.size <= room {
			s.entry = entry
			room -= s.size
		}
		c.streams = append(c.streams, s)
	}
	return c, nil
}

// compoundKindOf goes by the class of the root, and by the names in it.
func compoundKindOf(r *mscfb.Reader) compoundKind {
	has := func(test func(name string) bool) bool {
		return slices.ContainsFunc(r.File, func(entry *mscfb.File) bool {
			return len(entry.Path) == 0 && test(strings.ToLower(entry.Name))
		})
	}
	named := func(names ...string) bool {
		return has(func(name string) bool { return slices.Contains(names, name) })
	}
	switch {
	case slices.Contains(installerClasses, strings.ToUpper(r.ID())):
		return compoundInstaller
	case named(officeNames...):
		return compoundOffice
	case has(func(name string) bool { return strings.HasPrefix(name, "__substg1.0_") }), named("__properties_version1.0"):
		return compoundMessage
	case named("details") && named("file_0"):
		return compoundQuarantine
	}
	return compoundOther
}

// path is the stream's name below its storages.
func (s compoundStream) path() string { return path.Join(path.Join(s.storages...), s.name) }

// open is an [opener]. Each call reads from the start.
func (s compoundStream) open() (io.Reader, error) {
	if s.entry == nil {
		return nil, errors.New("it is damaged: it states more bytes than its compound file has room for")
	}
	cursor := *s.entry
	return &cursor, nil
}

// start returns the stream's first n bytes: fewer where it ends, or cannot be read.
func (s compoundStream) start(n int) []byte {
	r, err := s.open()
	if err != nil {
		return nil
	}
	p := make([]byte, min(int64(n), s.size))
	n, _ = io.ReadFull(r, p)
	return p[:n]
}

// compoundSource is what the library reads from.
type compoundSource struct {
	data    *io.SectionReader
	opening bool
	spent   int64 // while opening
	end     int64 // of the furthest read
}

func (c *compoundSource) ReadAt(p []byte, offset int64) (int, error) {
	if c.opening {
		const linkCost = 32 // the library keeps more for a chain's link than the four bytes that it reads
		c.spent += int64(max(len(p), linkCost))
		if c.spent > maxCompoundDirectory {
			return 0, io.ErrUnexpectedEOF
		}
	}
	n, err := c.data.ReadAt(p, offset)
	if n > 0 {
		c.end = max(c.end, offset+int64(n))
	}
	if n == len(p) {
		return n, nil
	}
	return n, err
}
