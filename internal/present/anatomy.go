package present

import (
	"cmp"
	"fmt"
	"html/template"
	"math"
	"slices"

	"github.com/malkin-project/malkin/internal/view"
)

const (
	// labelHeight is the room that a label takes beside the plot, in the plot's pixels.
	labelHeight = 12
	// maxLabelLetters is how much of a section's name fits beside the plot.
	maxLabelLetters = 9
	// weakShare is the plot's share of the evidence below which its heat map says little.
	weakShare = 0.1
)

// Middle returns the height at which a band's label stands.
func (m Mark) Middle() float64 { return m.Y + m.Height/2 }

// band places a range of the file on the plot.
func (s Shown) band(offset, length int64, text string) Mark {
	scale := view.PlotSide / float64(s.Layout.Rows*int64(s.Layout.Width))
	top := min(float64(offset)*scale, view.PlotSide)
	return Mark{Y: top, Height: max(1.5, min(float64(length)*scale, view.PlotSide-top)), Text: text}
}

// spaced blanks each label that would overlap that of an earlier mark.
func spaced(marks []Mark) []Mark {
	var taken []float64
	for i, m := range marks {
		overlaps := func(y float64) bool { return math.Abs(y-m.Middle()) < labelHeight }
		if slices.ContainsFunc(taken, overlaps) {
			marks[i].Text = ""
		} else {
			taken = append(taken, m.Middle())
		}
	}
	return marks
}

func shortLabel(name string) string {
	letters := []rune(name)
	if len(letters) <= maxLabelLetters {
		return name
	}
	return string(letters[:maxLabelLetters-1]) + "…"
}

// Sections returns the sections' places on the plot. Where labels collide, the larger section keeps its own.
func (s Shown) Sections() (marks []Mark) {
	if s.Facts == nil {
		return nil
	}
	for _, section := range append(slices.Clip(s.Facts.Sections), orZero(s.Facts.Overlay)) {
		m := s.band(section.Offset, section.Size, shortLabel(section.Name))
		if m.Height >= 3 && m.Y < view.PlotSide {
			marks = append(marks, m)
		}
	}
	slices.SortStableFunc(marks, func(a, b Mark) int { return cmp.Compare(b.Height, a.Height) })
	return spaced(marks)
}

// Bands returns the regions' places on the plot. Where labels collide, the more important region keeps its own.
func (s Shown) Bands() (marks []Mark) {
	for i, r := range s.Regions {
		marks = append(marks, s.band(r.Offset, r.Length, fmt.Sprint(i+1)))
	}
	return spaced(marks)
}

// EntropyLine returns the points of the entropy curve, 0 to 8 bits across 64 units, down the plot.
func (s Shown) EntropyLine() string {
	points := "0,0 "
	for i, e := range s.Entropy {
		n := float64(len(s.Entropy))
		points += fmt.Sprintf("%.1f,%.1f %.1f,%.1f ", 8*e, float64(i)*view.PlotSide/n, 8*e, float64(i+1)*view.PlotSide/n)
	}
	return points + "0,224"
}

// HeatKey returns the colours of a heat map, from cold to hot.
func (Shown) HeatKey() template.URL { return dataURL(heatKey()) }

// HeatNote says why the heat map is missing, empty or not to be leant on. It is empty for a sound map.
func (s Shown) HeatNote() string {
	share := s.Views["plot"]
	switch {
	case len(s.Heat) == 0:
		return fmt.Sprintf("There is no heat map: no network was trained on %s.", s.Class)
	case isEmpty(s.Overall().Values):
		return fmt.Sprintf("The heat map is empty: at stage %d, no part of the plot speaks for %s more than another.", s.Stage, s.Class)
	case share < weakShare:
		return fmt.Sprintf("The heat map is weak: the plot gave %.0f%% of the evidence for %s. "+
			"Its colours are stretched to the full scale, so even the brightest part counts for little.", 100*share, s.Class)
	}
	return ""
}
