package intake

import (
	"fmt"
	"io"
	"regexp"
	"strings"
)

const maxVolumes = 999

var (
	numberedVolume = regexp.MustCompile(`(?is)^(.*\.(?:7z|zip|rar|tar|t?gz|bz2|xz|zst|cab|iso)\.)\d{3}$`)
	rarPartVolume  = regexp.MustCompile(`(?is)^(.*\.part)(\d{1,4})(\.rar)$`)
	letteredVolume = regexp.MustCompile(`(?is)^(.*\.)(zip|rar|[zr]\d{2,3})$`)
)

// A volumeScheme is the way in which the volumes of a split archive are named.
type volumeScheme struct {
	// name returns the name of each volume in turn, from 0.
	name func(i int) string
	// last is the name of the volume that follows those, for a zip.
	last string
	// isSure is true if no other kind of file has such a name.
	isSure bool
}

// volumeSchemeOf returns the scheme that a name belongs to, or nil.
func volumeSchemeOf(name string) *volumeScheme {
	if name == "" || !strings.ContainsAny(name[len(name)-1:], "0123456789pPrR") {
		return nil
	}
	if m := numberedVolume.FindStringSubmatch(name); m != nil {
		return &volumeScheme{name: func(i int) string { return fmt.Sprintf("%s%03d", m[1], i+1) }, isSure: true}
	}
	if m := rarPartVolume.FindStringSubmatch(name); m != nil {
		return &volumeScheme{name: func(i int) string { return fmt.Sprintf("%s%0*d%s", m[1], len(m[2]), i+1, m[3]) }}
	}
	m := letteredVolume.FindStringSubmatch(name)
	if m == nil {
		return nil
	}
	stem, letter := m[1], m[2][:1]
	numbered := func(n int) string { return fmt.Sprintf("%s%s%02d", stem, letter, n) }
	plain := stem + map[string]string{"z": "zip", "Z": "ZIP", "r": "rar", "R": "RAR"}[letter]
	if strings.EqualFold(letter, "z") {
		return &volumeScheme{name: func(i int) string { return numbered(i + 1) }, last: plain}
	}
	return &volumeScheme{name: func(i int) string {
		if i == 0 {
			return plain
		}
		return numbered(i - 1)
	}}
}

// mayBeVolume reports whether a file may belong to a split archive. A plain .zip or .rar must say so itself.
func mayBeVolume(name string, data *io.SectionReader) bool {
	const rar4FlagsAt, rar4IsVolume = 10, 1
	switch lower := strings.ToLower(name); {
	case volumeSchemeOf(name) == nil:
		return false
	case strings.HasSuffix(lower, ".zip"):
		return endsSplitZip(data)
	case strings.HasSuffix(lower, ".rar") && !rarPartVolume.MatchString(name):
		start := peek(data, 0, rar4FlagsAt+1)
		return len(start) > rar4FlagsAt && hasAt(start, 0, rarMagic+"\x00") && start[rar4FlagsAt]&rar4IsVolume != 0
	}
	return true
}

func endsSplitZip(data *io.SectionReader) bool {
	d := lastZipDirectory(data)
	return d != nil && d.isSplit
}
