package present

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/malkin-project/malkin/internal/safetext"
	"github.com/malkin-project/malkin/result"
)

// Stream writes records one by one.
type Stream[T any] struct {
	w       io.Writer
	format  string
	text    func(T) []string
	header  []string
	cells   func(T) []string
	written int
}

// Formats lists the formats of a Stream.
var Formats = []string{"text", "json", "jsonl", "csv"}

// Write adds one record.
func (s *Stream[T]) Write(record T) error {
	var out bytes.Buffer
	switch s.format {
	case "text":
		for _, line := range s.text(record) {
			out.WriteString(safetext.Line(line) + "\n")
		}
	case "csv":
		cells := s.cells(record)
		for i := range cells {
			cells[i] = safetext.Cell(cells[i])
		}
		_ = csv.NewWriter(&out).WriteAll([][]string{s.header, cells}[min(s.written, 1):]) // into memory
	default:
		data, err := safetext.JSON(record, "")
		if err != nil {
			return err
		}
		if s.format == "json" {
			out.WriteString([]string{"[\n", ",\n"}[min(s.written, 1)])
			data = bytes.TrimSpace(data)
		}
		out.Write(data)
	}
	s.written++
	_, err := out.WriteTo(s.w)
	return err
}

// Close completes the output, which is valid even with no records.
func (s *Stream[T]) Close() (err error) {
	switch {
	case s.format == "json":
		_, err = io.WriteString(s.w, []string{"[]\n", "\n]\n"}[min(s.written, 1)])
	case s.format == "csv" && s.written == 0:
		err = csv.NewWriter(s.w).WriteAll([][]string{s.header})
	}
	return err
}

// Results returns a stream of results. With verbose, text shows the evidence; with facts, CSV has columns for them.
func Results(w io.Writer, format string, verbose, facts bool) *Stream[*result.Result] {
	header := strings.Fields("path status verdict best confidence type action behaviour sha256 size reason error warnings model")
	if facts {
		header = append(header, "file_type", "sha1", "md5", "ssdeep", "imphash")
	}
	return &Stream[*result.Result]{
		w: w, format: format, header: header,
		text:  func(r *result.Result) []string { return resultLines(r, verbose) },
		cells: func(r *result.Result) []string { return resultCells(r)[:len(header)] },
	}
}

func orZero[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

func resultCells(r *result.Result) []string {
	f, x, confidence := orZero(r.Family), orZero(r.Facts), ""
	if r.Family != nil {
		confidence = strconv.FormatFloat(f.Confidence, 'f', -1, 64)
	}
	return []string{
		r.Path, string(r.Status), f.Verdict, f.Best, confidence, f.Type, string(r.Action), orZero(r.Behaviour).Label, r.SHA256,
		fmt.Sprint(r.Size), f.Reason, r.Error, strings.Join(r.Warnings, " | "), f.Model, x.Type, x.SHA1, x.MD5, x.SSDeep, x.Imphash,
	}
}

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
	line := r.Path + ": " + verdictText(r)
	lines := []string{line}
	add := func(format string, args ...any) { lines = append(lines, "  "+fmt.Sprintf(format, args...)) }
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
		add("best guess %s (%s), at %.2f of its distance limit; %s: %s", f.Best, Percent(f.Confidence), f.Distance, r.Action, r.ActionReason)
	}
	for _, n := range f.Nearest {
		if verbose {
			add("like %s sample %s (similarity %.2f)", n.Label, cmp.Or(n.SHA256, n.Views), n.Similarity)
		}
	}
	if x := r.Facts; x != nil {
		add("%s", strings.TrimSpace(fmt.Sprintf("%d bytes, %s %s", r.Size, x.Type, x.Machine)))
		for _, hash := range [][2]string{{"sha256", r.SHA256}, {"sha1", x.SHA1}, {"md5", x.MD5}, {"ssdeep", x.SSDeep}, {"imphash", x.Imphash}} {
			if hash[1] != "" {
				add("%-7s %s", hash[0], hash[1])
			}
		}
		sections := x.Sections
		if x.Overlay != nil {
			sections = append(sections[:len(sections):len(sections)], *x.Overlay)
		}
		for _, s := range sections {
			add("section %-10s at %#x, %d bytes, entropy %.2f", s.Name, s.Offset, s.Size, s.Entropy)
		}
		for _, i := range x.Imports {
			add("imports %d from %q", len(i.Functions), i.Library)
		}
	}
	return lines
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
