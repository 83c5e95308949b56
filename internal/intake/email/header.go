package email

import (
	"bytes"
	"cmp"
	"io"
	"mime"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
)

const (
	maxHeader = 1 << 20
	// maxDoubtful is how many lines may pass, from one that is no field, before a known field shows that the header goes on.
	maxDoubtful = 32
	// maxValue is how much of a field's value is kept.
	maxValue = 8 << 10
	utf8BOM  = "\xef\xbb\xbf"
)

// knownFields are the fields that are kept. They also tell mail from other text.
var knownFields = map[string]bool{
	"content-type": true, "content-transfer-encoding": true, "content-disposition": true, "mime-version": true,
	"from": true, "to": true, "subject": true, "date": true, "message-id": true, "received": true, "return-path": true,
}

// Encoding is a transfer encoding.
type Encoding int

// The transfer encodings. One of no known name counts as Plain, as it does in mail programs.
const (
	Plain Encoding = iota
	Base64
	QuotedPrintable
	UUEncode
)

// Header is what matters of a message's or a part's header.
type Header struct {
	// Type is the media type, in lower case.
	Type                             string
	Name, Subject, Charset, Boundary string
	Encoding                         Encoding
	Attached                         bool
}

// IsMultipart reports whether the type says that the body has parts.
func (h Header) IsMultipart() bool { return strings.HasPrefix(h.Type, "multipart/") }

// fields are the values of the known fields, by name. Those of a repeated field are joined by semicolons.
type fields map[string][]byte

// splitField returns a line's field name in lower case, or "" if it is no field.
func splitField(line []byte) (name string, value []byte) {
	before, value, found := bytes.Cut(line, []byte(":"))
	before = bytes.TrimRight(before, " \t")
	if !found || bytes.ContainsFunc(before, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", nil
	}
	return strings.ToLower(string(before)), value
}

// readFields reads a header, and leaves the reader at the body. It passes over lines that are no fields,
// unless they turn out to be the start of a body that no empty line precedes. complete is false if the header is too long.
func (l *lineReader) readFields() (f fields, complete bool) {
	f = fields{}
	start, body := l.end, l.end
	name, doubtful := "", 0
	for doubtful < maxDoubtful && l.next() {
		if l.end-start > maxHeader {
			l.seek(body)
			return f, false
		}
		if len(l.text) == 0 && doubtful == 0 {
			return f, true
		}
		if len(l.text) == 0 || l.hasPrefix("--") || isUUBegin(l.text) {
			break
		}
		value := l.text
		if folded := value[0] == ' ' || value[0] == '\t'; !folded {
			name, value = splitField(bytes.TrimPrefix(l.text, []byte(utf8BOM)))
			if len(f[name]) > 0 && len(f[name]) < maxValue {
				f[name] = append(f[name], ';')
			}
		}
		if knownFields[name] {
			f[name] = append(f[name], value[:min(len(value), maxValue-len(f[name]))]...)
			doubtful = 0
		} else if name == "" || doubtful > 0 {
			doubtful++
			continue
		}
		body = l.end
	}
	l.seek(body)
	return f, true
}

func (f fields) header() Header {
	contentType := string(f["content-type"])
	disposition := string(f["content-disposition"])
	return Header{
		Type:     firstWord(contentType),
		Name:     decodeWords(cmp.Or(parameter(disposition, "filename"), parameter(contentType, "name"))),
		Subject:  decodeWords(string(f["subject"])),
		Charset:  strings.ToLower(parameter(contentType, "charset")),
		Boundary: strings.TrimRight(parameter(contentType, "boundary"), " \t"),
		Encoding: parseEncoding(string(f["content-transfer-encoding"])),
		Attached: firstWord(disposition) == "attachment",
	}
}

var (
	firstWordPattern = regexp.MustCompile(`^(?:[\s"]|\([^)]*\))*([^\s";(]*)`)
	parameterPattern = regexp.MustCompile(`([\w-]+)(\*\d*\*?)?\s*=\s*(?:"([^"]*)"?|([^;\s]*))`)
	notAlphanumeric  = regexp.MustCompile(`[^a-z0-9]`)
)

func firstWord(value string) string {
	return strings.ToLower(firstWordPattern.FindStringSubmatch(value)[1])
}

// parameter returns a parameter of a field, even where the field as a whole breaks the rules.
func parameter(value, name string) string {
	if _, parameters, _ := mime.ParseMediaType(value); parameters[name] != "" {
		return parameters[name]
	}
	var joined, charset string
	for _, match := range parameterPattern.FindAllStringSubmatch(value, -1) {
		suffix, text := match[2], match[3]+match[4]
		if !strings.EqualFold(match[1], name) {
			continue
		}
		if suffix == "" {
			return cmp.Or(joined, text)
		}
		// RFC 2231 splits a value into NAME*0, NAME*1 and so on. A last star marks one that reads CHARSET'LANGUAGE'%XX.
		if strings.HasSuffix(suffix, "*") {
			if pieces := strings.SplitN(text, "'", 3); len(pieces) == 3 && joined == "" {
				charset, text = pieces[0], pieces[2]
			}
			if unescaped, err := url.PathUnescape(text); err == nil {
				text = unescaped
			}
		}
		joined += text
	}
	return readText(strings.NewReader(joined), charset)
}

func parseEncoding(value string) Encoding {
	value = notAlphanumeric.ReplaceAllString(strings.ToLower(value), "")
	switch {
	case strings.Contains(value, "base64"):
		return Base64
	case strings.Contains(value, "quoted"):
		return QuotedPrintable
	case strings.Contains(value, "uue"):
		return UUEncode
	}
	return Plain
}

// decodeWords undoes the encoding of RFC 2047.
func decodeWords(value string) string {
	decoder := mime.WordDecoder{CharsetReader: func(charset string, r io.Reader) (io.Reader, error) { return toUTF8(r, charset), nil }}
	decoded, _ := decoder.DecodeHeader(value) // only the CharsetReader could fail
	return decoded
}

// toUTF8 leaves text in an unknown character set as it is.
func toUTF8(r io.Reader, charset string) io.Reader {
	encoding, err := htmlindex.Get(charset)
	if err != nil {
		return r
	}
	return encoding.NewDecoder().Reader(r)
}
