package dataset

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/malkin-project/malkin/internal/table"
	"github.com/malkin-project/malkin/internal/view"
	"github.com/malkin-project/malkin/result"
)

var errNotPixels = errors.New("not a table of pixels")

// readPixels reads a table with a square grey image in each row, as Virus-MNIST's: label, pixel1 ... pixel1024, hash.
func readPixels(r io.Reader, name string) (rows []Sample, err error) {
	t, err := table.Open(r, nil, labelColumn, table.Column{Names: []string{"pixel1"}})
	if errors.Is(err, table.ErrNoHeader) {
		return nil, errNotPixels
	} else if err != nil {
		return nil, err
	}
	var columns []int
	for i, column := range t.Header {
		if strings.HasPrefix(column, "pixel") {
			columns = append(columns, i)
		}
	}
	side := int(math.Sqrt(float64(len(columns))))
	if side*side != len(columns) {
		return nil, fmt.Errorf("its %d pixel columns do not make a square", len(columns))
	}
	err = t.Each(func(row table.Row) error {
		if len(row.Cells) <= slices.Max(columns) || row.Values[0] == "" {
			return errors.New("it lacks its label or some of its pixels")
		}
		pixels := make([]byte, len(columns))
		for i, column := range columns {
			v, err := strconv.ParseFloat(row.Cells[column], 64)
			if err != nil || v < 0 || v > 255 || v != math.Trunc(v) {
				return fmt.Errorf("%s is %q, not a whole number from 0 to 255", t.Header[column], row.Cells[column])
			}
			pixels[i] = byte(v)
		}
		v := view.Views{Plot: view.Resize(pixels, side)}
		rows = append(rows, Sample{
			Name: fmt.Sprint(name, ":", row.Line), label: strings.Clone(result.Escape(row.Values[0])), Digest: v.Digest(),
			stored: []stored{{pixels: pixels, side: side}}, sketches: [2][]float32{view.Sketch(v.Plot)},
		})
		return nil
	})
	if err != nil {
		return nil, err
	}
	return rows, nil
}
