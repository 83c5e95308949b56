package intake

import (
	"bytes"
	"cmp"
	"io"

	"github.com/malkin-project/malkin/internal/intake/email"
)

func isUUEncoded(start []byte, _ io.ReaderAt) bool { return email.IsUU(start) }

func listUUEncoded(a *archive) error {
	a.claimAll()
	m := &mailWalk{archive: a}
	return m.note("text", a.data)
}

// isFileInText reports whether what stands in the place of text is a file. Uuencoded files are found in the text itself.
func isFileInText(data *io.SectionReader) bool {
	return !email.IsUU(peek(data, 0, startSize)) && startsFile(data)
}

// text yields what a message's own text has encoded in it.
func (m *mailWalk) text(name string, data *io.SectionReader) error {
	if _, err := m.blocks(data); err != nil {
		return err
	}
	return m.unlessText(name, data)
}

// note is [mailWalk.text] for any other text, which is also a member if much of it is not encoded.
func (m *mailWalk) note(name string, data *io.SectionReader) error {
	start, err := skipAny(data, 0, " \t\r\n")
	if err != nil || start == data.Size() {
		return err
	}
	data = from(data, start)
	if isFileInText(data) {
		return m.yieldSection(m.folder+name, data)
	}
	encoded, err := m.blocks(data)
	if err != nil {
		return err
	}
	if data.Size()-encoded < longComment || !isText(data) {
		return m.unlessText(name, data)
	}
	return m.yieldSection(m.folder+name, withoutUUBegin(data))
}

// withoutUUBegin drops the first word of text whose uuencoded files have been yielded, so that it is not opened again.
func withoutUUBegin(text *io.SectionReader) *io.SectionReader {
	start := peek(text, 0, startSize)
	if !email.IsUU(start) {
		return text
	}
	return from(text, int64(bytes.Index(start, []byte("begin"))+len("begin")))
}

func (m *mailWalk) unlessText(name string, data *io.SectionReader) error {
	if isText(data) {
		return nil
	}
	return m.stray(m.folder+name, withoutUUBegin(data))
}

// blocks yields the encoded files in a text, and returns how much of the text they take.
func (m *mailWalk) blocks(text *io.SectionReader) (size int64, err error) {
	err = email.Blocks(text, func(b email.Block) error {
		return m.counted(func() error {
			if b.Opaque {
				m.unknown += text.Size() - b.Start
				return nil
			}
			if b.Body.Size() == 0 || b.Bare && !decodesToFile(b) {
				return nil
			}
			size += b.End - b.Start
			b.Type = cmp.Or(b.Type, "application/octet-stream")
			return m.content(b.Header, b.Body, false)
		})
	})
	return size, err
}

func decodesToFile(b email.Block) bool {
	start, _ := io.ReadAll(email.Decode(section(b.Body, 0, 2*startSize), b.Encoding)) // the text has just been read
	return startsFile(Literal(start))
}
