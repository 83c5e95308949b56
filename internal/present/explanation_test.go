package present

import (
	"bytes"
	"strings"
	"testing"

	"github.com/malkin-project/malkin/internal/explain"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/result"
)

func madeUpExplanation() Shown {
	e := new(explain.Explanation)
	e.Result = &result.Result{Path: "file", Status: result.OK, Facts: new(result.Facts)}
	e.Class = "Alpha"
	e.Stage = 1
	e.Layout.Rows = 224
	e.Layout.Width = 100
	return Shown{e}
}

func TestALargeSectionKeepsItsLabel(t *testing.T) {
	s := madeUpExplanation()
	s.Facts.Sections = []result.Section{{Name: ".plt", Offset: 0, Size: 300}, {Name: ".text", Offset: 300, Size: 1500}}
	labels := ""
	for _, m := range s.Sections() {
		labels += m.Text
	}
	if labels != ".text" {
		t.Errorf("the labels are %q", labels)
	}
}

func TestAHeatMapThatSaysLittleHasANote(t *testing.T) {
	for _, c := range []struct {
		heat  []float32
		share float64
		want  string
	}{
		{nil, 0, "There is no heat map"},
		{[]float32{0, 0}, 0.9, "The heat map is empty"},
		{[]float32{0, 1}, 0.02, "The heat map is weak"},
		{[]float32{0, 1}, 0.5, ""},
	} {
		s := madeUpExplanation()
		s.Views = map[string]float64{"plot": c.share}
		for stage := 1; c.heat != nil && stage <= explain.Stages; stage++ {
			s.Heat = append(s.Heat, explain.Heat{Stage: stage, Values: c.heat})
		}
		if got, _, _ := strings.Cut(s.HeatNote(), ":"); got != c.want {
			t.Errorf("%+v: %q", c, got)
		}
	}
}

func TestAnExplanationsTextHasNoLiveURL(t *testing.T) {
	s := madeUpExplanation()
	s.Regions = []result.Region{{Strings: []string{"http://example.com/a"}}}
	s.SharedStrings = []result.SharedString{{Text: "www.example.org"}}
	var text bytes.Buffer
	kit.Check(Explanation(s.Explanation).Text(&text))
	for _, want := range []string{"hxxp://example[.]com/a", "www[.]example[.]org"} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("no %s in\n%s", want, &text)
		}
	}
}

func TestALineOfOnePointShows(t *testing.T) {
	var page bytes.Buffer
	chart := Chart{Title: "Reliability", Top: 1, Series: []Series{{"the model", []float64{1}, []float64{1}}}}
	p := Page{Charts: []Chart{chart}}
	p.Terms = termsIn(p, evaluationTerms)
	kit.Check(p.Write(&page))
	if !strings.Contains(page.String(), `cx="408" cy="10"`) || len(p.Terms) != 1 || !strings.Contains(page.String(), "<dt>reliability") {
		t.Error(page.String())
	}
}

func TestLargeCountsGetShortTicks(t *testing.T) {
	var labels []string
	for _, tick := range (Chart{Categories: []string{"a"}, Series: []Series{{Y: []float64{1_400_000}}}}).Draw().YTicks {
		labels = append(labels, tick.Text)
	}
	if got := strings.Join(labels, " "); got != "0 500k 1M 1.5M" {
		t.Error(got)
	}
}
