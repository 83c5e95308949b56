// Package pdf finds the files that are attached to a PDF document.
//
// It looks at every object wherever it lies, and not at the cross-reference table,
// so it also finds the attachments of earlier versions and of damaged documents.
package pdf

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrTooMuch is the error of a document that takes far more work than its size explains.
var ErrTooMuch = errors.New("its objects are too many, overlap or expand too far, as a bomb's do")

// A Document is what is known of a file's attachments.
type Document struct {
	Attachments []Attachment
	// Err says why there may be more.
	Err error

	data      *io.SectionReader
	allowance int64
	window    []byte
	windowAt  int64

	latest        map[reference]int64 // each object's offset
	streams       []object
	objectStreams []object
	marked        map[int64]bool // the offsets of streams that call themselves attachments
	// specifications are the file specifications that embed a file, and fileLists the objects that they may refer to for it.
	specifications []specification
	fileLists      map[reference][]reference
	trailer        dictionary
	encryption     *encryption
}

// An Attachment is a file in a document.
type Attachment struct {
	// Name may be empty.
	Name string
	Open func() (io.Reader, error)
}

type specification struct {
	name  value
	files []reference // streams, or a list of them
	// holder is the object whose key encrypts the name. It is zero in an object stream.
	holder object
}

// Read finds the attachments. The passwords are tried if the document is encrypted.
func Read(data *io.SectionReader, passwords []string) *Document {
	d := &Document{
		data:       data,
		allowance:  64<<20 + 10*data.Size(),
		latest:     map[reference]int64{},
		marked:     map[int64]bool{},
		fileLists:  map[reference][]reference{},
		encryption: &encryption{},
	}
	d.note(d.each("obj", 0, d.readObject))
	d.note(d.each("trailer", 0, d.readTrailer))
	if d.trailer != nil {
		id := resolve[string](d, append(d.list(d.trailer.get("ID")), nil)[0])
		d.encryption = d.unlock(resolve[dictionary](d, d.trailer.get("Encrypt")), id, passwords)
	}
	for _, o := range d.objectStreams {
		// Of a locked document, the streams' own dictionaries still show the attachments.
		if err := d.readObjectStream(o); err != nil && !errors.Is(err, ErrPassword) {
			d.note(fmt.Errorf("object stream %d cannot be read: %w", o.number, err))
		}
	}
	d.listAttachments()
	d.note(d.spend(0))
	return d
}

// note keeps the first error, and reports whether there is allowance left to go on.
func (d *Document) note(err error) bool {
	if !errors.Is(err, errShort) {
		d.Err = cmp.Or(d.Err, err)
	}
	return d.allowance >= 0
}

func (d *Document) readObject(before []byte, offset int64) bool {
	before, generation, ok := lastNumber(before)
	if !ok {
		return true
	}
	_, number, ok := lastNumber(before)
	if !ok {
		return true
	}
	if len(d.latest)+len(d.streams)+len(d.specifications) > maxObjects {
		d.allowance = -1
		return d.note(ErrTooMuch)
	}
	o := object{reference(number), generation, offset}
	d.latest[o.number] = offset
	v, streamAt, err := d.parse(offset, func(inner dictionary) { d.noteSpecification(inner, o) })
	header, _ := v.(dictionary)
	if streamAt == 0 {
		d.noteFileList(o.number, header)
		return d.note(err)
	}
	d.streams = append(d.streams, o)
	kind := header.get("Type")
	subtype, _ := header.get("Subtype").(name)
	switch {
	case kind == name("EmbeddedFile"), kind == nil && (header.get("Params") != nil || strings.Contains(string(subtype), "/")):
		d.marked[offset] = true
	case header.get("First") != nil && header.get("N") != nil:
		d.objectStreams = append(d.objectStreams, o)
	case header.get("Encrypt") != nil: // a cross-reference stream is also a trailer
		d.trailer = header
	}
	return true
}

func (d *Document) readTrailer(_ []byte, offset int64) bool {
	v, _, _ := d.parse(offset, nil) // the word may be part of a page's text
	if trailer, _ := v.(dictionary); trailer.get("Encrypt") != nil {
		d.trailer = trailer
	}
	return d.note(d.spend(0))
}

func (d *Document) readObjectStream(o object) error {
	header, r, err := d.stream(o, d.encryption.streams)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(io.LimitReader(metered{r, d}, maxObjectSize+1))
	if len(text) > maxObjectSize {
		return ErrTooMuch
	}
	first := resolve[int64](d, header.get("First"))
	index := &parser{text: text[:min(max(first, 0), int64(len(text)))]}
	for index.skipSpace() {
		number, _ := index.value(0) // whatever is no number is passed over
		offset, _ := index.value(0)
		n, _ := number.(int64)
		at, _ := offset.(int64)
		p := &parser{
			text:  text[min(max(first+at, 0), int64(len(text))):],
			visit: func(inner dictionary) { d.noteSpecification(inner, object{}) },
		}
		v, err := p.value(0)
		const objectCost = 16
		if err := d.spend(p.at + objectCost); err != nil || len(d.specifications)+len(d.fileLists) > maxObjects {
			return ErrTooMuch
		}
		d.note(err)
		list, _ := v.(dictionary)
		d.noteFileList(reference(n), list)
	}
	return err
}

// fileKeys name a file for each kind of system, the best first.
var fileKeys = []name{"UF", "F", "Unix", "DOS", "Mac"}

func filesIn(list dictionary) (files []reference) {
	for _, key := range fileKeys {
		if number, ok := list.get(key).(reference); ok {
			files = append(files, number)
		}
	}
	return files
}

func (d *Document) noteFileList(number reference, list dictionary) {
	if files := filesIn(list); files != nil {
		d.fileLists[number] = append(d.fileLists[number], files...)
	}
}

func (d *Document) noteSpecification(inner dictionary, holder object) {
	s := specification{holder: holder}
	switch embedded := inner.get("EF").(type) {
	case dictionary:
		s.files = filesIn(embedded)
	case reference:
		s.files = []reference{embedded}
	}
	if s.files == nil || len(d.specifications) > maxObjects {
		return
	}
	for _, key := range slices.Backward(fileKeys) {
		switch v := inner.get(key).(type) {
		case string, reference:
			s.name = v
		}
	}
	d.specifications = append(d.specifications, s)
}

func (d *Document) listAttachments() {
	specified := map[reference]*specification{}
	for i, s := range d.specifications {
		for _, number := range s.files {
			for _, file := range append(d.fileLists[number], number) {
				specified[file] = &d.specifications[i]
			}
			delete(d.fileLists, number)
		}
	}
	for _, o := range d.streams {
		s := specified[o.number]
		if s == nil && !d.marked[o.offset] {
			continue
		}
		open := func() (io.Reader, error) {
			_, r, err := d.stream(o, d.encryption.attachments)
			return r, err
		}
		d.Attachments = append(d.Attachments, Attachment{d.fileName(s), open})
	}
}

// fileName is empty if the name cannot be read.
func (d *Document) fileName(s *specification) string {
	const maxName = 1024
	if s == nil || d.spend(maxName) != nil {
		return ""
	}
	holder, method := s.holder, d.encryption.strings
	if number, ok := s.name.(reference); ok {
		holder = object{number: number}
	}
	if holder.number == 0 {
		method = ""
	}
	r, err := d.encryption.decrypt(strings.NewReader(resolve[string](d, s.name)), method, holder)
	if err != nil {
		return ""
	}
	text, _ := io.ReadAll(transform.NewReader(io.LimitReader(r, maxName), unicode.BOMOverride(charmap.Windows1252.NewDecoder()))) // as much as there is
	return string(text)
}
