package intake

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/malkin-project/malkin/internal/intake/email"
	"github.com/malkin-project/malkin/internal/intake/outlook"
)

// Outlook keeps a message as a set of MAPI properties, in a .msg file and in winmail.dat alike.

const (
	// maxIcon is the size up to which an attachment's icon is the message's own structure. Outlook's have up to 6 KB.
	maxIcon = 8 << 10
	// maxMAPIText is how much of a message's text is searched for passwords.
	maxMAPIText = 256 << 10
)

type mapiProperty struct {
	// owners are the attachments that it lies in, the outermost first, each by a key that is unique in the file.
	owners   []string
	id, kind uint16
	size     int64
	open     opener
}

func (p mapiProperty) isBody() bool {
	return p.id == outlook.Body || p.id == outlook.BodyHTML || p.id == outlook.BodyRTF
}

// decode returns the value, with text in UTF-8 if it was in UTF-16, and RTF decompressed.
func (p mapiProperty) decode() (io.Reader, error) {
	r, err := p.open()
	switch {
	case err != nil || p.id == outlook.AttachData:
		return r, err
	case p.id == outlook.BodyRTF:
		packed := bufio.NewReader(r)
		r, err = outlook.DecompressRTF(packed)
		return io.MultiReader(r, packed), err // whatever follows the RTF stays in sight
	case p.kind == outlook.Unicode:
		return fromUTF16(r), nil
	}
	return r, nil
}

// text returns the start of the value, or "" if it cannot be read.
func (p mapiProperty) text(limit int) string {
	r, err := p.decode()
	if err != nil {
		return ""
	}
	text, _ := io.ReadAll(io.LimitReader(r, int64(limit))) // what came before a fault will do
	return strings.TrimRight(string(text), "\x00")
}

// listMAPI yields a message's attachments, and any other property that could hold a file.
func (a *archive) listMAPI(properties []mapiProperty) error {
	defer a.offerWords(sync.OnceValue(func() []string { return mapiWords(properties) }))()
	names := attachmentNames(properties)
	for _, p := range properties {
		var path []string
		for _, owner := range p.owners {
			path = append(path, cmp.Or(names[owner], "attachment"))
		}
		if err := a.counted(func() error { return a.mapiProperty(path, p) }); err != nil {
			return err
		}
	}
	return nil
}

// attachmentNames returns the best name of each owner.
func attachmentNames(properties []mapiProperty) map[string]string {
	names := map[string]string{}
	for _, id := range []uint16{outlook.LongName, outlook.ShortName, outlook.DisplayName} {
		for _, p := range properties {
			if p.id != id || len(p.owners) == 0 {
				continue
			}
			if owner := p.owners[len(p.owners)-1]; names[owner] == "" {
				names[owner] = p.text(maxPath)
			}
		}
	}
	return names
}

func mapiWords(properties []mapiProperty) []string {
	var texts []string
	left := maxMAPIText
	for _, id := range []uint16{outlook.Subject, outlook.Body, outlook.BodyHTML, outlook.BodyRTF} {
		for _, p := range properties {
			if p.id != id || left == 0 {
				continue
			}
			text := p.text(left)
			left -= len(text)
			switch id {
			case outlook.BodyHTML:
				text = email.HTMLText(text)
			case outlook.BodyRTF:
				text = outlook.RTFText(text)
			}
			texts = append(texts, text)
		}
	}
	return email.Passwords(texts...)
}

func (a *archive) mapiProperty(path []string, p mapiProperty) error {
	if p.id == outlook.AttachData {
		return a.member(strings.Join(path, "/"), p.size, p.open)
	}
	if p.size < minContainer {
		return nil
	}
	name := strings.Join(append(path, fmt.Sprintf("property-%04x", p.id)), "/")
	f := a.read(p.size, p.open)
	if f.Err != nil {
		return a.yieldMember(name, f)
	}
	defer f.Close()
	raw := f.Untimed()
	isString := p.kind == outlook.String || p.kind == outlook.Unicode
	if p.id == outlook.Icon && p.size <= maxIcon && !startsFile(raw) {
		return nil
	}
	if !isString && !p.isBody() {
		return a.field(name, raw)
	}

	decoded := a.read(-1, p.decode)
	if decoded.Err != nil {
		if err := a.field(name, raw); err != nil {
			return err
		}
		return a.yieldMember(name, decoded)
	}
	defer decoded.Close()
	text := withoutTerminator(decoded.Untimed())
	switch {
	case p.kind == outlook.Unicode && (!isText(text) || hasInvalidUTF16(text)):
		return a.field(name, raw)
	case p.isBody() && isFileInText(text):
		return a.yieldSection(name, text)
	case p.isBody():
		m := &mailWalk{archive: a}
		return m.text(name, text)
	case isText(text): // such as the header that the message came with
		return nil
	}
	return a.field(name, raw)
}

// withoutTerminator drops the few zeros that end a string.
func withoutTerminator(text *io.SectionReader) *io.SectionReader {
	start := max(text.Size()-8, 0)
	tail := bytes.TrimRight(peek(text, start, 8), "\x00")
	return section(text, 0, start+int64(len(tail)))
}

// hasInvalidUTF16 reports whether decoding has replaced much of a text, as it does of compressed or encrypted data.
func hasInvalidUTF16(text *io.SectionReader) bool {
	const tolerated = 8
	replaced := 0
	_, err := search(text, 0, 0, func(p []byte) int {
		replaced += bytes.Count(p, []byte(string(utf8.RuneError)))
		return -1
	})
	return err != nil || replaced > tolerated
}
