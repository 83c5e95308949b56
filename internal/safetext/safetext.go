// Package safetext keeps text from samples and users from acting on a terminal or a spreadsheet.
package safetext

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/malkin-project/malkin/result"
)

// hidden reports whether r can move a cursor, reorder text or pass unseen.
func hidden(r rune) bool { return !unicode.IsGraphic(r) }

// Line escapes whatever in s is not a visible character or a space.
func Line(s string) string {
	s = result.Escape(s)
	if !strings.ContainsFunc(s, hidden) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if hidden(r) {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Cell makes s a CSV value that a spreadsheet shows as text.
func Cell(s string) string {
	s = Line(s)
	if start := strings.TrimSpace(s); start != "" && strings.ContainsRune("=+-@", rune(start[0])) {
		s = "'" + s
	}
	// Where the list separator is a semicolon, a spreadsheet starts a new cell after one.
	return formulaAfterSemicolon.Replace(s)
}

var formulaAfterSemicolon = strings.NewReplacer(";=", ";'=", ";+", ";'+", ";-", ";'-", ";@", ";'@")

// JSON encodes v, with the hidden characters that the standard encoder leaves in strings escaped too.
func JSON(v any, indent string) ([]byte, error) {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(v); err != nil {
		return nil, err
	}
	left := func(r rune) bool { return r > '~' && hidden(r) }
	if !bytes.ContainsFunc(b.Bytes(), left) {
		return b.Bytes(), nil
	}
	var out []byte
	for _, r := range b.String() {
		if !left(r) {
			out = append(out, string(r)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out, nil
}
