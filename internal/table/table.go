// Package table reads CSV as spreadsheets save it and people type it.
package table

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

// Column is a column that the caller wants, under any of its names, best name first.
type Column struct {
	Names    []string
	Optional bool
}

// ErrNoHeader reports that no row near the top names the wanted columns.
var ErrNoHeader = errors.New("no header row")

// headerWindow is how far from the top, in bytes, the header is looked for.
const headerWindow = 64 << 10

// Text decodes UTF-8 or, after a byte-order mark, UTF-16.
func Text(r io.Reader) io.Reader {
	return transform.NewReader(r, encoding.BOMOverride(transform.Nop))
}

// Table reads the rows under a header.
type Table struct {
	// Header holds the column names, as [Key] gives them.
	Header []string
	// Titles holds them as they are written. In a table without a header, which is Bare, they are numbers from 1.
	Titles []string
	Bare   bool

	csv     *csv.Reader
	columns []int
	above   int // lines before the header
}

// Key reduces a name to its letters and digits, in lower case.
func Key(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, norm.NFKC.String(name))
}

// Label tidies a label as it was typed: one form of each letter, single spaces, and no full stop at its end.
func Label(text string) string {
	return strings.TrimSuffix(strings.Join(strings.FieldsFunc(norm.NFKC.String(text), func(r rune) bool { return unicode.IsSpace(r) || r == 0 }), " "), ".")
}

// The passes in which [Open] looks for the first row.
const (
	plainHeader = iota
	commentedHeader
	noHeader
)

// Open finds the separator and the header, which may stand below a title or in a comment.
// If there is none and bare approves the first row, the columns are taken in the order given.
func Open(r io.Reader, bare func(first []string) bool, columns ...Column) (*Table, error) {
	text := bufio.NewReaderSize(Text(r), headerWindow)
	top, err := text.Peek(headerWindow)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	var source io.Reader = text
	if bytes.Contains(top, []byte("\r")) && !bytes.Contains(top, []byte("\n")) { // Excel's "CSV (Macintosh)"
		top, source = bytes.ReplaceAll(top, []byte("\r"), []byte("\n")), crLines{text}
	}
	for _, pass := range []int{plainHeader, commentedHeader, noHeader} {
		headed := pass != noHeader
		skipped, above := 0, 0
		for whole := range bytes.Lines(top) {
			line := whole
			if pass == commentedHeader {
				line = bytes.TrimPrefix(whole, []byte("#"))
			}
			isComment := bytes.HasPrefix(line, []byte("# ")) || bytes.HasPrefix(line, []byte("##"))
			for _, comma := range ",;\t|" {
				cells, err := reader(bytes.NewReader(line), comma).Read()
				if err != nil || isComment {
					continue
				}
				t := &Table{above: above}
				if headed && t.match(cells, columns) || !headed && bare != nil && t.assume(cells, columns) && bare(trimmed(cells)) {
					_, _ = text.Discard(skipped + len(whole) - len(line)) // these bytes were just peeked at
					t.csv = reader(source, comma)
					// MalwareBazaar quotes its commented header, and does not escape the quotes in a file's name.
					t.csv.LazyQuotes = pass == commentedHeader && bytes.HasPrefix(line, []byte(` "`))
					if headed {
						_, err = t.csv.Read()
					}
					return t, err
				}
			}
			skipped, above = skipped+len(whole), above+1
		}
	}
	var wanted []string
	for _, c := range columns {
		if !c.Optional {
			wanted = append(wanted, c.Names[0])
		}
	}
	return nil, fmt.Errorf("%w: it needs one that names the columns %s", ErrNoHeader, strings.Join(wanted, " and "))
}

type crLines struct{ io.Reader }

func (c crLines) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n")))
	return n, err
}

func reader(r io.Reader, comma rune) *csv.Reader {
	c := csv.NewReader(r)
	c.Comma, c.FieldsPerRecord, c.TrimLeadingSpace = comma, -1, comma != '\t'
	return c
}

func trimmed(cells []string) []string {
	for i := range cells {
		cells[i] = strings.TrimFunc(cells[i], func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
	}
	return cells
}

func (t *Table) match(cells []string, columns []Column) bool {
	t.Titles = trimmed(cells)
	for _, cell := range cells {
		t.Header = append(t.Header, Key(cell))
	}
	for _, c := range columns {
		at := -1
		for _, name := range slices.Backward(c.Names) {
			if i := slices.Index(t.Header, name); i >= 0 {
				at = i
			}
		}
		if at < 0 && !c.Optional {
			return false
		}
		t.columns = append(t.columns, at)
	}
	return true
}

func (t *Table) assume(cells []string, columns []Column) bool {
	t.Header, t.Bare = make([]string, len(cells)), true
	for i := range cells {
		t.Titles = append(t.Titles, strconv.Itoa(i+1))
	}
	for i, c := range columns {
		if i >= len(cells) && !c.Optional {
			return false
		} else if i >= len(cells) {
			i = -1
		}
		t.columns = append(t.columns, i)
	}
	return true
}

// Row is one row of a table.
type Row struct {
	Line int
	// Values holds the wanted columns, in the order that Open was given them.
	Values []string
	Cells  []string
}

// Each calls f with every row that is not empty, a comment or the header over again.
func (t *Table) Each(f func(Row) error) error {
	for {
		cells, err := t.csv.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf("line %d: %w", t.above+bad.StartLine, bad.Err)
		} else if err != nil {
			return err
		}
		line, _ := t.csv.FieldPos(0)
		row := Row{Line: t.above + line, Cells: trimmed(cells)}
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		if len(cells) == 0 || strings.HasPrefix(cells[0], "# ") || len(cells) == 1 && strings.Trim(cells[0], "#") == "" || cells[0] == "```" ||
			slices.EqualFunc(row.Cells, t.Header, func(cell, name string) bool { return Key(cell) == name && name != "" }) {
			continue
		}
		ragged := t.Bare && t.csv.Comma == '\t' // as AVClass writes
		if len(cells) > len(t.Header) && !ragged {
			return fmt.Errorf("line %d has %d cells, and the table %d columns; a value that holds the separator needs quotes", row.Line, len(cells), len(t.Header))
		}
		for _, at := range t.columns {
			value := ""
			if at >= 0 && at < len(cells) {
				value = cells[at]
			}
			row.Values = append(row.Values, value)
		}
		if err := f(row); err != nil {
			return fmt.Errorf("line %d: %w", row.Line, err)
		}
	}
}
