// Package outlook reads two of Outlook's formats: TNEF, which travels as winmail.dat, and compressed RTF.
package outlook

import (
	"encoding/binary"
	"errors"
	"io"
)

// TNEFMagic starts a TNEF stream.
const TNEFMagic = "\x78\x9f\x3e\x22"

// The IDs of the MAPI properties that matter here.
const (
	Subject     = 0x0037
	Body        = 0x1000
	BodyRTF     = 0x1009
	BodyHTML    = 0x1013
	DisplayName = 0x3001
	AttachData  = 0x3701
	ShortName   = 0x3704
	LongName    = 0x3707
	Icon        = 0x3709
)

// The MAPI types whose values vary in length.
const (
	Object  = 0x000d
	String  = 0x001e
	Unicode = 0x001f
	Binary  = 0x0102
	// Multiple is added to the type of a list.
	Multiple = 0x1000
)

// The attributes that give structure, without their types.
const (
	attachmentStart      = 0x9002
	messageProperties    = 0x9003
	recipientTable       = 0x9004
	attachmentProperties = 0x9005
)

// legacyAttributes are those that stand for a MAPI property.
var legacyAttributes = map[uint16]Property{
	0x8004: {ID: Subject, Type: String},
	0x800c: {ID: Body, Type: String},
	0x800f: {ID: AttachData, Type: Binary},
	0x8010: {ID: ShortName, Type: String},
	0x8011: {ID: Icon, Type: Binary},
}

// fixedSizes are the sizes of the other types, with their padding.
var fixedSizes = map[uint16]int64{
	0x01: 4, 0x02: 4, 0x03: 4, 0x04: 4, 0x05: 8, 0x06: 8, 0x07: 8, 0x0a: 4, 0x0b: 4, 0x14: 8, 0x40: 8, 0x48: 16,
}

var le = binary.LittleEndian

// Property is a value of a message or of an attachment. Bytes that have no other meaning are one with the ID 0.
type Property struct {
	// Attachment counts from 1. It is 0 for the message itself.
	Attachment int
	ID, Type   uint16
	Data       *io.SectionReader
}

// ReadTNEF calls visit for each property, and returns the offset at which the attributes end.
// Checksums are not checked: what fails one is worth scanning all the same.
func ReadTNEF(data *io.SectionReader, visit func(Property) error) (end int64, err error) {
	const signatureSize, headerSize, checksumSize = 6, 9, 2
	t := &tnefReader{visit: visit}
	for end = signatureSize; end+headerSize <= data.Size(); {
		c := &cursor{data: data, offset: end}
		level, id, _, size := c.number(1), uint16(c.number(2)), c.number(2), c.number(4)
		if c.failed || level != 1 && level != 2 {
			break
		}
		value := io.NewSectionReader(data, c.offset, min(size, data.Size()-c.offset))
		if err := t.attribute(id, level == 2, value); err != nil {
			return end, err
		}
		if value.Size() < size {
			return data.Size(), io.ErrUnexpectedEOF
		}
		end = c.offset + size + checksumSize
	}
	return min(end, data.Size()), nil
}

type tnefReader struct {
	visit       func(Property) error
	attachments int
	owner       int // of the attribute at hand
}

func (t *tnefReader) emit(id, kind uint16, data *io.SectionReader) error {
	return t.visit(Property{t.owner, id, kind, data})
}

func (t *tnefReader) attribute(id uint16, ofAttachment bool, value *io.SectionReader) error {
	if id == attachmentStart {
		t.attachments++
	}
	t.owner = 0
	if ofAttachment {
		t.owner = t.attachments
	}
	if p, ok := legacyAttributes[id]; ok {
		return t.emit(p.ID, p.Type, value)
	}
	c := &cursor{data: value}
	var lists int64
	switch id {
	case messageProperties, attachmentProperties:
		lists = 1
	case recipientTable:
		lists = c.number(4)
	}
	for ; lists > 0 && !c.failed; lists-- {
		count := c.number(4)
		if count == 0 {
			break
		}
		for ; count > 0 && !c.failed; count-- {
			if err := t.property(c); err != nil {
				return err
			}
		}
	}
	return t.emit(0, Binary, io.NewSectionReader(value, c.offset, value.Size()-c.offset))
}

// property reads one property of a list. One that makes no sense fails the cursor.
func (t *tnefReader) property(c *cursor) error {
	const firstNamed, guidSize = 0x8000, 16
	kind, id := uint16(c.number(2)), uint16(c.number(2))
	if id >= firstNamed {
		c.take(guidSize)
		hasName, length := c.number(4) != 0, c.number(4)
		if hasName {
			if err := t.emit(0, Unicode, c.take(length)); err != nil {
				return err
			}
		}
	}
	isList := kind&Multiple != 0
	kind &^= Multiple
	if size, fixed := fixedSizes[kind]; fixed {
		if isList {
			size *= c.number(4)
		}
		return t.emit(0, Binary, c.take(size))
	}
	if kind != Object && kind != String && kind != Unicode && kind != Binary {
		c.failed = true
	}
	count := c.number(4)
	if count == 0 {
		return t.emit(0, Binary, c.take(0)) // so that the caller can bound the work
	}
	for ; count > 0 && !c.failed; count-- {
		value := c.take(c.number(4))
		if kind == Object && value.Size() >= guidSize { // which names its interface
			value = io.NewSectionReader(value, guidSize, value.Size()-guidSize)
		}
		if err := t.emit(id, kind, value); err != nil {
			return err
		}
	}
	return nil
}

// A cursor gives zeros, and stays where it is, once it has failed.
type cursor struct {
	data   *io.SectionReader
	offset int64
	failed bool
}

func (c *cursor) number(size int) int64 {
	var p [4]byte
	n, err := c.data.ReadAt(p[:size], c.offset)
	if c.failed || n < size || err != nil && !errors.Is(err, io.EOF) {
		c.failed = true
		return 0
	}
	c.offset += int64(size)
	return int64(le.Uint32(p[:]))
}

// take returns the next bytes, and passes the padding to a multiple of four.
func (c *cursor) take(size int64) *io.SectionReader {
	if c.failed || size > c.data.Size()-c.offset {
		c.failed = true
		size = 0
	}
	taken := io.NewSectionReader(c.data, c.offset, size)
	c.offset = min(c.offset+(size+3)&^3, c.data.Size())
	return taken
}
