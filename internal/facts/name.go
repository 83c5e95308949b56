package facts

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/malkin-project/malkin/result"
)

var (
	// viewedExtensions promise something to look at, in a format that is no archive.
	viewedExtensions = strings.Fields(".pdf .jpg .jpeg .png .gif .bmp .tif .tiff .webp .mp3 .mp4 .wav .avi .mov .mkv .wmv")
	// passiveExtensions promise something that does not run.
	passiveExtensions = slices.Concat(viewedExtensions,
		strings.Fields(".txt .rtf .csv .htm .html .svg .ico .doc .docx .xls .xlsx .ppt .pptx .odt .ods .zip .rar .7z"))
	// runExtensions are those that Windows runs when the file is opened.
	runExtensions = strings.Fields(".exe .scr .com .pif .cpl .msi .bat .cmd .vbs .vbe .js .jse .wsf .hta .ps1 .jar .lnk")
	// libraryNames are common before ".js", in the names of libraries for those formats.
	libraryNames = strings.Fields(".csv .htm .html .svg .zip")

	archiveTypes = []string{"application/zip", "application/x-7z-compressed", "application/vnd.rar", "application/x-rar-compressed"}
)

// minPadding is how many blanks before an extension are taken to push it out of sight.
const minPadding = 5

func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\u2800' || r == '\u3164' } // a Braille and a Hangul blank

// splitExtension splits a name as Windows reads it, without blanks and dots at its end. The extension is in lower case.
func splitExtension(name string) (stem, extension string) {
	name = strings.TrimRightFunc(name, func(r rune) bool { return r == '.' || isBlank(r) })
	extension = path.Ext(name)
	return strings.TrimSuffix(name, extension), strings.ToLower(extension)
}

func warnOfName(r *result.Result, format string, args ...any) {
	r.MisleadingName = true
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

// CheckName warns of a name that is made to mislead, whatever the content.
func CheckName(r *result.Result) {
	name := r.Name
	if strings.ContainsFunc(name, func(c rune) bool { return unicode.Is(unicode.Bidi_Control, c) }) {
		warnOfName(r, "its name holds a mark that changes the direction of text, which can hide its extension")
	}
	if strings.TrimRightFunc(name, isBlank) != name {
		warnOfName(r, "its name ends in blanks")
	}
	stem, extension := splitExtension(name)
	if !slices.Contains(runExtensions, extension) {
		return
	}
	padding := stem[len(strings.TrimRightFunc(stem, isBlank)):]
	_, decoy := splitExtension(stem)
	isLibrary := extension == ".js" && slices.Contains(libraryNames, decoy)
	if slices.Contains(passiveExtensions, decoy) && !isLibrary {
		warnOfName(r, "its name poses as %s, but ends in %s, which Windows runs", decoy, extension)
	} else if utf8.RuneCountInString(padding) >= minPadding {
		warnOfName(r, "its name has blanks that push %s out of sight", extension)
	}
}

// Content is a kind of file that a harmless name may belie. It is empty for all others.
type Content string

// The kinds of content.
const (
	program  Content = "a program"
	shortcut Content = "a shortcut"
	archive  Content = "an archive"
)

// Content returns the file's kind of content.
func (report *Report) Content() Content {
	switch {
	case report.PE != nil || report.isA("application/x-elf") || report.isA("application/x-mach-binary"):
		return program
	case report.Shortcut != nil:
		return shortcut
	case slices.ContainsFunc(archiveTypes, report.isA):
		return archive
	}
	return ""
}

// checkExtension warns of an extension that the content belies.
func checkExtension(r *result.Result, content Content) {
	_, extension := splitExtension(r.Name)
	belied := passiveExtensions
	if content == archive {
		belied = viewedExtensions
	}
	if content != "" && slices.Contains(belied, extension) {
		warnOfName(r, "its name ends in %s, but it is %s", extension, content)
	}
}

// NameWarnings returns the warnings that a file with some content would get of its name.
func NameWarnings(name string, content Content) []string {
	r := result.New(name, 0)
	CheckName(r)
	checkExtension(r, content)
	return r.Warnings
}
