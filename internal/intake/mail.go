package intake

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/emersion/go-message"
	"github.com/emersion/go-message/mail"
	"github.com/emersion/go-message/textproto"
)

var headerLine = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*:`)

func isMail(f *File) bool {
	if !headerLine.Match(f.Start) {
		return false
	}
	h, _ := textproto.ReadHeader(bufio.NewReader(io.NewSectionReader(f.data, 0, 1<<20))) // the fields before a bad line will do
	return h.Has("Content-Type") && (h.Has("MIME-Version") || h.Has("From") || h.Has("Received"))
}

// maxMailDepth bounds nested multiparts, each of which adds a layer of buffering to every read.
const maxMailDepth = 50

// listMail yields every part of a message but its text.
func listMail(a *archive) error {
	root, err := message.Read(a.data)
	if err != nil && !message.IsUnknownCharset(err) {
		return err
	}
	return root.Walk(func(path []int, part *message.Entity, err error) error {
		if err != nil && !message.IsUnknownCharset(err) {
			return err
		} else if len(path) > maxMailDepth {
			return errors.New("its parts are nested too deeply")
		}
		// A name or type that does not parse comes back as it stands, which will do for both.
		kind, _, _ := part.Header.ContentType()
		name, _ := (&mail.AttachmentHeader{Header: part.Header}).Filename()
		disposition, _, _ := part.Header.ContentDisposition()
		if strings.HasPrefix(kind, "multipart/") || name == "" && strings.HasPrefix(kind, "text/") && !strings.HasPrefix(disposition, "attachment") {
			return nil
		}
		return a.member(cmp.Or(name, fmt.Sprint("part-", a.seen+1)), -1, reading(part.Body))
	})
}
