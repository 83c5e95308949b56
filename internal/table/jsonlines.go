package table

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

// maxJSONLine is the longest record of JSON Lines.
const maxJSONLine = 16 << 20

// FromJSONLines turns JSON Lines into CSV, with a header on top. Its columns are those of the first record's fields
// that hold one value, and whose [Key] is wanted.
func FromJSONLines(r io.Reader, wanted []string) ([]byte, error) {
	var text bytes.Buffer
	w := csv.NewWriter(&text)
	lines := bufio.NewScanner(Text(r))
	lines.Buffer(nil, maxJSONLine)
	var header []string
	for n := 1; lines.Scan(); n++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		var record map[string]json.RawMessage
		if err := json.Unmarshal(lines.Bytes(), &record); err != nil {
			return nil, fmt.Errorf("line %d is not a JSON object: %w", n, err)
		}
		if header == nil {
			for name, value := range record {
				if value[0] != '{' && value[0] != '[' && slices.Contains(wanted, Key(name)) {
					header = append(header, name)
				}
			}
			if header == nil {
				return nil, ErrNoHeader
			}
			slices.Sort(header)
			_ = w.Write(header) // to memory
		}
		cells := make([]string, len(header))
		for i, name := range header {
			if json.Unmarshal(record[name], &cells[i]) != nil { // a number, true or false
				cells[i] = string(record[name])
			}
		}
		_ = w.Write(cells)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, errors.New("a record is larger than the limit of 16 MiB")
	}
	w.Flush()
	return text.Bytes(), lines.Err()
}
