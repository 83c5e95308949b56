package intake

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"github.com/malkin-project/malkin/internal/intake/email"
)

func isMail(start []byte, data io.ReaderAt) bool {
	if !hasUTF16BOM(start) {
		return email.Is(start, sized(data))
	}
	const headerSize = 32 << 10
	text, _ := io.ReadAll(fromUTF16(io.NewSectionReader(data, 0, headerSize))) // what came before a fault will do
	return email.Is(text, Literal(text))
}

func hasUTF16BOM(start []byte) bool {
	return hasAt(start, 0, "\xff\xfe") || hasAt(start, 0, "\xfe\xff")
}

func fromUTF16(r io.Reader) io.Reader {
	return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Reader(r)
}

// A mailWalk yields every part of a message but its own text.
type mailWalk struct {
	*archive
	folder  string          // of the message, in a mailbox
	hasText map[string]bool // by media type
	fault   error           // the first, which does not stop the walk
}

// listMail lists a message, or all the messages of a mailbox.
func listMail(a *archive) error {
	a.claimAll()
	data := a.data
	if hasUTF16BOM(a.file.Start) {
		f := a.read(-1, reading(fromUTF16(from(data, 0))))
		defer f.Close()
		if f.Err != nil {
			return f.Err
		}
		data = f.Untimed()
	}
	m := &mailWalk{archive: a}
	for parts := email.NewReader(data); parts.AtMessage(); {
		if err := m.message(parts); err != nil {
			return err
		}
	}
	return m.fault
}

func (m *mailWalk) message(parts *email.Reader) error {
	defer m.offerWords(parts.Words())()
	m.hasText = map[string]bool{}
	for {
		p, err := parts.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if p.Message > 1 {
			m.folder = fmt.Sprint("message-", p.Message, "/")
		}
		if err := m.counted(func() error { return m.part(p) }); err != nil || parts.AtMessage() {
			return err
		}
	}
}

// counted does the work for one part, and bounds the number of parts that yield no member.
func (a *archive) counted(work func() error) error {
	before := a.seen
	if err := work(); err != nil || a.seen > before {
		return err
	}
	a.budget.idle++
	return a.expectParts(a.budget.idle)
}

// expectParts bounds parts that need not be members. A low --max-members does not lower the bound, as ordinary mail has many.
func (a *archive) expectParts(count int) error {
	if limit := max(a.Limits.Members, DefaultLimits.Members); count > limit {
		return tooLarge("it has more than %d parts, and the rest were skipped; raise --max-members", limit)
	}
	return a.ctx.Err()
}

func (m *mailWalk) part(p email.Part) error {
	if !isText(p.RawHeader) {
		if err := m.field(m.folder+"name-field", p.RawHeader); err != nil {
			return err
		}
	}
	if p.Body.Size() > 0 {
		m.fault = cmp.Or(m.fault, p.Fault)
	}
	switch {
	case p.Role != email.Content:
		return m.note(string(p.Role), p.Body)
	case p.Encoding == email.Base64 && isText(p.Body):
		encoded, footer, err := email.SplitFooter(p.Body)
		if err != nil {
			return err
		}
		if err := m.content(p.Header, encoded, true); err != nil {
			return err
		}
		return m.note("footer", footer)
	case p.Encoding == email.Base64:
		// It is not what it claims, or not only that.
		if err := m.content(p.Header, p.Body, true); err != nil {
			return err
		}
		return m.stray(m.folder+"undecoded", p.Body)
	case p.Encoding == email.UUEncode:
		p.Encoding = email.Plain // the begin line is found as it is in any text
		if email.IsUU(peek(p.Body, 0, startSize)) {
			return m.note("footer", p.Body)
		}
	}
	return m.content(p.Header, p.Body, true)
}

// content decodes a body, and yields it unless it is the message's text. With deep, text is searched for blocks.
func (m *mailWalk) content(h email.Header, body *io.SectionReader, deep bool) error {
	name := cmp.Or(h.Name, fmt.Sprint("part-", m.seen+1))
	kind := cmp.Or(h.Type, "text/plain")
	f := m.read(-1, reading(email.Decode(body, h.Encoding)))
	if f.Err != nil {
		return m.yieldMember(m.folder+name, f)
	}
	isMultipart := h.IsMultipart() // whose boundary is missing
	mayBeText := kind == "text/plain" || kind == "text/html" || isMultipart
	if !mayBeText || h.Name != "" || h.Attached || strings.HasPrefix(h.Charset, "utf-16") || isFileInText(f.Untimed()) {
		return m.yieldMember(m.folder+name, f)
	}
	defer f.Close()
	switch {
	case !deep:
		return m.unlessText(name, f.Untimed())
	case m.hasText[kind] || isMultipart:
		return m.note(name, f.Untimed())
	}
	m.hasText[kind] = true
	return m.text(name, f.Untimed())
}
