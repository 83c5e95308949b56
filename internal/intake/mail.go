package intake

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/emersion/go-message"
	"github.com/emersion/go-message/mail"
	"github.com/emersion/go-message/textproto"
)

const (
	maxMailHeader = 1 << 20
	// maxMailDepth bounds nested multiparts, each of which is searched again for its boundaries.
	maxMailDepth = 50
)

var (
	headerLine    = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*:`)
	base64Header  = regexp.MustCompile(`\n(?i:Content-Transfer-Encoding:\s*base64)`)
	errMailHeader = errors.New("its mail header is malformed or too long")
)

func isMail(start []byte, data io.ReaderAt) bool {
	if !headerLine.Match(start) {
		return false
	}
	h, _ := textproto.ReadHeader(bufio.NewReader(io.NewSectionReader(data, 0, maxMailHeader))) // the fields before a bad line will do
	return h.Has("Content-Type") && (h.Has("MIME-Version") || h.Has("From") || h.Has("Received"))
}

// A mailWalk yields every part of a message but its own text.
type mailWalk struct {
	*archive
	hasText map[string]bool // by media type
	parts   uint64
}

func listMail(a *archive) error {
	a.claimAll()
	m := &mailWalk{archive: a, hasText: map[string]bool{}}
	return m.part(a.data, 0)
}

// A mailPart is what is kept of a part's header.
type mailPart struct {
	kind, name, boundary, charset, encoding string
	attached                                bool
	headerSize                              int64
}

func readMailPart(data *io.SectionReader) (mailPart, error) {
	read := &counter{Reader: section(data, 0, maxMailHeader)}
	buffered := bufio.NewReader(read)
	fields, err := textproto.ReadHeader(buffered)
	size := read.count - int64(buffered.Buffered())
	if err != nil && !errors.Is(err, io.EOF) || size == maxMailHeader {
		return mailPart{}, errMailHeader // the library's error would quote a line of any length
	}
	// A name or type that does not parse comes back as it stands, which will do for both.
	h := message.Header{Header: fields}
	kind, parameters, _ := h.ContentType()
	name, _ := (&mail.AttachmentHeader{Header: h}).Filename()
	disposition, _, _ := h.ContentDisposition()
	return mailPart{
		kind:       kind,
		name:       name,
		boundary:   parameters["boundary"],
		charset:    strings.ToLower(parameters["charset"]),
		encoding:   h.Get("Content-Transfer-Encoding"),
		attached:   strings.HasPrefix(disposition, "attachment"),
		headerSize: size,
	}, nil
}

// decode undoes the transfer encoding and no more, so that a part keeps its bytes whatever its character set.
func (p mailPart) decode(body io.Reader) (io.Reader, error) {
	var h message.Header
	h.Set("Content-Transfer-Encoding", shorten(p.encoding, minName))
	entity, err := message.New(h, bufio.NewReader(body))
	return entity.Body, err
}

func (m *mailWalk) part(data *io.SectionReader, depth int) error {
	unnamed := fmt.Sprint("part-", m.seen+1)
	p, err := readMailPart(data)
	if err != nil {
		return m.yieldMember(unnamed, m.failed(err))
	}
	if err := m.label(peek(data, 0, int(p.headerSize))); err != nil {
		return err
	}
	body := from(data, p.headerSize)
	if strings.HasPrefix(p.kind, "multipart/") {
		return m.multipart(body, p.boundary, depth+1)
	}

	f := m.read(-1, func() (io.Reader, error) { return p.decode(body) })
	mayBeText := (p.kind == "text/plain" || p.kind == "text/html") && p.name == "" && !p.attached && !m.hasText[p.kind]
	if f.Err != nil || !mayBeText || strings.HasPrefix(p.charset, "utf-16") || startsFile(f.Untimed()) {
		return m.yieldMember(cmp.Or(p.name, unnamed), f)
	}
	defer f.Close()
	if !isText(f.Untimed()) {
		return m.stray(unnamed, f.Untimed())
	}
	m.hasText[p.kind] = true
	// Another message may be quoted in the text or joined to it, with a part that only a mail program would decode.
	at, err := search(f.Untimed(), 0, minName, indexBase64Header)
	m.unknown += f.Size - at
	return err
}

func indexBase64Header(p []byte) int {
	if match := base64Header.FindIndex(p); match != nil {
		return match[0]
	}
	return -1
}

// multipart splits a body at its boundaries. The library's reader would drop what lies before the first and after the last.
func (m *mailWalk) multipart(body *io.SectionReader, boundary string, depth int) error {
	if depth > maxMailDepth {
		return errors.New("its parts are nested too deeply")
	}
	line, err := nextBoundary(body, 0, boundary)
	if err != nil {
		return err
	}
	if boundary == "" || line.start == body.Size() {
		return errors.New("its boundary is missing")
	}
	if err := m.outsideParts("preamble", section(body, 0, line.start)); err != nil {
		return err
	}
	for !line.last {
		start := line.end
		if line, err = nextBoundary(body, start, boundary); err != nil {
			return err
		}
		m.parts++
		if err := m.expect(m.parts - min(m.parts, uint64(m.seen))); err != nil { // those that yield no member count too
			return err
		}
		if err := m.part(section(body, start, line.start), depth); err != nil {
			return err
		}
	}
	return m.outsideParts("epilogue", from(body, line.end))
}

// outsideParts passes on a preamble or an epilogue, unless it is a short note.
func (m *mailWalk) outsideParts(name string, data *io.SectionReader) error {
	start, err := skipAny(data, 0, " \t\r\n")
	if err != nil {
		return err
	}
	data = from(data, start)
	if isText(data) {
		return m.field(name, data)
	}
	return m.stray(name, data)
}

// A boundaryLine includes the line break before it.
type boundaryLine struct {
	span
	last bool
}

// nextBoundary finds the first boundary from an offset on. The end of the body counts as the last one.
func nextBoundary(body *io.SectionReader, offset int64, boundary string) (boundaryLine, error) {
	marker := "\n--" + boundary
	// With a line break in front, a boundary at the very start is like any other. Offsets in text are one more.
	text := Join(Literal([]byte("\n")), body)
	for {
		at, err := find(text, offset, marker)
		if err != nil || at == text.Size() {
			return boundaryLine{span{body.Size(), body.Size()}, true}, err
		}
		start := max(at-1, 0)
		if hasAt(peek(body, start-1, 1), 0, "\r") {
			start--
		}
		end := at - 1 + int64(len(marker))
		if hasAt(peek(body, end, 2), 0, "--") {
			return boundaryLine{span{start, end + 2}, true}, nil
		}
		if end, err = skipAny(body, end, " \t\r"); err != nil {
			return boundaryLine{}, err
		}
		if bytes.Equal(peek(body, end, 1), []byte("\n")) {
			return boundaryLine{span{start, end + 1}, false}, nil
		}
		offset = at + 1
	}
}
