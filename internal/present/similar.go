package present

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/malkin-project/malkin/result"
)

// SimilarFormats lists the formats of [Similar].
var SimilarFormats = []string{"text", "json", "jsonl"}

// Similar returns a stream of files with their most similar samples.
func Similar(w io.Writer, format string) *Stream[*result.Similar] {
	return &Stream[*result.Similar]{w: w, format: format, text: similarLines}
}

func similarLines(s *result.Similar) []string {
	switch {
	case s.Error != "" && len(s.Matches) == 0:
		return []string{fmt.Sprintf("%s: NOT COMPARED (%s)", s.Path, s.Error)}
	case len(s.Matches) == 0:
		return []string{s.Path + ": it shares nothing with any sample"}
	}
	lines := []string{s.Path + ":"}
	if s.Error != "" {
		lines[0] += " only its own bytes were compared (" + s.Error + ")"
	}
	for _, m := range s.Matches {
		line := fmt.Sprintf("  %.2f  %s", m.Similarity, cmp.Or(m.Path, m.SHA256, "views "+m.Views))
		if m.Label != "" {
			line += " (" + m.Label + ")"
		}
		if m.SHA256 == s.SHA256 {
			lines = append(lines, line+", the same file")
			continue
		}
		lines = append(lines, line)
		if len(m.Strings) > 0 {
			lines = append(lines, "        shares "+strings.Join(m.Strings, ", "))
		}
	}
	return lines
}
