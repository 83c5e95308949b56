package intake

import (
	"fmt"
	"io"

	"github.com/malkin-project/malkin/internal/intake/rtf"
)

// rtfMagic is as much of "{\rtf1" as Word asks for.
const rtfMagic = `{\rt`

func isRTFWithObjects(start []byte, data io.ReaderAt) bool {
	if !hasAt(start, 0, rtfMagic) {
		return false
	}
	for range rtf.Objects(sized(data)) { //nolint:errcheck // one that cannot be read counts too, and listing reports it
		return true
	}
	return false
}

func listRTF(a *archive) error {
	a.claimDocument()
	var consumed int64
	var objects uint64
	for offset, err := range rtf.Objects(a.data) {
		if err != nil {
			return err
		}
		objects++
		object := rtf.NewObject(a.data, offset)
		if err := a.rtfObject(fmt.Sprint("object-", objects), object); err != nil {
			return err
		}
		consumed += object.Consumed()
		if err := a.checkOverlap(consumed); err != nil {
			return err
		}
	}
	return a.alsoCarried()
}

// rtfObject yields the content of an embedded object, or all of an object of another kind.
func (a *archive) rtfObject(name string, object io.Reader) error {
	f := a.read(-1, reading(object))
	if f.Err != nil {
		return a.yieldMember(name, f)
	}
	data := f.Untimed()
	content, ok := embeddedContent(data)
	if !ok {
		return a.yieldMember(name, f)
	}
	defer f.Close()
	if err := a.nativeObject("", name, section(data, content.start, content.end)); err != nil {
		return err
	}
	if rest := from(data, content.end); startsFile(rest) { // else it is the object's picture
		return a.yieldSection(name+"-trailer", rest)
	}
	return nil
}

// embeddedContent reads the header of an EmbeddedObject of MS-OLEDS: a version, the format 2,
// and then the class, topic, item and content, each after its length.
func embeddedContent(data *io.SectionReader) (content span, ok bool) {
	if !hasAt(peek(data, 4, 4), 0, "\x02\x00\x00\x00") {
		return span{}, false
	}
	content.end = 8
	for range 4 {
		length, err := readAt(data, content.end, 4)
		if err != nil {
			return span{}, false
		}
		content.start = content.end + 4
		content.end = content.start + int64(le.Uint32(length))
	}
	return content, true
}
