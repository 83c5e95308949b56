package table

import (
	"archive/zip"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/xuri/excelize/v2"
)

const (
	// maxWorkbook bounds what a workbook expands to, and maxSheetText the text of its sheets.
	maxWorkbook  = 128 << 20
	maxSheetText = 48 << 20
	// cellCost is what even an empty cell counts towards maxSheetText.
	cellCost = 16
	// maxTags bounds the time and memory that parsing takes. A cell has from four to eight tags.
	maxTags = 4_000_000
	// maxWorkbookPart bounds the parts that are parsed whole, such as the styles.
	maxWorkbookPart = 4 << 20
)

var errLargeWorkbook = errors.New("the workbook is larger than the limit of 128 MiB, about 500,000 cells or 4 MiB of styles; save its sheet as CSV")

// Sheet is one sheet of a workbook, as CSV with a line for each row.
type Sheet struct {
	Name   string
	Hidden bool
	CSV    []byte
}

// Sheets reads an .xlsx workbook. A date is the number of days that the workbook stores, which [Dates] reads.
func Sheets(r *io.SectionReader) (sheets []Sheet, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			sheets, err = nil, fmt.Errorf("the workbook is damaged: %v", cause)
		}
	}()
	if err := checkWorkbookSize(r); err != nil {
		return nil, err
	}
	book, err := excelize.OpenReader(r, excelize.Options{RawCellValue: true, UnzipSizeLimit: maxWorkbook, UnzipXMLSizeLimit: maxWorkbookPart})
	if err != nil {
		return nil, fmt.Errorf("the workbook is damaged: %w", err)
	}
	defer book.Close()
	room := maxSheetText
	for _, name := range book.GetSheetList() {
		text, err := sheetText(book, name, room)
		if err != nil {
			return nil, fmt.Errorf("sheet %q: %w", name, err)
		}
		room -= len(text)
		visible, _ := book.GetSheetVisible(name) // the name is the workbook's own
		sheets = append(sheets, Sheet{Name: name, Hidden: !visible, CSV: text})
	}
	return sheets, nil
}

func checkWorkbookSize(r *io.SectionReader) error {
	parts, err := zip.NewReader(r, r.Size())
	if err != nil {
		return errors.New("it is not an .xlsx workbook, or it has a password; save it as .xlsx or CSV")
	}
	room := uint64(maxWorkbook)
	for _, part := range parts.File {
		name := strings.ToLower(part.Name)
		streamed := path.Dir(name) == "xl/worksheets" || path.Dir(name) == "xl/media" || name == "xl/sharedstrings.xml" || name == "xl/calcchain.xml"
		if part.UncompressedSize64 > room || r.Size() > maxWorkbook || !streamed && part.UncompressedSize64 > maxWorkbookPart {
			return errLargeWorkbook
		}
		room -= part.UncompressedSize64
	}
	var tags tagCounter
	for _, part := range parts.File {
		if err := tags.add(part); errors.Is(err, errLargeWorkbook) {
			return err
		} else if err != nil {
			return fmt.Errorf("the workbook is damaged: %w", err)
		}
	}
	return nil
}

// A tagCounter fails once it has been given more than [maxTags] tags of XML.
type tagCounter int

func (n *tagCounter) add(part *zip.File) error {
	r, err := part.Open()
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = io.Copy(n, r)
	return err
}

func (n *tagCounter) Write(p []byte) (int, error) {
	*n += tagCounter(bytes.Count(p, []byte("<")))
	if *n > maxTags {
		return 0, errLargeWorkbook
	}
	return len(p), nil
}

func sheetText(book *excelize.File, name string, room int) ([]byte, error) {
	rows, err := book.Rows(name)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var text bytes.Buffer
	w := csv.NewWriter(&text)
	for rows.Next() {
		cells, err := rows.Columns(excelize.Options{RawCellValue: true})
		if err != nil {
			return nil, err
		}
		room--
		for i, cell := range cells {
			room -= len(cell) + cellCost
			if room < 0 {
				break
			}
			cells[i] = strings.ReplaceAll(cell, "\n", " ")
		}
		if room < 0 {
			return nil, errLargeWorkbook
		}
		if err := w.Write(cells); err != nil {
			return nil, err
		}
	}
	w.Flush()
	return text.Bytes(), rows.Error()
}
