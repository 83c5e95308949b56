package present

import (
	"bytes"
	"io"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/safetext"
	"github.com/malkin-project/malkin/internal/scan"
	"github.com/malkin-project/malkin/result"
)

// An exportWriter writes a JSON document whose bulk is one array, as the array's items come.
type exportWriter struct {
	w io.Writer
	// opening is the document up to the array's first item.
	opening string
	started bool
	// members holds, by depth, the identifiers of the files whose containers are still to come.
	members [][]string
}

func (e *exportWriter) add(items ...any) error {
	var out bytes.Buffer
	for _, item := range items {
		data, err := safetext.JSON(item, "")
		if err != nil {
			return err
		}
		if e.started {
			out.WriteString(",\n")
		} else {
			out.WriteString(e.opening + "\n")
		}
		e.started = true
		out.Write(bytes.TrimSpace(data))
	}
	_, err := out.WriteTo(e.w)
	return err
}

// finish writes the rest of the document, from the end of the array.
func (e *exportWriter) finish(closing string) error {
	if !e.started {
		closing = e.opening + closing
	}
	_, err := io.WriteString(e.w, closing+"\n")
	return err
}

// nest records a file's identifier for its container, and returns those of its own members.
func (e *exportWriter) nest(id string, depth int) []string {
	for len(e.members) <= depth {
		e.members = append(e.members, nil)
	}
	own := slices.Concat(e.members[depth+1:]...)
	e.members = e.members[:depth+1]
	if depth > 0 {
		e.members[depth] = append(e.members[depth], id)
	}
	return own
}

// ownFamily returns the family that a file is named to by its own bytes, and not as a container.
func ownFamily(a scan.Answer) string {
	if a.Outcome.Lead != nil {
		return ""
	}
	return a.Outcome.Family
}

// fitForDetection reports whether others' tools may block a file's hash: only the verdicts that quarantine have a measured bound.
func fitForDetection(a scan.Answer) bool {
	return ownFamily(a) != "" && a.Action == result.Quarantine
}

// exportedFacts returns a file's facts, without the URLs and addresses of one that passes.
func exportedFacts(r *result.Result) result.Facts {
	x := orZero(r.Facts)
	x.Type, _, _ = strings.Cut(x.Type, ";")
	if r.Action == result.Pass {
		x.URLs, x.Addresses = nil, nil
	}
	return x
}

// exportedName is a file's name, with no folder: those of the scanning machine are not for sharing.
func exportedName(r *result.Result) string { return safetext.Line(r.Name) }

// remarks lists what a reader should know of a file besides its verdict.
func remarks(r *result.Result) (lines []string) {
	if r.Error != "" {
		lines = append(lines, string(r.Status)+": "+r.Error)
	}
	if r.CommandLine != "" {
		lines = append(lines, "runs: "+commandLine(r.CommandLine, true))
	}
	for _, warning := range r.Warnings {
		lines = append(lines, "warning: "+warning)
	}
	for i, line := range lines {
		lines[i] = safetext.Line(safetext.Defang(line))
	}
	return lines
}
