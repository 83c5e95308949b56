package facts

import (
	"strings"

	"github.com/malkin-project/malkin/result"
)

// Kind says in a few words what the file is.
func (report *Report) Kind() string {
	switch {
	case report.PE != nil:
		kind := "PE"
		if report.DotNet {
			kind = ".NET"
		}
		if report.DLL {
			return kind + " DLL, " + report.Machine
		}
		return kind + " program, " + report.Machine
	case report.Shortcut != nil:
		return "shortcut"
	case report.isA("application/x-elf"):
		return "ELF"
	case report.isA("application/x-mach-binary"):
		return "Mach-O"
	case report.detected.Is("application/octet-stream"), report.isA("application/vnd.microsoft.portable-executable"):
		return "data"
	case report.detected.Is("application/x-ole-storage"):
		return "OLE"
	case report.detected.Is("text/plain"):
		return "text"
	case report.detected.Extension() != "":
		return strings.TrimPrefix(report.detected.Extension(), ".")
	}
	return report.Type
}

// isA reports whether the file has a media type, or one that refines it.
func (report *Report) isA(mediaType string) bool {
	for detected := report.detected; detected != nil; detected = detected.Parent() {
		if detected.String() == mediaType {
			return true
		}
	}
	return false
}

// Describe adds to a result what every scan tells of a file's content.
func (report *Report) Describe(r *result.Result) {
	r.Warnings = append(r.Warnings, report.Warnings...)
	if r.Size > 0 {
		r.FileKind = report.Kind()
	}
	if s := report.Shortcut; s != nil {
		target := s.Target
		if strings.Contains(target, " ") {
			target = `"` + target + `"`
		}
		r.CommandLine = strings.TrimSpace(target + " " + s.Arguments)
	}
	checkExtension(r, report.Content())
}
