package rule

import (
	"bytes"
	"io"

	"github.com/malkin-project/malkin/internal/facts"
)

const (
	startSize = 4096
	// stubLead is how far before its entry point a packer's stub is taken to begin.
	stubLead = 1024
)

// glance returns the first bytes of a file, and what its headers say.
func glance(content *io.SectionReader) ([]byte, *facts.Report) {
	start := make([]byte, startSize)
	n, _ := content.ReadAt(start, 0) // a file may be shorter, and reading its parts reports a failure
	return start[:n], facts.Read(content, start[:n], facts.Glance)
}

// ownParts returns the parts of a file that may be the family's own: not an installer's program,
// and not the headers or the stub of a packer. The table of common tokens knows only some of those.
func ownParts(content *io.SectionReader, start []byte, report *facts.Report) []*io.SectionReader {
	between := func(from, to int64) *io.SectionReader { return io.NewSectionReader(content, from, max(to-from, 0)) }
	switch {
	case report.Wrapper:
		return []*io.SectionReader{between(report.Overlay.Offset, content.Size())}
	case report.Packing == nil || report.PE == nil:
		return []*io.SectionReader{between(0, content.Size())}
	}
	var parts []*io.SectionReader
	upx := bytes.Contains(start, []byte("UPX!"))
	next := int64(0) // sections may claim the same bytes, which are read once
	for _, section := range report.PE.Sections {
		from := max(section.Offset, next)
		end := section.Offset + section.Size
		next = max(next, end)
		switch {
		case report.Entry < section.Offset || report.Entry >= end:
			parts = append(parts, between(from, end))
		case upx: // it puts the program before the stub, in one section
			parts = append(parts, between(from, report.Entry-stubLead))
		}
	}
	return append(parts, between(next, content.Size()))
}

const (
	pieceSize = 1 << 20
	// overlap is the length of the longest pattern, so that each lies whole in some piece.
	overlap = 2 * maxText
)

// readPieces calls use with overlapping pieces of a file, in one buffer.
func readPieces(content *io.SectionReader, use func(piece []byte)) error {
	buffer := make([]byte, min(content.Size(), pieceSize+overlap))
	for offset := int64(0); offset < content.Size(); offset += pieceSize {
		piece := buffer[:min(int64(len(buffer)), content.Size()-offset)]
		if n, err := content.ReadAt(piece, offset); n < len(piece) {
			return err
		}
		use(piece)
	}
	return nil
}
