package rule

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"io"
	"regexp"
	"strings"
	"unicode"
)

// magicTests holds the test for each start of a file that a rule may ask for.
var magicTests = map[string]string{
	"MZ":      "uint16(0) == 0x5A4D",
	"\x7fELF": "uint32(0) == 0x464C457F",
}

// magicOf returns the key of magicTests that a file starts with, or "".
func magicOf(content io.ReaderAt) string {
	start := make([]byte, 4)
	n, _ := content.ReadAt(start, 0) // a file may be shorter
	for magic := range magicTests {
		if strings.HasPrefix(string(start[:n]), magic) {
			return magic
		}
	}
	return ""
}

// YARA's limits are 128 characters for an identifier, and 8,190 bytes for a string.
const (
	maxNameLength  = 100
	maxLabelLength = 4096
)

var notIdentifier = regexp.MustCompile(`[^A-Za-z0-9]+`)

// identifiers holds the names of rules that are taken.
type identifiers map[string]bool

// next returns a new identifier for a family. Its prefix keeps it from being a keyword or starting with a digit.
func (taken identifiers) next(family string) string {
	base := strings.TrimRight(notIdentifier.ReplaceAllString("Malkin_"+family, "_"), "_")
	base = base[:min(len(base), maxNameLength)]
	// A name in another script leaves nothing, and would collide with the rules of other files.
	if strings.ContainsFunc(family, func(r rune) bool { return r > unicode.MaxASCII }) {
		base += fmt.Sprintf("_%08x", crc32.ChecksumIEEE([]byte(family)))
	}
	name := base
	for n := 2; taken[name]; n++ {
		name = fmt.Sprint(base, "_", n)
	}
	taken[name] = true
	return name
}

// quote returns a YARA string of printable ASCII. Go's own quoting has escapes that YARA lacks.
func quote(text string) string {
	quoted := []byte{'"'}
	for _, b := range []byte(text) {
		switch {
		case b == '"' || b == '\\':
			quoted = append(quoted, '\\', b)
		case b < ' ' || b > '~':
			quoted = fmt.Appendf(quoted, `\x%02x`, b)
		default:
			quoted = append(quoted, b)
		}
	}
	return string(append(quoted, '"'))
}

// text returns a pattern without the zeros of UTF-16.
func (p Pattern) text() string {
	if p.Encoding == Wide {
		return strings.ReplaceAll(p.Bytes, "\x00", "")
	}
	return p.Bytes
}

// String returns the pattern as YARA writes it.
func (p Pattern) String() string {
	switch p.Encoding {
	case Hex:
		return fmt.Sprintf("{ % X }", p.Bytes)
	case Wide:
		return quote(p.text()) + " wide"
	}
	return quote(p.Bytes)
}

// Write writes rules as YARA source. Labels and patterns appear only inside quotes, never in a comment.
func Write(w io.Writer, rules []Rule) error {
	var b bytes.Buffer
	b.WriteString("// Written by malkin rule. Read each rule, and try it on your own clean files, before it blocks anything.\n")
	b.WriteString("// The strings were chosen to avoid the other families and the clean files. Only the held-out samples had no say.\n")
	for _, r := range rules {
		fmt.Fprintf(&b, "\nrule %s\n{\n    meta:\n", r.Name)
		for _, field := range r.meta() {
			fmt.Fprintf(&b, "        %s = %s\n", field[0], quote(field[1]))
		}
		b.WriteString("\n    strings:\n")
		for i, pattern := range r.Patterns {
			name := fmt.Sprintf("$s%02d", i+1-r.Entries)
			if i < r.Entries {
				name = fmt.Sprint("$entry", i+1)
			}
			fmt.Fprintf(&b, "        %s = %v\n", name, pattern)
		}
		fmt.Fprintf(&b, "\n    condition:\n        %s\n}\n", r.condition())
	}
	_, err := b.WriteTo(w)
	return err
}

func (r *Rule) condition() string {
	condition := fmt.Sprint(r.Needed, " of them")
	if r.Entries > 0 {
		condition = fmt.Sprintf("(%s or (any of ($entry*) and %d of them))", condition, r.NeededWithEntry)
	}
	if r.Magic != "" {
		condition = magicTests[r.Magic] + " and " + condition
	}
	return condition
}

func (r *Rule) meta() [][2]string {
	stated := func(h Hits, none string) string {
		if h.Files == 0 {
			return "not measured: " + none
		}
		return h.String()
	}
	return [][2]string{
		{"family", r.Family[:min(len(r.Family), maxLabelLength)]},
		{"hits_chosen_from", r.Chosen.String()},
		{"hits_held_out", stated(r.HeldOut, fmt.Sprintf("the family has fewer than %d distinct samples", heldOutEvery))},
		{"hits_other_families", stated(r.Others, "none were given")},
		{"hits_clean", stated(r.Clean, "no clean files were given")},
	}
}
