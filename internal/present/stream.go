package present

import (
	"bytes"
	"encoding/csv"
	"io"

	"github.com/malkin-project/malkin/internal/safetext"
)

// Stream writes records one by one.
type Stream[T any] struct {
	w       io.Writer
	format  string
	text    func(T) []string
	header  []string
	cells   func(T) []string
	written int
}

// Formats lists the formats of a Stream.
var Formats = []string{"text", "json", "jsonl", "csv"}

// Write adds one record.
func (s *Stream[T]) Write(record T) error {
	var out bytes.Buffer
	switch s.format {
	case "text":
		for _, line := range s.text(record) {
			out.WriteString(safetext.Line(line) + "\n")
		}
	case "csv":
		cells := s.cells(record)
		for i := range cells {
			cells[i] = safetext.Cell(cells[i])
		}
		_ = csv.NewWriter(&out).WriteAll([][]string{s.header, cells}[min(s.written, 1):]) // into memory
	default:
		data, err := safetext.JSON(record, "")
		if err != nil {
			return err
		}
		if s.format == "json" {
			out.WriteString([]string{"[\n", ",\n"}[min(s.written, 1)])
			data = bytes.TrimSpace(data)
		}
		out.Write(data)
	}
	s.written++
	_, err := out.WriteTo(s.w)
	return err
}

// Close completes the output, which is valid even with no records.
func (s *Stream[T]) Close() (err error) {
	switch {
	case s.format == "json":
		_, err = io.WriteString(s.w, []string{"[]\n", "\n]\n"}[min(s.written, 1)])
	case s.format == "csv" && s.written == 0:
		err = csv.NewWriter(s.w).WriteAll([][]string{s.header})
	}
	return err
}
