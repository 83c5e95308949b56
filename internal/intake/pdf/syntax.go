package pdf

import (
	"bytes"
	"encoding/hex"
	"errors"
	"strconv"
	"strings"
)

// A value is an int64, a name, a string, a reference, an array, a dictionary, false, or nil for whatever else.
type (
	value      any
	name       string
	reference  int64 // an object's number
	array      []value
	dictionary []entry
	entry      struct {
		key   name
		value value
	}
)

// get returns the last value of a key, as viewers do.
func (d dictionary) get(key name) value {
	for i := len(d) - 1; i >= 0; i-- {
		if d[i].key == key {
			return d[i].value
		}
	}
	return nil
}

const (
	spaces     = "\x00\t\n\f\r "
	delimiters = "()<>[]{}/%"

	maxNesting = 100
	// maxValues bounds what is held of one object.
	maxValues = 500_000
	// keptElements is how much of an array is held. No array that matters here is longer.
	keptElements = 16
)

var (
	errShort   = errors.New("an object is cut short")
	errComplex = errors.New("an object is too large or nested too deeply")

	isSpace   = byteSet(spaces)
	endsToken = byteSet(spaces + delimiters)
)

func byteSet(members string) (set [256]bool) {
	for _, b := range []byte(members) {
		set[b] = true
	}
	return set
}

type parser struct {
	text   []byte
	at     int
	values int
	// visit is given each dictionary, at any depth.
	visit func(dictionary)
}

// skipSpace passes over white space and comments, and reports whether anything follows.
func (p *parser) skipSpace() bool {
	for inComment := false; p.at < len(p.text); p.at++ {
		b := p.text[p.at]
		inComment = b == '%' || inComment && b != '\n' && b != '\r'
		if !inComment && !isSpace[b] {
			return true
		}
	}
	return false
}

// accept passes over text, if that comes next.
func (p *parser) accept(text string) bool {
	if !p.skipSpace() || !bytes.HasPrefix(p.text[p.at:], []byte(text)) {
		return false
	}
	p.at += len(text)
	return true
}

func (p *parser) token() []byte {
	start := p.at
	for p.at < len(p.text) && !endsToken[p.text[p.at]] {
		p.at++
	}
	return p.text[start:p.at]
}

func (p *parser) value(depth int) (value, error) {
	if depth > maxNesting || p.values > maxValues {
		return nil, errComplex
	}
	if !p.skipSpace() {
		return nil, errShort
	}
	first := p.text[p.at]
	if !endsToken[first] {
		return p.number(), nil
	}
	if first == '<' && p.accept("<<") {
		return p.dictionary(depth)
	}
	p.at++
	switch first {
	case '/':
		return p.name(), nil
	case '[':
		return p.array(depth)
	case '(':
		return p.literalString()
	case '<':
		return p.hexString()
	}
	return nil, nil
}

// number reads an integer, a reference or false. Any other token gives nil.
func (p *parser) number() value {
	token := p.token()
	if string(token) == "false" {
		return false
	}
	if bytes.IndexByte(token, '.') >= 0 || token[0] > '9' {
		return nil
	}
	n, err := strconv.ParseInt(string(token), 10, 64)
	if err != nil {
		return nil
	}
	end := p.at
	if p.skipSpace() && isDigit(p.text[p.at]) && len(p.token()) > 0 && p.accept("R") {
		return reference(n)
	}
	p.at = end
	return n
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }

func (p *parser) name() name {
	token := p.token()
	if bytes.IndexByte(token, '#') < 0 {
		return name(token)
	}
	var plain []byte
	for i := 0; i < len(token); i++ {
		if token[i] == '#' && i+2 < len(token) {
			if decoded, err := hex.AppendDecode(plain, token[i+1:i+3]); err == nil {
				plain = decoded
				i += 2
				continue
			}
		}
		plain = append(plain, token[i])
	}
	return name(plain)
}

func (p *parser) array(depth int) (value, error) {
	var elements array
	for !p.accept("]") {
		held := p.values
		v, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		if len(elements) == keptElements {
			p.values = held
			continue
		}
		elements = append(elements, v)
		p.values++
	}
	return elements, nil
}

func (p *parser) dictionary(depth int) (value, error) {
	var d dictionary
	for !p.accept(">>") && !p.accept("endobj") {
		v, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		key, isKey := v.(name)
		if !isKey {
			continue
		}
		if p.accept(">>") { // a key without a value
			break
		}
		if v, err = p.value(depth + 1); err != nil {
			return nil, err
		}
		d = append(d, entry{key, v})
		p.values++
	}
	if p.visit != nil {
		p.visit(d)
	}
	return d, nil
}

func (p *parser) literalString() (value, error) {
	var text []byte
	for open := 1; p.at < len(p.text); {
		b := p.text[p.at]
		p.at++
		switch b {
		case '\\':
			text = p.appendEscaped(text)
			continue
		case '(':
			open++
		case ')':
			open--
		}
		if open == 0 {
			return string(text), nil
		}
		text = append(text, b)
	}
	return nil, errShort
}

// appendEscaped reads what follows a backslash.
func (p *parser) appendEscaped(text []byte) []byte {
	start := p.at
	var octal byte
	for p.at < min(start+3, len(p.text)) && p.text[p.at] >= '0' && p.text[p.at] <= '7' {
		octal = octal<<3 | (p.text[p.at] - '0')
		p.at++
	}
	if p.at > start || p.at == len(p.text) {
		return append(text, octal)
	}
	b := p.text[p.at]
	p.at++
	if b == '\r' && bytes.HasPrefix(p.text[p.at:], []byte("\n")) {
		p.at++
	}
	if b == '\r' || b == '\n' {
		return text
	}
	if i := strings.IndexByte("nrtbf", b); i >= 0 {
		b = "\n\r\t\b\f"[i]
	}
	return append(text, b)
}

func (p *parser) hexString() (value, error) {
	digits, _, closed := bytes.Cut(p.text[p.at:], []byte(">"))
	p.at += len(digits)
	if !closed {
		return nil, errShort
	}
	p.at++
	digits = append(withoutSpaces(bytes.Clone(digits)), '0') // a last digit on its own is followed by a zero
	text, _ := hex.AppendDecode(nil, digits)                 // as far as it is well formed
	return string(text), nil
}
