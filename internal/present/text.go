// Package present shows results and reports: as text, JSON, CSV and web pages.
package present

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/malkin-project/malkin/internal/safetext"
)

// JSON writes v, indented.
func JSON(w io.Writer, v any) error {
	data, err := safetext.JSON(v, "  ")
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// Document is a report as headed tables and lines, which shows as text or as a page.
type Document []Block

// Block is one table, or some lines, under a title.
type Block struct {
	Title string
	Lines []string
	// Header is nil for a table of names and values.
	Header []string
	Rows   [][]string
	// Matrix marks a confusion matrix, which a page shades.
	Matrix bool
}

// table appends a table to the document, and returns it for its rows.
func (d *Document) table(title string, header ...string) *Block {
	*d = append(*d, Block{Title: title, Header: header})
	return &(*d)[len(*d)-1]
}

func (d *Document) lines(title string, lines ...string) { d.table(title).Lines = lines }

// row adds a row; floats get four decimals.
func (b *Block) row(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		if number, ok := cell.(float64); ok {
			row[i] = fmt.Sprintf("%.4f", number)
		} else {
			row[i] = fmt.Sprint(cell)
		}
	}
	b.Rows = append(b.Rows, row)
}

// Shown returns the blocks that have anything in them.
func (d Document) Shown() (shown Document) {
	for _, b := range d {
		if len(b.Lines)+len(b.Rows) > 0 {
			shown = append(shown, b)
		}
	}
	return shown
}

// Text writes the document for a terminal.
func (d Document) Text(w io.Writer) error {
	var out bytes.Buffer
	columns := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for i, b := range d.Shown() {
		indent := ""
		if i > 0 {
			out.WriteByte('\n')
		}
		if b.Title != "" {
			fmt.Fprintln(&out, safetext.Line(b.Title))
			indent = "  "
		}
		for _, line := range b.Lines {
			fmt.Fprintln(&out, indent+safetext.Line(line))
		}
		for _, row := range append([][]string{b.Header}, b.Rows...) {
			cells := make([]string, len(row))
			for j := range row {
				cells[j] = safetext.Line(row[j])
			}
			if len(row) > 0 {
				fmt.Fprintln(columns, indent+strings.TrimRight(strings.Join(cells, "\t"), "\t"))
			}
		}
		_ = columns.Flush() // into memory
	}
	_, err := out.WriteTo(w)
	return err
}
