package intake

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/malkin-project/malkin/internal/intake/pdf"
)

// isPDF allows for what viewers allow before the header.
func isPDF(start []byte) bool {
	return !IsProgram(start) && bytes.Contains(start[:min(len(start), 1024)], []byte("%PDF-"))
}

// isPDFWithAttachments matches a PDF that has attachments, or parts that cannot be searched for them.
func isPDFWithAttachments(start []byte, data io.ReaderAt) bool {
	if !isPDF(start) {
		return false
	}
	document := pdf.Read(sized(data), nil)
	return len(document.Attachments) > 0 || document.Err != nil
}

func listPDF(a *archive) error {
	a.claimDocument()
	document := pdf.Read(a.data, a.Passwords)
	for i, attachment := range document.Attachments {
		name := cmp.Or(attachment.Name, fmt.Sprint("attachment-", i+1))
		err := a.member(name, -1, func() (io.Reader, error) {
			r, err := attachment.Open()
			if errors.Is(err, pdf.ErrPassword) {
				return nil, errPassword
			}
			return r, err
		})
		if err != nil {
			return err
		}
	}
	if errors.Is(document.Err, pdf.ErrTooMuch) {
		return tooLarge("%w", document.Err)
	}
	return cmp.Or(a.alsoCarried(), document.Err)
}
