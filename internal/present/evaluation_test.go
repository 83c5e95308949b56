package present

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/evaluate"
	"github.com/malkin-project/malkin/internal/model"
	kit "github.com/malkin-project/malkin/internal/testkit"
)

// madeUpReport has three samples in each class. Two of the last class, and one of every other third class, are taken for the next class.
func madeUpReport(classes int) *evaluate.Report {
	m, set := new(model.Model), &dataset.Set{Sources: []dataset.Source{{}}}
	var outcomes []evaluate.Outcome
	for class := range classes {
		m.Classes = append(m.Classes, model.Class{Name: fmt.Sprint("family", class), Role: model.Family})
		for i := range 3 {
			o := evaluate.Outcome{Sample: len(set.Samples), Truth: class, Best: class}
			if i == 0 && class%3 == 0 || i < 2 && class == classes-1 {
				o.Best = (class + 1) % classes
			}
			outcomes = append(outcomes, o)
			set.Samples = append(set.Samples, dataset.Sample{Class: class, Group: o.Sample})
		}
	}
	return evaluate.Summarise(m, set, outcomes)
}

func TestReportsOfFewAndManyClasses(t *testing.T) {
	for classes, want := range map[int]string{
		12:   `(?s)Classes\n.*Confusion \(rows.*12 family11 +2 +(0 +){10}1\n`,
		13:   `(?s)Classes\n.*Confusions\n.*samples\n +family12 +family0 +2\n`,
		1000: `(?s)lowest F1 \(980 more are not shown\)\n[^\n]*\n +family999 .*commonest \(314 more are not shown\)\n[^\n]*\n +family999 +family0 +2\n`,
	} {
		r := madeUpReport(classes)
		var text, page, data bytes.Buffer
		kit.Check(Evaluation(r).Text(&text))
		kit.Check(EvaluationPage(r).Write(&page))
		kit.Check(JSON(&data, r))
		if !regexp.MustCompile(want).Match(text.Bytes()) || strings.Count(text.String(), "\n") > 80 || page.Len() > 50_000 {
			t.Errorf("%d classes: a page of %d bytes, and\n%s", classes, page.Len(), &text)
		}
		hasMatrix := strings.Contains(data.String(), `"confusion":`)
		if hasMatrix != (classes < 1000) || len(r.Classes) != classes || !strings.Contains(data.String(), `"taken_for": "family0"`) {
			t.Errorf("%d classes: the JSON is %.2000s", classes, &data)
		}
	}
}
