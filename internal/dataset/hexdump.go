package dataset

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/table"
	"github.com/malkin-project/malkin/internal/view"
)

func isHexDump(name string, start []byte) bool {
	return path.Ext(name) == ".bytes" && !intake.IsProgram(start)
}

// parseHexDump reads BIG2015's .bytes text: on each line an address, and then bytes, with ?? (read as 0) for an unknown one.
func parseHexDump(r io.Reader) (data []byte, err error) {
	lines := bufio.NewScanner(table.Text(r))
	for n := 1; lines.Scan(); n++ {
		address := true
		for field := range bytes.FieldsSeq(lines.Bytes()) {
			switch {
			case address && len(field) > 2 && len(bytes.TrimLeft(field, "0123456789abcdefABCDEF")) == 0:
				address = false
			case !address && string(field) == "??":
				data = append(data, 0)
			default:
				if data, err = hex.AppendDecode(data, field); err != nil || address || len(field) != 2 {
					return nil, fmt.Errorf("line %d is not an address followed by bytes in hex: it has %.20q", n, field)
				}
			}
		}
	}
	if err = lines.Err(); err == nil && len(data) < view.MinSize {
		err = errors.New("it holds too few bytes to classify")
	}
	return data, err
}
