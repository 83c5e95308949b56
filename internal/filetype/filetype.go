// Package filetype names the containers that can be told by their first bytes.
// The mimetype library knows most. Those that it lacks are listed here, and are not added with mimetype.Extend,
// which would change the kinds that model files store, and the answers that a program that embeds Malkin gets.
package filetype

import (
	"bytes"
	"slices"

	"github.com/gabriel-vasile/mimetype"
)

// A Format is a kind of container.
type Format struct {
	Name       string
	MediaType  string
	FileSystem bool
}

// libraryContainers names the containers among the library's types. It leaves out gzip, bzip2, zlib and cpio,
// whose marks are so short that arbitrary bytes have them, and documents, which may hold nothing.
var libraryContainers = map[string]string{
	"application/zip":                       "zip",
	"application/x-7z-compressed":           "7z",
	"application/vnd.rar":                   "rar",
	"application/x-tar":                     "tar",
	"application/x-xz":                      "xz",
	"application/zstd":                      "zstd",
	"application/lzip":                      "lzip",
	"application/vnd.ms-cab-compressed":     "cab",
	"application/x-archive":                 "ar",
	"application/vnd.debian.binary-package": "deb",
	"application/x-rpm":                     "rpm",
	"application/x-xar":                     "xar",
	"application/x-installshield":           "InstallShield",
	"application/vnd.ms-htmlhelp":           "chm",
	"application/x-ms-reader":               "lit",
	"application/x-chrome-extension":        "crx",
	"application/warc":                      "warc",
}

// textContainers may start with nothing but text. Text that starts as any other container does is a coincidence.
var textContainers = []string{"ar", "deb", "warc"}

// Container returns the format of a file that starts with these bytes, if it is a container.
func Container(start []byte) (Format, bool) {
	if format, ok := Supplement(start); ok {
		return format, true
	}
	text := isText(start)
	if text {
		const enough = 32 // telling kinds of text apart is slow, and is not needed
		start = start[:min(len(start), enough)]
	}
	for detected := mimetype.Detect(start); detected != nil; detected = detected.Parent() {
		if name, ok := libraryContainers[detected.String()]; ok {
			return Format{Name: name, MediaType: detected.String()}, !text || slices.Contains(textContainers, name)
		}
	}
	return Format{}, false
}

// Supplement returns the format of a container that the library does not know.
func Supplement(start []byte) (Format, bool) {
	isProgram := bytes.HasPrefix(start, []byte("MZ")) || bytes.HasPrefix(start, []byte("\x7fELF"))
	if isProgram || isText(start) {
		return Format{}, false
	}
	for _, s := range signatures {
		if s.matches(start) {
			return s.Format, true
		}
	}
	return Format{}, false
}

func isText(start []byte) bool {
	return !slices.ContainsFunc(start, func(b byte) bool { return b < '\t' })
}
