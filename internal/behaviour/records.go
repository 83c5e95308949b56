package behaviour

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/table"
)

// maxRecord is the longest line of JSON Lines.
const maxRecord = 64 << 20

// Read yields the samples that paths hold. A .jsonl or .csv file that is named itself holds
// records; any other file, and all that lies in a folder or an archive, is a sample.
func Read(ctx context.Context, paths []string, o intake.Options, yield func(*Sample) error) error {
	return intake.Paths(paths, o)(ctx, func(f *intake.File) (err error) {
		defer f.Close()
		// Records are read as they are asked about, which takes far longer than one file may.
		switch ending := strings.ToLower(filepath.Ext(f.Name)); {
		case standsForMembers(f) && f.Err == nil:
			return nil
		case f.Rel != "" || !f.Readable() || f.Size == 0 || f.Container != "":
			return yield(FromFile(ctx, f))
		case ending == ".jsonl" || ending == ".ndjson" || ending == ".json" || f.Name == "-" && bytes.HasPrefix(bytes.TrimLeft(f.Start, "\ufeff \r\n"), []byte(`{"`)):
			err = readJSON(f.Untimed(), yield)
		case ending == ".csv" || ending == ".tsv":
			err = readCSV(f.Untimed(), yield)
		default:
			return yield(FromFile(ctx, f))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", f.Name, err)
		}
		return nil
	})
}

// loose is a JSON string, number or list of strings.
type loose []string

func (l *loose) UnmarshalJSON(data []byte) error {
	var one string
	if data[0] == '[' || data[0] == 'n' {
		return json.Unmarshal(data, (*[]string)(l))
	} else if json.Unmarshal(data, &one) != nil && json.Unmarshal(data, (*json.Number)(&one)) != nil {
		return fmt.Errorf("%.20s is not text or a list of texts", data)
	}
	*l = loose{one}
	return nil
}

type record struct{ ID, Code, Imports, Label loose }

func (r record) sample(position int) *Sample {
	s := &Sample{ID: cmp.Or(strings.Join(r.ID, ""), fmt.Sprint(position)), Code: strings.Join(r.Code, "\n"), Truth: Abstained}
	s.Imports = strings.FieldsFunc(strings.Join(r.Imports, " "), func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;|[]"'`, r) })
	if s.Stated = strings.TrimSpace(strings.Join(r.Label, " ")); s.Stated != "" {
		s.Truth, _ = Normalise(s.Stated)
	}
	return s
}

// readJSON reads JSON Lines, or one array of the same records.
func readJSON(r io.Reader, yield func(*Sample) error) error {
	text := bufio.NewReader(table.Text(r))
	if start, _ := text.Peek(512); bytes.HasPrefix(bytes.TrimSpace(start), []byte("[")) { // a short file is an error only to Peek
		var records []record
		err := json.NewDecoder(text).Decode(&records)
		for i := 0; i < len(records) && err == nil; i++ {
			err = yield(records[i].sample(i + 1))
		}
		return err
	}
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxRecord)
	for n := 1; lines.Scan(); n++ {
		// A line may hold several records where lines end in a bare carriage return.
		for values := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))); ; {
			var r record
			if err := values.Decode(&r); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return fmt.Errorf("line %d is not a JSON object of id, code, imports and label: %w", n, err)
			}
			if err := yield(r.sample(n)); err != nil {
				return err
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errors.New("a record is larger than the limit of 64 MiB")
	}
	return lines.Err()
}

func readCSV(r *io.SectionReader, yield func(*Sample) error) error {
	open := func(needCode bool) (*table.Table, error) {
		return table.Open(io.NewSectionReader(r, 0, r.Size()), nil,
			table.Column{Names: []string{"id", "sha256", "name"}, Optional: true}, table.Column{Names: []string{"code", "source", "sourcecode"}, Optional: !needCode},
			table.Column{Names: []string{"imports", "apis"}, Optional: needCode}, table.Column{Names: []string{"label", "family"}, Optional: true})
	}
	t, err := open(true)
	if errors.Is(err, table.ErrNoHeader) {
		if t, err = open(false); errors.Is(err, table.ErrNoHeader) {
			err = fmt.Errorf("%w: it needs one that names id, and code or imports", table.ErrNoHeader)
		}
	}
	if err != nil {
		return err
	}
	return t.Each(func(row table.Row) error {
		return yield(record{row.Values[:1], row.Values[1:2], row.Values[2:3], row.Values[3:]}.sample(row.Line))
	})
}
