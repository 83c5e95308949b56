package intake

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
)

// A codec is a format that holds compressed streams, one after another.
type codec struct {
	// starts reports whether a stream starts with these bytes.
	starts func(start []byte) bool
	// open opens the stream at the start of data, which may go on past it.
	open func(a *archive, data *io.SectionReader) (*stream, error)
}

// codecStartSize is how many bytes a codec needs to know its streams by.
const codecStartSize = startSize

// A stream is the content of one compressed stream.
type stream struct {
	io.Reader
	// length returns the compressed size, once the content has been read.
	length func() int64
	// scanFields, if not nil, passes on the stream's free-form fields.
	scanFields func() error
}

func fixedLength(n int64) func() int64 { return func() int64 { return n } }

func compressed(name string, c codec) format {
	return format{
		name:    name,
		matches: func(start []byte, _ io.ReaderAt) bool { return c.starts(start) },
		list:    func(a *archive) error { return listCompressed(a, c) },
	}
}

// listCompressed lists a compressed file, or a compressed tar, whose members count as the container's own.
func listCompressed(a *archive, c codec) error {
	a.claimAll()
	all := &streams{archive: a, codec: c, data: a.data}
	r := bufio.NewReader(all)
	start, err := r.Peek(tarBlock)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if isTarHeader(start) {
		err = all.listTar(r)
	} else {
		err = all.listFile(r)
	}
	if err != nil {
		return err
	}
	return all.scanRest()
}

// streams reads the streams in data as one, as gunzip does.
type streams struct {
	archive *archive
	codec   codec
	data    *io.SectionReader

	current  *stream
	offset   int64 // in data: the start of the current stream, or the end of the last
	size     int64 // of the content so far
	begun    int64 // the size at which the current stream began
	short    uint64
	joins    []join
	fields   []func() error
	finished bool
}

// A join is the place in the content where a stream ends.
type join struct {
	offset int64
	// block is true after a stream of a size into which compressors cut a single file.
	block bool
}

// isBlockSize knows the sizes of bgzip, pbzip2, and those that cut at powers of two.
func isBlockSize(size int64) bool {
	return size == 0xff00 || size > 0 && (size%100_000 == 0 || size%(64<<10) == 0)
}

func (s *streams) Read(p []byte) (int, error) {
	for !s.finished {
		if s.current == nil {
			if err := s.openNext(); err != nil {
				return 0, err
			}
			continue
		}
		n, err := s.current.Read(p)
		s.size += int64(n)
		if errors.Is(err, io.EOF) {
			err = s.endStream()
		}
		if n > 0 || err != nil || len(p) == 0 {
			return n, err
		}
	}
	return 0, io.EOF
}

func (s *streams) openNext() error {
	start, err := skipAny(s.data, s.offset, "\x00")
	if err != nil {
		return err
	}
	if !s.codec.starts(peek(s.data, start, codecStartSize)) {
		s.finished = true
		return nil
	}
	next, err := s.codec.open(s.archive, from(s.data, start))
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	} else if err != nil {
		return err
	}
	s.current, s.offset, s.begun = next, start, s.size
	if next.scanFields != nil {
		s.fields = append(s.fields, next.scanFields)
	}
	return nil
}

func (s *streams) endStream() error {
	s.offset += s.current.length()
	s.current = nil
	s.archive.release()
	size := s.size - s.begun
	if size > 0 {
		s.joins = append(s.joins, join{s.size, isBlockSize(size)})
	}
	// A block pays for its decompressor in bytes. Any other stream counts as a member would.
	if !isBlockSize(size) {
		s.short++
	}
	return s.archive.expect(s.short)
}

func (s *streams) listFile(r io.Reader) error {
	a := s.archive
	whole := a.read(-1, reading(r))
	s.current = nil
	a.release()
	if whole.Err == nil {
		if err := s.yieldJoined(whole.Untimed(), 0); err != nil {
			whole.Close()
			return err
		}
	}
	return a.yieldMember(a.nameWithoutExtension(), whole)
}

func (s *streams) listTar(r *bufio.Reader) error {
	a := s.archive
	if err := a.tarEntries(r); err != nil {
		return err
	}
	rest := a.read(-1, reading(r))
	defer rest.Close()
	if rest.Err != nil {
		return rest.Err
	}
	padding, err := skipPadding(rest.Untimed())
	if err != nil {
		return err
	}
	if err := s.yieldJoined(from(rest.Untimed(), padding), s.size-rest.Size+padding); err != nil {
		return err
	}
	return a.stray("after-tar", rest.Untimed())
}

// yieldJoined yields each file on its own, if content, which lies at base in the whole, is made of several that were compressed apart.
func (s *streams) yieldJoined(content *io.SectionReader, base int64) error {
	var start int64
	for i, j := range s.joins {
		end := j.offset - base
		last := end == content.Size()
		if end <= 0 || last && start == 0 {
			continue
		}
		if j.block && !last && !startsFile(from(content, end)) {
			continue
		}
		if err := s.archive.yieldSection(fmt.Sprint("stream-", i+1), section(content, start, end)); err != nil {
			return err
		}
		start = end
	}
	return nil
}

// scanRest passes on the streams' fields, and whatever follows the last stream.
func (s *streams) scanRest() error {
	if !s.finished { // the member has failed
		return nil
	}
	for _, scan := range s.fields {
		if err := scan(); err != nil {
			return err
		}
	}
	return s.archive.stray(fmt.Sprint("bytes-at-", s.offset), from(s.data, s.offset))
}

// nameWithoutExtension is the name for the only member of a container that keeps no name for it.
func (a *archive) nameWithoutExtension() string {
	name := baseName(a.file.Name)
	return cmp.Or(strings.TrimSuffix(name, path.Ext(name)), name)
}

// A meteredReader is a buffer that knows how much a decompressor has taken from it.
type meteredReader struct {
	*bufio.Reader
	source *counter
}

func newMeteredReader(r io.Reader) meteredReader {
	source := &counter{Reader: r}
	return meteredReader{bufio.NewReaderSize(source, 16<<10), source}
}

func (m meteredReader) taken() int64 { return m.source.count - int64(m.Buffered()) }
