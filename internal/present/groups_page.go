package present

import (
	"fmt"
	"io"
	"math"
	"path/filepath"
	"strings"

	"github.com/malkin-project/malkin/internal/hunt/cluster"
)

// How much a page shows, so that it stays quick to open whatever the heap.
const (
	drawnGroups = 100
	drawnDots   = 300
	pageGroups  = 500
	pageMembers = 100
	pageFileCap = 1000
)

// GroupsView is the outcome of malkin cluster as one self-contained web page.
type GroupsView struct {
	Summary string
	Discs   []groupDisc
	Cards   []groupCard
	// Undrawn and Unlisted count the groups that the picture and the page leave out.
	Undrawn, Unlisted int
}

// A groupDisc draws a group with a dot for each file, the most typical in the middle.
type groupDisc struct {
	Anchor, Caption, Hint string
	Series, Width         int
	Dots                  []groupDot
	DotRadius             string
}

// A groupDot lies in a disc of radius 100.
type groupDot struct{ X, Y, Opacity string }

type groupCard struct {
	Anchor, Title string
	Group         *cluster.Group
	Lines         []groupLine
	// More counts the files that Lines leaves out.
	More int
}

type groupLine struct{ Similarity, Text string }

// GroupsPage draws the groups, and lists their files.
func GroupsPage(r *cluster.Report) *GroupsView {
	v := &GroupsView{
		Summary:  GroupsSummary(r),
		Undrawn:  max(0, len(r.Groups)-drawnGroups),
		Unlisted: max(0, len(r.Groups)-pageGroups),
	}
	largest := len(r.Loners)
	if len(r.Groups) > 0 {
		largest = max(largest, len(r.Groups[0].Members))
	}
	for i, g := range r.Groups[:len(r.Groups)-v.Unlisted] {
		anchor := fmt.Sprint("group-", g.ID)
		card := newGroupCard(anchor, groupTitle(g), g.Members, pageMembers)
		card.Group = &g
		v.Cards = append(v.Cards, card)
		if i < drawnGroups {
			disc := newGroupDisc(g.Members, largest)
			disc.Anchor = anchor
			disc.Caption = fmt.Sprintf("#%d · %s", g.ID, counted(len(g.Members), "file"))
			disc.Hint = filepath.Base(g.Members[0].Path)
			if len(g.Strings) > 0 {
				disc.Hint = g.Strings[0]
			}
			disc.Series = i % 5
			v.Discs = append(v.Discs, disc)
		}
	}
	if len(r.Loners) > 0 {
		disc := newGroupDisc(r.Loners, largest)
		disc.Anchor = "loners"
		disc.Caption = counted(len(r.Loners), "loner")
		disc.Series = 5 // grey
		v.Discs = append(v.Discs, disc)
	}
	for _, list := range ungroupedLists(r) {
		if len(list.Files) > 0 {
			anchor := strings.ToLower(strings.Fields(list.Title)[0])
			title := list.Title + ": " + counted(len(list.Files), "file")
			v.Cards = append(v.Cards, newGroupCard(anchor, title, list.Files, pageFileCap))
		}
	}
	return v
}

func newGroupCard(anchor, title string, files []*cluster.File, limit int) groupCard {
	card := groupCard{Anchor: anchor, Title: title, More: max(0, len(files)-limit)}
	for _, f := range files[:len(files)-card.More] {
		card.Lines = append(card.Lines, groupLine{fmt.Sprintf("%.2f", f.Similarity), fileLine(f)})
	}
	return card
}

// newGroupDisc sets dots as a sunflower does its seeds, which fills a disc evenly with any number.
func newGroupDisc(files []*cluster.File, largest int) groupDisc {
	const widest, narrowest, pixelsPerDot = 150, 24, 26
	goldenAngle := math.Pi * (3 - math.Sqrt(5))
	scale := min(pixelsPerDot, widest/math.Sqrt(float64(largest)))
	disc := groupDisc{Width: max(narrowest, int(scale*math.Sqrt(float64(len(files)))))}
	dots := min(len(files), drawnDots)
	spacing := 96 / (math.Sqrt(float64(dots)) + 0.5)
	disc.DotRadius = fmt.Sprintf("%.1f", 0.68*spacing)
	for i := range dots {
		radius := spacing * math.Sqrt(float64(i)+0.5)
		sin, cos := math.Sincos(goldenAngle * float64(i))
		similarity := files[i*len(files)/dots].Similarity
		disc.Dots = append(disc.Dots, groupDot{
			X:       fmt.Sprintf("%.0f", radius*cos),
			Y:       fmt.Sprintf("%.0f", radius*sin),
			Opacity: fmt.Sprintf("%.2f", 0.35+0.65*similarity),
		})
	}
	return disc
}

// Write writes the page.
func (v *GroupsView) Write(w io.Writer) error { return pages().ExecuteTemplate(w, "groups", v) }
