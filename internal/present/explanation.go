package present

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/explain"
	"github.com/malkin-project/malkin/internal/safetext"
	"github.com/malkin-project/malkin/internal/view"
	"github.com/malkin-project/malkin/result"
)

// Share is a name and its part of a whole.
type Share struct {
	Name  string
	Value float64
}

// ranked returns the five largest shares, largest first.
func ranked(shares map[string]float64) (top []Share) {
	for _, name := range slices.Sorted(maps.Keys(shares)) {
		top = append(top, Share{name, shares[name]})
	}
	slices.SortStableFunc(top, func(a, b Share) int { return cmp.Compare(b.Value, a.Value) })
	return top[:min(len(top), 5)]
}

func checkText(c *result.Check) string {
	return fmt.Sprintf("Blanking the top %d regions (%d bytes) lowers the probability by %.1f points and the log odds by %.2f; random regions of the same size, by %.1f points and %.2f.",
		c.Regions, c.Bytes, 100*c.Drop, c.LogOddsDrop, 100*c.RandomDrop, c.RandomLogOddsDrop)
}

// Explanation lays out an explanation for a terminal.
func Explanation(e *explain.Explanation) (d Document) {
	brief := *e.Result
	brief.Facts = nil
	d.lines("", resultLines(&brief, false)...)
	d.lines("Notes", e.Notes...)
	t := d.table(fmt.Sprintf("Evidence for %s (%s), by view", e.Class, Percent(e.Probability)))
	for _, share := range ranked(e.Views) {
		t.row(share.Name, fmt.Sprintf("%.0f%%", 100*share.Value))
	}
	sharedTables(&d, e)
	t = d.table("Regions", "offset", "length", "section", "weight", "view", "holds")
	for _, r := range e.Regions {
		holds := []rune(strings.Join(append(slices.Clone(r.Imports), defanged(r.Strings)...), " "))
		t.row(fmt.Sprintf("%#x", r.Offset), r.Length, r.Section, fmt.Sprintf("%.2f", r.Weight), r.View, string(holds[:min(len(holds), 50)]))
	}
	t = d.table("Header fields", "field", "offset", "weight", "value")
	for _, f := range e.Fields {
		t.row(f.Name, fmt.Sprintf("%#x", f.Offset), fmt.Sprintf("%.2f", f.Weight), f.Value)
	}
	if e.Check != nil {
		d.lines("Check", checkText(e.Check))
	}
	return d
}

func defanged(texts []string) []string {
	safe := make([]string, len(texts))
	for i, text := range texts {
		safe[i] = safetext.Defang(text)
	}
	return safe
}

// sharedTables lays out the known samples that an explanation cites, and what the file shares with them.
func sharedTables(d *Document, e *explain.Explanation) {
	const maxStrings = 12
	t := d.table("Nearest known samples of "+e.Class, "#", "sample", "similarity", "shared tokens", "distinctive")
	for i, s := range e.KnownSamples {
		t.row(i+1, cmp.Or(s.SHA256, s.Views), fmt.Sprintf("%.2f", s.Similarity), s.Tokens, s.Distinctive)
	}
	t = d.table("Shared strings", "offset", "distinctiveness", "also in", "text")
	for _, s := range e.SharedStrings[:min(len(e.SharedStrings), maxStrings)] {
		t.row(fmt.Sprintf("%#x", s.Offset), fmt.Sprintf("%.2f", s.Distinctiveness), citations(s.Samples), fmt.Sprintf("%.60s", safetext.Defang(s.Text)))
	}
	t = d.table("Shared ranges", "offset", "length", "section", "tokens", "distinctiveness", "also in")
	for _, r := range e.SharedRanges {
		t.row(fmt.Sprintf("%#x", r.Offset), r.Length, r.Section, r.Tokens, fmt.Sprintf("%.2f", r.Distinctiveness), citations(r.Samples))
	}
}

// citations names known samples by their numbers, which start at 1.
func citations(samples []int) string {
	numbers := make([]string, len(samples))
	for i, sample := range samples {
		numbers[i] = fmt.Sprint("#", sample+1)
	}
	return strings.Join(numbers, " ")
}

// Shown is an explanation as the "explanation" template takes it.
type Shown struct{ *explain.Explanation }

// Picture is an image and its caption.
type Picture struct {
	Title string
	URL   template.URL
}

// Plot returns the plot.
func (s Shown) Plot() template.URL { return dataURL(s.Images.Gray(view.Plot)) }

// Number names a known sample.
func (Shown) Number(sample int) string { return citations([]int{sample}) }

// Holders names the known samples that share something.
func (Shown) Holders(samples []int) string { return citations(samples) }

// Hot returns the plot under the networks' heat, if they have any for the class.
func (s Shown) Hot() template.URL {
	if len(s.Heat) == 0 {
		return s.Plot()
	}
	return dataURL(overlay(s.Images.Gray(view.Plot), s.Overall().Values))
}

// Others returns the head and pairs views, if the model read them.
func (s Shown) Others() []Picture {
	if s.PairsHeat == nil {
		return nil
	}
	return []Picture{
		{"head", dataURL(s.Images.Gray(view.Head))}, {"pairs", dataURL(s.Images.Gray(view.Pairs))},
		{noteEmpty("pairs that count", s.PairsHeat), dataURL(overlay(s.Images.Gray(view.Pairs), s.PairsHeat))},
	}
}

// Grid returns every branch's map at every stage.
func (s Shown) Grid() (pictures []Picture) {
	for _, h := range s.Heat {
		pictures = append(pictures, Picture{heatTitle(h), dataURL(overlay(s.Images.Gray(view.Plot), h.Values))})
	}
	return pictures
}

// CheckText words the check.
func (s Shown) CheckText() string { return checkText(s.Check) }

// Dump shows a region's first bytes as a hex editor would.
func (Shown) Dump(r result.Region) string {
	data, _ := hex.DecodeString(r.Preview) // which explain encoded
	var out strings.Builder
	for i, line := range slices.Collect(strings.Lines(hex.Dump(data))) {
		fmt.Fprintf(&out, "%08x%s", r.Offset+16*int64(i), line[8:])
	}
	return out.String()
}

// ExplanationPage writes one self-contained page, with the explanations side by side.
func ExplanationPage(w io.Writer, all []*explain.Explanation) error {
	var shown []Shown
	for _, e := range all {
		shown = append(shown, Shown{e})
	}
	return pages().ExecuteTemplate(w, "explanations", shown)
}
