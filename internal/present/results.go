package present

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/malkin-project/malkin/internal/scan"
	"github.com/malkin-project/malkin/result"
)

// ResultFormats lists the formats of a scan.
var ResultFormats = append(slices.Clip(Formats), "misp", "stix")

// ResultOptions say how to show a scan.
type ResultOptions struct {
	Format string
	// Verbose adds the evidence to text. With it or with Facts, text shows every member of an archive.
	Verbose, Facts bool
	// NamedOnly leaves out all but the named files and the containers around them.
	NamedOnly bool
}

// ResultWriter shows a scan's answers, which come in the order of a walk: a container follows its members.
type ResultWriter interface {
	Write(scan.Answer) error
	// Close completes the output, which is valid even with no answers.
	Close() error
}

// Results returns a writer for a scan.
func Results(w io.Writer, o ResultOptions) ResultWriter {
	var out ResultWriter
	switch o.Format {
	case "misp":
		out = newMISPEvent(w)
	case "stix":
		out = newSTIXBundle(w)
	default:
		text := func(a foldedAnswer) []string { return a.lines(o.Verbose) }
		cells := func(a foldedAnswer) []string { return resultCells(a.Result) }
		out = &folder{
			out:  &Stream[foldedAnswer]{w: w, format: o.Format, header: resultColumns, text: text, cells: cells},
			fold: o.Format == "text" && !o.Verbose && !o.Facts,
		}
	}
	if o.NamedOnly {
		return &namedOnly{ResultWriter: out}
	}
	return out
}

// namedOnly passes on the named files, and the containers around them.
type namedOnly struct {
	ResultWriter
	// lastDepth is that of the last file passed on. The next file that is less deep is its container.
	lastDepth int
}

func (n *namedOnly) Write(a scan.Answer) error {
	if !a.Outcome.Named() && a.Depth >= n.lastDepth {
		return nil
	}
	n.lastDepth = a.Depth
	return n.ResultWriter.Write(a)
}

// A folder can leave out the members that have nothing to report. The line of their input then counts them.
type folder struct {
	out    *Stream[foldedAnswer]
	fold   bool
	hidden int
}

type foldedAnswer struct {
	*result.Result
	hidden int
}

func (f *folder) Write(a scan.Answer) error {
	switch {
	case a.Depth == 0:
		hidden := f.hidden
		f.hidden = 0
		return f.out.Write(foldedAnswer{a.Result, hidden})
	case f.fold && !worthALine(a):
		f.hidden++
		return nil
	}
	return f.out.Write(foldedAnswer{Result: a.Result})
}

func (f *folder) Close() error { return f.out.Close() }

func worthALine(a scan.Answer) bool {
	return a.Outcome.Named() || a.Named() || !a.Status.Complete() || a.MisleadingName || a.CommandLine != "" || a.Behaviour != nil
}

func (a foldedAnswer) lines(verbose bool) []string {
	lines := resultLines(a.Result, verbose)
	switch {
	case a.hidden == 1:
		lines[0] += " (1 member not shown)"
	case a.hidden > 1:
		lines[0] += fmt.Sprintf(" (%d members not shown)", a.hidden)
	}
	return lines
}

func orZero[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

// resultColumns only grows at its end, since scripts pick columns by number.
var resultColumns = strings.Fields(`path status verdict best confidence type action behaviour sha256 size reason error warnings model
	file_type sha1 md5 ssdeep imphash tlsh distance`)

func resultCells(r *result.Result) []string {
	f, x := orZero(r.Family), orZero(r.Facts)
	var confidence, distance string
	if r.Family != nil {
		confidence = strconv.FormatFloat(f.Confidence, 'f', -1, 64)
		distance = strconv.FormatFloat(f.Distance, 'f', -1, 64)
	}
	return []string{
		r.Path, string(r.Status), f.Verdict, f.Best, confidence, f.Type, string(r.Action), orZero(r.Behaviour).Label, r.SHA256,
		fmt.Sprint(r.Size), f.Reason, r.Error, strings.Join(r.Warnings, " | "), f.Model,
		x.Type, x.SHA1, x.MD5, x.SSDeep, x.Imphash, x.TLSH, distance,
	}
}

type namedHash struct{ name, value string }

// hashes lists those that a result has.
func hashes(r *result.Result) []namedHash {
	x := orZero(r.Facts)
	all := []namedHash{{"sha256", r.SHA256}, {"sha1", x.SHA1}, {"md5", x.MD5}, {"ssdeep", x.SSDeep}, {"tlsh", x.TLSH}, {"imphash", x.Imphash}}
	return slices.DeleteFunc(all, func(h namedHash) bool { return h.value == "" })
}
