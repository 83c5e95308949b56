package present

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/safetext"
	"github.com/malkin-project/malkin/result"
)

// Percent shows a probability, and never rounds one up to certainty.
func Percent(p float64) string { return fmt.Sprintf("%.1f%%", min(100*p, 99.9)) }

// verdictText says in one line what a file is.
func verdictText(r *result.Result) string {
	f := orZero(r.Family)
	var parts []string
	if r.Family != nil && f.Verdict != result.Unknown {
		name := f.Verdict
		if f.Type != "" {
			name += ", " + f.Type
		}
		text := fmt.Sprintf("%s (%s) -> %s", name, Percent(f.Confidence), r.Action)
		if r.Lead != "" && r.Named() {
			text += ", for its member " + strings.TrimPrefix(r.Lead, r.Path+"!")
		}
		parts = append(parts, text)
	}
	switch {
	case !r.Status.Complete():
		parts = append(parts, fmt.Sprintf("%s (%s)", strings.ToUpper(string(r.Status)), r.Error))
	case r.Family == nil:
		parts = append(parts, fmt.Sprintf("no verdict (%s)", r.Error))
	case f.Verdict == result.Unknown && r.Lead != "":
		parts = append(parts, "unknown (no member was named)")
	case f.Verdict == result.Unknown:
		parts = append(parts, fmt.Sprintf("unknown (%s)", f.Reason))
	}
	if r.Action == result.Pass && f.Verdict != result.Benign {
		parts = append(parts, r.ActionReason)
	}
	return strings.Join(parts, "; ")
}

func resultLines(r *result.Result, verbose bool) []string {
	line := safetext.DefangURLs(r.Path + ": " + verdictText(r))
	if r.FileKind != "" {
		line += " [" + r.FileKind + "]"
	}
	lines := []string{line}
	add := func(format string, args ...any) {
		lines = append(lines, "  "+safetext.Defang(fmt.Sprintf(format, args...)))
	}
	if r.CommandLine != "" {
		add("runs: %s", commandLine(r.CommandLine, verbose))
	}
	f := orZero(r.Family)
	for _, v := range f.Votes {
		add("%s votes %s (%s), weight %.2f", v.Branch, v.Best, Percent(v.Confidence), v.Weight)
	}
	if f.Gate != nil {
		add("gate: convnext %.2f, swin %.2f", f.Gate["convnext"], f.Gate["swin"])
	}
	if f.AnsweredBy != "" {
		add("answered by the %s model", f.AnsweredBy)
	}
	if r.Behaviour != nil {
		for _, line := range behaviourLines(r.Behaviour, verbose) {
			add("%s", line)
		}
	}
	for _, warning := range r.Warnings {
		add("warning: %s", warning)
	}
	if verbose && r.Family != nil {
		if f.Verdict != result.Unknown { // the first line has the reason for unknown
			add("reason: %s", f.Reason)
		}
		add("best guess: %s (%s), at distance %.2f; above 1 the verdict is unknown", f.Best, Percent(f.Confidence), f.Distance)
		add("action: %s (%s)", r.Action, r.ActionReason)
		for _, n := range f.Nearest {
			add("like %s sample %s (similarity %.2f)", n.Label, cmp.Or(n.SHA256, n.Views), n.Similarity)
		}
	}
	if r.Facts != nil {
		for _, line := range factLines(r) {
			add("%s", line)
		}
	}
	return lines
}

// commandLine shows a command without the blanks that are put in to hide its end. Unless whole is set, a long one is cut.
func commandLine(command string, whole bool) string {
	const limit = 300
	text := []rune(strings.Join(strings.Fields(command), " "))
	if whole || len(text) <= limit {
		return string(text)
	}
	return fmt.Sprintf("%s ... (%d more characters; -v shows them)", string(text[:limit]), len(text)-limit)
}

func factLines(r *result.Result) (lines []string) {
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	x := r.Facts
	add("%s", strings.TrimSpace(fmt.Sprintf("%d bytes, %s %s", r.Size, x.Type, x.Machine)))
	for _, hash := range hashes(r) {
		add("%-7s %s", hash.name, hash.value)
	}
	sections := x.Sections
	if x.Overlay != nil {
		sections = append(slices.Clip(sections), *x.Overlay)
	}
	for _, s := range sections {
		add("section %-10s at %#x, %d bytes, entropy %.2f", s.Name, s.Offset, s.Size, s.Entropy)
	}
	for _, i := range x.Imports {
		add("imports %d from %q", len(i.Functions), i.Library)
	}
	if len(x.Exports) > 0 {
		add("exports %s", firstNames(x.Exports, slices.Contains(x.Truncated, "exports")))
	}
	assembly := orZero(x.Assembly)
	if assembly.Name != "" {
		add("assembly %s v%s", assembly.Name, assembly.Version)
	}
	if len(assembly.Types) > 0 {
		add("types %s", firstNames(assembly.Types, slices.Contains(x.Truncated, "types")))
	}
	for _, url := range x.URLs {
		add("url %s", url)
	}
	for _, address := range x.Addresses {
		add("address %s", address)
	}
	for _, list := range []string{"urls", "addresses"} {
		if slices.Contains(x.Truncated, list) {
			add("it has more %s than these", list)
		}
	}
	return lines
}

// firstNames shows the start of a list, which may itself have been truncated.
func firstNames(names []string, truncated bool) string {
	if truncated {
		return dataset.ListSome(names) + " (the file has still more)"
	}
	return dataset.ListSome(names)
}

func behaviourLines(b *result.Behaviour, verbose bool) []string {
	lines := []string{fmt.Sprintf("if this is malware, its kind is: %s (%s)", b.Label, b.Stage)}
	if b.Truncated && verbose {
		lines[0] += ", from a part of the sample"
	}
	if b.AddressesModel {
		lines = append(lines, "  warning: it holds text that seems meant for a language model; review it")
	}
	for _, v := range b.Votes {
		if verbose || v.Failed {
			lines = append(lines, fmt.Sprintf("  %s (weight %.2f): %s", v.Voter, v.Weight, strings.TrimSuffix(strings.ReplaceAll(v.Status, "_", " ")+", "+v.Label+v.Reason, ", ")))
		}
	}
	return lines
}
