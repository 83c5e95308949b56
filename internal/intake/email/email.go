// Package email splits mail into its parts as leniently as mail programs do, and says where each part lies.
// The libraries for this stop at the first fault, and drop what lies around the parts: both would let a file through unseen.
package email

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
)

const (
	// maxDepth bounds nested multiparts.
	maxDepth = 64
	// maxUnclosed is how many boundaries that earlier messages of a mailbox left open still count.
	maxUnclosed = 8
	// milterEnvelope is what clamav-milter puts above a single message, whose lines it does not escape.
	milterEnvelope = "From clamav-milter"
)

var (
	// firstLine matches a field, an envelope line, a command of batched SMTP, or the length that Apple Mail puts first.
	firstLine = regexp.MustCompile(`^(?:\w[^\x00-\x20:]{0,80}[ \t]*:|>?From |(?:HELO|EHLO|MAIL) |\d+ *\n)`)
	timeOfDay = regexp.MustCompile(`\d:\d\d`)

	errHeader   = errors.New("its mail header is too long")
	errDepth    = errors.New("its parts are nested too deeply")
	errBoundary = errors.New("its boundary is missing")
	errFragment = errors.New("it is one fragment of a message that was split; join the fragments in a mail program")
)

// lead returns the length of the byte order mark and the empty lines that a file starts with.
func lead(start []byte) int {
	return len(start) - len(bytes.TrimLeft(bytes.TrimPrefix(start, []byte(utf8BOM)), " \t\r\n"))
}

// Is reports whether a file with these first bytes is a message or a mailbox.
// Text that has a mail header but no MIME and nothing encoded, such as a patch, is not.
func Is(start []byte, data *io.SectionReader) bool {
	offset := lead(start)
	if !firstLine.Match(start[offset:]) {
		return false
	}
	l := newLineReader(data)
	l.seek(int64(offset))
	f, complete := l.readFields()
	signs := len(f)
	if bytes.HasPrefix(start[offset:], []byte("From ")) {
		signs++
	}
	if signs < 2 && (complete || signs == 0) {
		return false
	}
	if f["content-type"] != nil || f["content-transfer-encoding"] != nil {
		return true
	}
	for l.next() {
		if l.hasPrefixFold("content-type:") || l.hasPrefixFold("content-transfer-encoding:") || isUUBegin(l.text) {
			return true
		}
	}
	return false
}

// Role says what a part is to its message.
type Role string

// The roles. A preamble carries the header of its multipart, and an epilogue has none.
const (
	Content  Role = "content"
	Preamble Role = "preamble"
	Epilogue Role = "epilogue"
)

// Part is a stretch of a file between two boundaries.
type Part struct {
	Header
	Role Role
	// Start is its offset in the file. RawHeader and Body follow one another from there.
	Start           int64
	RawHeader, Body *io.SectionReader
	// Message counts the messages of a mailbox from 1. First marks the part that starts one.
	Message int
	First   bool
	// Fault says why a mail program may find more in the part than its body shows.
	Fault error
}

// Reader gives a file's parts in order, in one pass however they are nested.
type Reader struct {
	lines      *lineReader
	boundaries []string // the outermost first
	mailbox    bool
	upcoming   Part
	done       bool
}

// NewReader reads a message or a mailbox.
func NewReader(data *io.SectionReader) *Reader {
	r := &Reader{lines: newLineReader(data), upcoming: Part{Role: Content, Message: 1, First: true}}
	start := r.lines.peek(2048)
	offset := lead(start)
	r.mailbox = bytes.HasPrefix(start[offset:], []byte("From ")) && !bytes.HasPrefix(start[offset:], []byte(milterEnvelope))
	r.lines.discard(offset)
	return r
}

// bookmark returns a function that makes a reader of the parts from here on, however far r has moved by then.
func (r *Reader) bookmark() func() *Reader {
	fork, offset := *r, r.lines.end
	fork.boundaries = slices.Clone(r.boundaries)
	return func() *Reader {
		fork.lines = newLineReader(r.lines.data)
		fork.lines.seek(offset)
		return &fork
	}
}

// Next returns the next part, or io.EOF.
func (r *Reader) Next() (Part, error) {
	if r.done {
		return Part{}, io.EOF
	}
	l, p := r.lines, r.upcoming
	if p.Start == 0 { // only an envelope line has been read already
		p.Start = l.end
	}
	if p.Role == Content {
		r.readHeader(&p)
	}
	bodyStart, depth := l.end, len(r.boundaries)
	bodyEnd, level := r.readBody()
	p.RawHeader = l.section(p.Start, bodyStart)
	p.Body = l.section(bodyStart, bodyEnd)
	if p.Role == Preamble && level != depth-1 {
		p.Role = Content
		if p.IsMultipart() {
			p.Fault = errBoundary
		}
	}
	return p, l.err
}

func (r *Reader) readHeader(p *Part) {
	f, complete := r.lines.readFields()
	p.Header = f.header()
	if !complete {
		p.Fault = errHeader
	}
	switch {
	case p.Type == "message/partial":
		p.Fault = errFragment
	case !p.IsMultipart() && (p.Boundary == "" || p.Name != "" || p.Encoding != Plain):
		// It has no parts. A boundary under a mistyped type does count.
	case p.Boundary == "":
		p.Fault = errBoundary
	case len(r.boundaries) >= maxDepth:
		p.Fault = errDepth
	default:
		p.Role = Preamble
		r.boundaries = append(r.boundaries, p.Boundary)
	}
}

// readBody reads past the line that ends a body, and prepares for the part after it.
// It returns the body's end, and the level of the boundary there or -1. The line break before a boundary is not the body's.
func (r *Reader) readBody() (end int64, level int) {
	l := r.lines
	end = l.end
	for afterEmpty := true; l.next(); afterEmpty = len(l.text) == 0 {
		if level, last := r.boundaryLevel(); level >= 0 {
			r.upcoming = Part{Role: Content, Message: r.upcoming.Message}
			r.boundaries = r.boundaries[:level+1]
			if last {
				r.upcoming.Role = Epilogue
				r.boundaries = r.boundaries[:level]
			}
			return end, level
		}
		if r.mailbox && r.atEnvelope(afterEmpty) {
			r.upcoming = Part{Role: Content, Message: r.upcoming.Message + 1, First: true}
			// The line may only be quoted in a part, and then its message's boundaries come again.
			r.boundaries = r.boundaries[max(len(r.boundaries)-maxUnclosed, 0):]
			r.upcoming.Start = l.start
			return end, -1
		}
		end = l.textEnd
	}
	r.done = true
	return l.end, -1
}

// boundaryLevel returns which of the open multiparts the line is a boundary of, or -1.
func (r *Reader) boundaryLevel() (level int, last bool) {
	if !r.lines.hasPrefix("--") || r.lines.textEnd-r.lines.start > maxValue {
		return -1, false
	}
	text := r.lines.trimmed()[2:]
	closed, closes := bytes.CutSuffix(text, []byte("--"))
	for level, boundary := range slices.Backward(r.boundaries) {
		if string(text) == boundary {
			return level, false
		}
		if closes && string(closed) == boundary {
			return level, true
		}
	}
	return -1, false
}

// atEnvelope reports whether the line starts another message of a mailbox.
func (r *Reader) atEnvelope(afterEmpty bool) bool {
	l := r.lines
	if !l.hasPrefix("From ") || !afterEmpty && !timeOfDay.Match(l.text) {
		return false
	}
	name, _ := splitField(l.peek(100))
	return name != ""
}
