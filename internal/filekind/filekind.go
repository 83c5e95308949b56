// Package filekind tells the broad kind of a file from its views: a Windows
// program, a shortcut, a PDF, text. A model's verdicts hold only for the kinds that it saw.
package filekind

import (
	"bytes"
	"slices"
	"strings"

	"github.com/gabriel-vasile/mimetype"

	"github.com/malkin-project/malkin/internal/view"
)

// Kind is a media type without its refinements: an APK and a Word document are both application/zip.
// Model files store kinds, so their spelling must not change.
type Kind string

// Kinds with a meaning of their own.
const (
	// Data has no recognised format. A program with bytes put in front of it is data too.
	Data  Kind = "application/octet-stream"
	Text  Kind = "text/plain"
	PE    Kind = "application/vnd.microsoft.portable-executable"
	ELF   Kind = "application/x-elf"
	MachO Kind = "application/x-mach-binary"
)

// accidental lists the kinds whose marks are so short that arbitrary bytes have them now and then.
var accidental = []Kind{"application/zlib", "application/vnd.lotus-1-2-3", "application/x-dbf", "audio/aac", "audio/mpeg", "image/x-icon"}

// Of returns a sample's kind, or "" if it is known only by its plot.
func Of(v *view.Views) Kind {
	if !v.Complete() {
		return ""
	}
	if bytes.HasPrefix(v.Head, []byte("MZ")) {
		return PE
	}
	// The head of a short file is filled up with zeros, which would hide that it is text.
	if start := bytes.TrimRight(v.Head, "\x00"); !hasNUL(v) && broad(start) == Text {
		return Text
	}
	kind := broad(v.Head)
	wide := bytes.HasPrefix(v.Head, []byte("\xff\xfe")) || bytes.HasPrefix(v.Head, []byte("\xfe\xff"))
	if kind == Text && !wide || slices.Contains(accidental, kind) {
		return Data // only its start is text
	}
	return kind
}

func broad(start []byte) Kind {
	detected := mimetype.Detect(start)
	for detected.Parent() != nil && detected.Parent().Parent() != nil {
		detected = detected.Parent()
	}
	name, _, _ := strings.Cut(detected.String(), ";")
	return Kind(name)
}

// hasNUL reports whether the bytes 0 to 3 occur anywhere in the file: the first row of the pairs view counts them.
func hasNUL(v *view.Views) bool {
	return slices.Max(v.Pairs[:view.PairsSide]) > 0
}

// IsProgram reports whether a kind is an executable's.
func (k Kind) IsProgram() bool { return k == PE || k == ELF || k == MachO }
