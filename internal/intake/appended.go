package intake

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
)

// A zip, 7z, RAR or cabinet can be opened from behind a prefix, a picture or a program: the carrier.
// The carrier is classified whole, so only the archives in it have to be found.

// Carrier is the [File.Container] of a file that holds an archive after its own start.
const Carrier = "carrier"

const (
	// appendedWindow is how far an archive's start is looked for. Archivers give up after a few megabytes.
	appendedWindow = 32 << 20
	// shortTail is how much of a file's end is read for a zip that starts before the window.
	shortTail = 512
	// maxFalseMarks bounds the search through a file of nothing but archives' marks.
	maxFalseMarks = 10_000
)

var errFalseMarks = tooLarge("it has more than %d marks of archives that are not there, and may hide one that is", maxFalseMarks)

// recogniseCarrier returns the format of a file that is no container at its start, but holds an archive further on.
func recogniseCarrier(start []byte, data *io.SectionReader) *format {
	overlay := overlayStart(start, data)
	search := &archiveSearch{data: data, limit: overlay + appendedWindow}
	tail := int64(shortTail)
	if !IsProgram(start) || data.Size() > search.limit {
		tail = zipTailSize
	}
	last := zipDirectoryInTail(data, tail)
	if last != nil && last.isSplit && last.records.start < last.records.end && !IsProgram(start) {
		return &format{name: "zip", list: listZip} // the last volume of a split zip
	}
	if last != nil {
		if first := last.firstEntry(data); first > 0 {
			search.lastZip = span{first, min(last.comment.end, data.Size())}
		}
	}
	found, err := search.next(max(overlay, 1))
	var missing error
	if last != nil && last.isCut && !IsProgram(start) {
		missing = errVolumeMissing
	}
	if found == (span{}) && missing == nil && !errors.Is(err, errFalseMarks) { // whoever reads the file meets any other error too
		return nil
	}
	return &format{name: Carrier, list: func(a *archive) error { return cmp.Or(a.listAppended(search, found, err), missing) }}
}

func (a *archive) listAppended(search *archiveSearch, found span, err error) error {
	a.file.Package = true
	a.claimAll()
	for err == nil && found != (span{}) {
		if startsFile(from(a.data, found.end)) && archiveLength(from(a.data, found.end)) == 0 {
			found.end = a.data.Size() // so that the archive passes it on as stray bytes
		}
		if err := a.yieldSection(fmt.Sprint("bytes-at-", found.start), section(a.data, found.start, found.end)); err != nil {
			return err
		}
		search.limit = max(search.limit, found.end+appendedWindow)
		found, err = search.next(found.end)
	}
	return err
}

// An archiveSearch finds the archives in a carrier, in order.
type archiveSearch struct {
	data       *io.SectionReader
	limit      int64 // archives start before it
	lastZip    span  // the zip that the file ends with, wherever it starts
	falseMarks int
}

// next returns the first archive from offset on, or the zero span.
func (s *archiveSearch) next(offset int64) (span, error) {
	window := section(s.data, 0, s.limit)
	if s.lastZip.end > 0 {
		window = section(window, 0, s.lastZip.start)
	}
	for at := offset; ; at++ {
		var err error
		at, err = search(window, at, len(sevenZipMagic)-1, indexArchiveMark)
		if err != nil {
			return span{}, err
		}
		if at >= window.Size() {
			break
		}
		if length := archiveLength(from(s.data, at)); length > 0 {
			found := span{at, min(at+length, s.data.Size())}
			if found.end > s.lastZip.start {
				s.lastZip = span{} // it is part of this one
			}
			return found, nil
		}
		s.falseMarks++
		if s.falseMarks > maxFalseMarks {
			return span{}, errFalseMarks
		}
	}
	found := s.lastZip
	s.lastZip = span{}
	return found, nil
}

func indexArchiveMark(p []byte) int {
	first := -1
	for _, kind := range markedArchives {
		if i := bytes.Index(p, []byte(kind.mark)); i >= 0 && (first < 0 || i < first) {
			first = i
		}
	}
	return first
}
