package pdf

import (
	"bytes"
	"errors"
	"io"
	"strconv"
)

const (
	windowSize = 256 << 10
	// maxObjectSize bounds an object without its stream, and an object stream when decoded.
	maxObjectSize = 32 << 20
	maxObjects    = 1_000_000
	// maxFilters bounds the decoders that one stream has open.
	maxFilters = 8
)

// An object is a place in the file where one starts.
type object struct {
	number     reference
	generation int64
	offset     int64 // after "obj"
}

// spend pays for work on bytes. Objects can overlap and streams can expand, so the file's size alone does not bound that.
func (d *Document) spend(bytes int) error {
	d.allowance -= int64(bytes)
	if d.allowance < 0 {
		return ErrTooMuch
	}
	return nil
}

type metered struct {
	source   io.Reader
	document *Document
}

func (m metered) Read(p []byte) (int, error) {
	n, err := m.source.Read(p)
	if err := m.document.spend(n); err != nil {
		return 0, err
	}
	return n, err
}

// bytesAt returns at least size bytes from an offset on, unless the file ends first.
func (d *Document) bytesAt(offset int64, size int) ([]byte, error) {
	end := min(offset+int64(size), d.data.Size())
	if offset < 0 || offset >= end {
		return nil, nil
	}
	if offset < d.windowAt || end > d.windowAt+int64(len(d.window)) {
		window := make([]byte, end-offset)
		if err := d.spend(len(window)); err != nil {
			return nil, err
		}
		if n, err := d.data.ReadAt(window, offset); n < len(window) {
			return nil, err
		}
		d.window, d.windowAt = window, offset
	}
	return d.window[offset-d.windowAt:], nil
}

// each visits the offset after each occurrence of a keyword from start on, with the text before the keyword, until visit returns false.
func (d *Document) each(keyword string, start int64, visit func(before []byte, end int64) bool) error {
	const lookBack = 128
	for size := 4096; start < d.data.Size(); size = min(4*size, windowSize) {
		base := max(start-lookBack, 0)
		chunk, err := d.bytesAt(base, size)
		if err != nil {
			return err
		}
		chunk = chunk[:min(len(chunk), size)]
		if err := d.spend(len(chunk) / 8); err != nil {
			return err
		}
		for at := int(start - base); ; at += len(keyword) {
			i := bytes.Index(chunk[at:], []byte(keyword))
			if i < 0 {
				break
			}
			at += i
			if !visit(chunk[max(at-lookBack, 0):at], base+int64(at+len(keyword))) {
				return nil
			}
		}
		if len(chunk) < size {
			break
		}
		start = base + int64(size-len(keyword)+1)
	}
	return nil
}

// lastNumber cuts a number, and the white space after it, from the end of text.
func lastNumber(text []byte) (rest []byte, n int64, ok bool) {
	text = bytes.TrimRight(text, spaces)
	rest = bytes.TrimRight(text, "0123456789")
	if len(rest) == len(text) {
		return nil, 0, false
	}
	n, err := strconv.ParseInt(string(text[len(rest):]), 10, 64)
	return rest, n, err == nil
}

// parse returns the value at an offset, and where the stream after it starts, or 0 if there is none.
func (d *Document) parse(offset int64, visit func(dictionary)) (v value, streamAt int64, err error) {
	const lookAhead = 64
	for size := 1024; size <= maxObjectSize; size *= 8 {
		if d.allowance < 0 {
			return nil, 0, ErrTooMuch
		}
		text, err := d.bytesAt(offset, size)
		if err != nil {
			return nil, 0, err
		}
		p := &parser{text: text, visit: visit}
		v, err := p.value(0)
		isStream := p.accept("stream")
		if err := d.spend(p.at); err != nil {
			return nil, 0, err
		}
		if p.at+lookAhead > len(text) && offset+int64(len(text)) < d.data.Size() {
			continue
		}
		if err != nil || !isStream {
			return v, 0, err
		}
		rest := text[p.at:]
		if trimmed := bytes.TrimLeft(rest[:min(len(rest), lookAhead)], " \t"); bytes.IndexAny(trimmed, "\r\n") == 0 {
			rest = rest[min(len(rest), lookAhead)-len(trimmed):]
		}
		rest = bytes.TrimPrefix(bytes.TrimPrefix(rest, []byte("\r")), []byte("\n"))
		return v, offset + int64(len(text)-len(rest)), nil
	}
	return nil, 0, errComplex
}

// resolve follows a reference to its last version outside the object streams. A value of another type gives zero.
func resolve[T any](d *Document, v value) T {
	if number, ok := v.(reference); ok {
		v = nil
		if offset, ok := d.latest[number]; ok {
			v, _, _ = d.parse(offset, nil) // what cannot be read is missing
		}
	}
	t, _ := v.(T)
	return t
}

// list resolves a value that may be one element or an array of them.
func (d *Document) list(v value) array {
	switch v := resolve[value](d, v).(type) {
	case nil:
		return nil
	case array:
		return v
	default:
		return array{v}
	}
}

// streamLength trusts the stated length only if the stream ends there.
func (d *Document) streamLength(header dictionary, start int64) (int64, error) {
	const keyword = "endstream"
	if length := resolve[int64](d, header.get("Length")); length > 0 && length < d.data.Size() {
		after, err := d.bytesAt(start+length, 64)
		if err != nil || bytes.HasPrefix(bytes.TrimLeft(after[:min(len(after), 64)], spaces), []byte(keyword)) {
			return length, err
		}
	}
	end := d.data.Size()
	err := d.each(keyword, start, func(before []byte, after int64) bool {
		kept := bytes.TrimSuffix(bytes.TrimSuffix(before, []byte("\n")), []byte("\r"))
		end = after - int64(len(keyword)+len(before)-len(kept))
		return false
	})
	return max(end-start, 0), err
}

// stream returns an object's dictionary, and its stream decrypted and decoded.
func (d *Document) stream(o object, method name) (dictionary, io.Reader, error) {
	v, start, err := d.parse(o.offset, nil)
	if err != nil {
		return nil, nil, err
	}
	header, _ := v.(dictionary)
	length, err := d.streamLength(header, start)
	if err != nil {
		return nil, nil, err
	}
	filters, parameters := d.list(header.get("Filter")), d.list(header.get("DecodeParms"))
	if _, isReference := header.get("Filter").(reference); isReference && filters == nil || len(filters) > maxFilters {
		return nil, nil, errors.New("its list of filters is missing or too long")
	}
	parameters = append(parameters, make(array, maxFilters)...)
	if len(filters) > 0 && filters[0] == name("Crypt") {
		if chosen := resolve[dictionary](d, parameters[0]).get("Name"); chosen == nil || chosen == name("Identity") {
			method = ""
		}
	}
	r, err := d.encryption.decrypt(metered{io.NewSectionReader(d.data, start, length), d}, method, o)
	for i := 0; i < len(filters) && err == nil; i++ {
		const decoderCost = 2048 // setting one up takes as long as reading so many bytes
		if err := d.spend(decoderCost); err != nil {
			return nil, nil, err
		}
		if i > 0 {
			r = metered{r, d}
		}
		r, err = decode(r, resolve[name](d, filters[i]), resolve[dictionary](d, parameters[i]))
	}
	return header, r, err
}
