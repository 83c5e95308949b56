package intake

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"

	"github.com/gabriel-vasile/mimetype"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/malkin-project/malkin/internal/intake/base64text"
	"github.com/malkin-project/malkin/internal/lnk"
	"github.com/malkin-project/malkin/internal/view"
)

// maxInline is the size up to which a link's picture or font counts as part of its page, and how much of any base64 is judged.
const maxInline = 256 << 10

// pagePart matches the media types of what pages and scripts carry inline for their own use. JSON is for source maps.
var pagePart = regexp.MustCompile(`^(image|audio|video)/|font|^text/css|^application/json`)

func isTextWithBase64(start []byte, data io.ReaderAt) bool {
	isUTF16 := hasAt(start, 0, "\xff\xfe") || hasAt(start, 0, "\xfe\xff")
	if !isUTF16 && indexBinary(start) >= 0 {
		return false
	}
	for range base64Files(sized(data)) { //nolint:errcheck // one that cannot be read counts too, and listing reports it
		return true
	}
	return false
}

func listBase64(a *archive) error {
	a.claimDocument()
	for file, err := range base64Files(a.data) {
		if err != nil {
			return err
		}
		if err := a.member(fmt.Sprint("base64-", a.seen+1), -1, reading(file)); err != nil {
			return err
		}
	}
	return a.alsoCarried()
}

// base64Files yields the runs of base64 that are files in their own right.
func base64Files(data *io.SectionReader) iter.Seq2[io.Reader, error] {
	return func(yield func(io.Reader, error) bool) {
		var head bytes.Buffer
		for run, err := range base64text.Runs(transform.NewReader(from(data, 0), unicode.BOMOverride(transform.Nop))) {
			head.Reset()
			if err == nil {
				_, err = head.ReadFrom(io.LimitReader(run, maxInline))
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if isEncodedFile(run, head.Bytes()) && !yield(io.MultiReader(&head, run), nil) {
				return
			}
		}
	}
}

// isEncodedFile judges a run by its first decoded bytes. Outside a link, only these can tell a file from a key or a list of words.
func isEncodedFile(run base64text.Run, head []byte) bool {
	switch {
	case len(head) < minContainer:
		return false
	case hasAt(head, 0, "MZ") && !run.IsLink: // as any text that starts with "TVp" does
		return bytes.IndexByte(head[:min(len(head), view.MinSize)], 0) >= 0 || bytes.Contains(head, []byte("PE\x00\x00"))
	case startsDocument(head), lnk.Is(head), startsFile(Literal(head)):
		return true
	case !run.IsLink, len(head) < view.MinSize:
		return false
	case len(head) == maxInline:
		return true
	}
	if pagePart.MatchString(run.MediaType) {
		return false
	}
	detected, _, _ := strings.Cut(mimetype.Detect(head).String(), ";")
	return !pagePart.MatchString(detected)
}

// startsDocument reports the formats that may embed a file beyond their start.
func startsDocument(start []byte) bool {
	return isPDF(start) || hasAt(start, 0, rtfMagic) || hasAt(start, 0, compoundMagic) || hasAt(start, 0, oneNoteMagic)
}
