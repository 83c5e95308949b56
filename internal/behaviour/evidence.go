package behaviour

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Sample is what is known of one sample. Any part may be missing.
type Sample struct {
	ID                            string
	Code                          string
	Imports, Strings, Disassembly []string
	// Stated is its label as a record gave it, and Truth that label normalised, or Abstained.
	Stated string
	Truth  Label
	// Partial is set when not all of it was read.
	Partial bool
	// Err says why it could not be read at all.
	Err error
}

// DefaultBudget is the characters of evidence in one prompt: at worst about 4,000 tokens.
const DefaultBudget = 8000

// maxLine is the longest line that is kept or dropped as one.
const maxLine = 200

// telling holds pieces of the names and strings that separate one kind of malware from another.
var telling = strings.Fields(`crypt ransom bitcoin wallet .onion shadow socket connect listen accept recv send internet http ftp smtp mail irc privmsg
	download url dns netshare wnet drivetype autorun copyfile findfirst resource createprocess shellexecute winexec cmd.exe powershell
	keystate keyboard windowshook clipboard bitblt password passwd credential cookie foregroundwindow regset regcreate \run service schtasks
	remotethread processmemory virtualprotect virtualalloc unmapview threadcontext privilege debugger toolhelp mutex mutant temppath .exe .bat .vbs
	exec( eval( system( popen subprocess base64 upx`)

func interest(line string) (score int) {
	line = strings.ToLower(line)
	for _, piece := range telling {
		if strings.Contains(line, piece) {
			score++
		}
	}
	return score
}

type part struct {
	title, separator string
	lines            []string
	ranked           bool // or else the first lines matter most
}

func (p part) size() (n int) {
	for _, line := range p.lines {
		n += len(line) + len(p.separator)
	}
	return n
}

// cut keeps, in their order, the lines that tell most and that fit.
func (p part) cut(room int) []string {
	scores, order := make([]int, len(p.lines)+1), make([]int, len(p.lines))
	for i, line := range p.lines {
		if order[i] = i; p.ranked {
			score := interest(line)
			scores[i] += 4 * score
			// In code, the lines around a telling one give it its sense.
			if p.title == "Code" && score > 0 {
				scores[max(i-1, 0)]++
				scores[i+1]++
			}
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	n := 0
	for ; n < len(order) && room >= len(p.lines[order[n]])+len(p.separator); n++ {
		room -= len(p.lines[order[n]]) + len(p.separator)
	}
	var kept []string
	for _, i := range slices.Sorted(slices.Values(order[:n])) {
		kept = append(kept, p.lines[i])
	}
	return kept
}

// tidy splits text into short lines of visible characters, without indentation.
func tidy(texts ...string) (lines []string) {
	for _, text := range texts {
		for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
			line = strings.Join(strings.FieldsFunc(strings.ToValidUTF8(line, "?"), func(r rune) bool { return !unicode.IsGraphic(r) || unicode.IsSpace(r) }), " ")
			for piece := range slices.Chunk([]rune(line), maxLine) {
				lines = append(lines, string(piece))
			}
		}
	}
	return lines
}

// evidence lays the sample out within a budget of characters. Each part gets an
// equal share of it, and what a small part does not need goes to the larger ones.
func (s *Sample) evidence(budget int) (text string, truncated bool) {
	parts := slices.DeleteFunc([]part{
		{"Imports", ", ", tidy(s.Imports...), true}, {"Strings", "\n", tidy(s.Strings...), true},
		{"Disassembly at the entry point", "\n", tidy(s.Disassembly...), false}, {"Code", "\n", tidy(s.Code), true},
	}, func(p part) bool { return len(p.lines) == 0 })
	bySize := make([]*part, len(parts))
	for i := range parts {
		bySize[i] = &parts[i]
	}
	slices.SortStableFunc(bySize, func(a, b *part) int { return a.size() - b.size() })
	for i, p := range bySize {
		if room := budget / (len(parts) - i); p.size() > room {
			all := len(p.lines)
			p.lines, truncated = p.cut(room), true
			p.title += fmt.Sprintf(" (%d of %d)", len(p.lines), all)
		}
		budget -= p.size()
	}
	var sections []string
	for _, p := range parts {
		sections = append(sections, p.title+":\n"+strings.Join(p.lines, p.separator))
	}
	return strings.Join(sections, "\n\n"), truncated || s.Partial
}
