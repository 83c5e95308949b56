package present

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/evaluate"
	"github.com/malkin-project/malkin/internal/metrics"
	"github.com/malkin-project/malkin/internal/train"
)

var scoreNames = []string{"accuracy", "macro_precision", "macro_recall", "macro_f1", "weighted_precision", "weighted_recall", "weighted_f1"}

func scoreLabel(name string) string { return strings.NewReplacer("_", " ", "f1", "F1").Replace(name) }

func (d *Document) scores(title string, e *metrics.Estimate) {
	if e == nil {
		return
	}
	t := d.table(title, "score", "value", "95% interval")
	for _, name := range scoreNames {
		t.row(scoreLabel(name), e.Named()[name], e.Intervals[name])
	}
}

func (d *Document) rivals(title string, rows []evaluate.Row) {
	t := d.table(title, "", "samples", "accuracy", "95% interval", "macro F1", "95% interval", "weighted F1")
	for _, r := range worst(t, rows, maxClassRows, "least accurate", func(r evaluate.Row) float64 { return r.Accuracy }) {
		t.row(r.Name, r.Samples, r.Accuracy, r.Intervals["accuracy"], r.MacroF1, r.Intervals["macro_f1"], r.WeightedF1)
	}
}

// classes lists the scores of each class or, of many, the worst.
func (d *Document) classes(all []evaluate.Class) {
	t := d.table("Classes", "class", "precision", "recall", "F1", "samples")
	scored := slices.DeleteFunc(slices.Clone(all), func(c evaluate.Class) bool { return c.Support+c.Predicted == 0 })
	for _, c := range worst(t, scored, maxListed, "with the lowest F1", func(c evaluate.Class) float64 { return c.F1 }) {
		t.row(c.Name, c.Precision, c.Recall, c.F1, c.Support)
	}
}

// worst returns all the rows for a table if they are few. Otherwise it returns those of lowest merit, and says so in the title.
func worst[T any](t *Block, rows []T, limit int, which string, merit func(T) float64) []T {
	if len(rows) <= limit {
		return rows
	}
	t.Title += fmt.Sprintf(": the %d %s (%d more are not shown)", limit, which, len(rows)-limit)
	return slices.SortedStableFunc(slices.Values(rows), func(a, b T) int { return cmp.Compare(merit(a), merit(b)) })[:limit]
}

// maxMatrixClasses is the most classes whose confusion matrix can still be read.
const maxMatrixClasses = 12

func (d *Document) confusion(r *evaluate.Report) {
	if len(r.Classes) > maxMatrixClasses {
		t := d.table("Confusions", "class", "taken for", "samples")
		for _, c := range worst(t, r.Confusions, maxListed, "commonest", func(c evaluate.Confusion) float64 { return -float64(c.Samples) }) {
			t.row(c.Class, c.TakenFor, c.Samples)
		}
		return
	}
	t := d.table("Confusion (rows are true, columns predicted)", "")
	t.Matrix = true
	for i, counts := range r.Confusion {
		t.Header = append(t.Header, fmt.Sprint(i+1))
		cells := []any{fmt.Sprint(i+1, " ", r.Classes[i].Name)}
		for _, n := range counts {
			cells = append(cells, n)
		}
		t.row(cells...)
	}
}

// Evaluation lays out a model's scores.
func Evaluation(r *evaluate.Report) (d Document) {
	d.lines("", fmt.Sprintf("%s on %d samples: %s", r.Model, r.Samples, r.ScoredOn))
	d.lines("Notes", r.Notes...)
	d.problems(r.Unreadable)
	d.scores("Best guess", r.Estimate)
	d.rivals("Baselines", r.Baselines)
	t := d.table("Verdicts, each with its count and 95% interval")
	for _, row := range []struct {
		name string
		metrics.Rate
	}{
		{"verdict other than unknown", r.Verdicts.Coverage}, {"of those, right", r.Verdicts.Accuracy}, {"family samples named rightly", r.Verdicts.FamiliesNamed},
		{"clean files given a family", r.Verdicts.CleanNamed}, {"other classes called unknown", r.Verdicts.StrangersUnknown},
		{"strangers named, each family left out in turn", r.Verdicts.LeftOutNamed},
	} {
		if row.Of > 0 {
			t.row(row.name, row.Rate)
		}
	}
	if r.Estimate != nil {
		t.row("calibration error", r.CalibrationError)
	}
	d.rivals("Data sets", r.Sets)
	d.rivals("Ablation", r.Ablation)

	t = d.table("Networks", "", "weight in the vote", "parameters", "ms per image")
	var total evaluate.Network
	for _, n := range r.Networks {
		t.row(n.Name, fmt.Sprintf("%.2f", n.Weight), millions(n.Parameters), fmt.Sprintf("%.2f", n.Milliseconds))
		total.Parameters, total.Milliseconds = total.Parameters+n.Parameters, total.Milliseconds+n.Milliseconds
	}
	if len(r.Networks) > 1 {
		t.row("all, in turn", "", millions(total.Parameters), fmt.Sprintf("%.2f", total.Milliseconds))
	}
	t = d.table("Attacks", "attack", "strength", "accuracy", "verdict still right")
	for _, a := range r.Attacks {
		named := ""
		if a.Named != nil {
			named = a.Named.String()
		}
		t.row(a.Attack, fmt.Sprint(a.Strength), a.Accuracy, named)
	}
	d.classes(r.Classes)
	d.confusion(r)
	return d
}

func millions(n int) string { return fmt.Sprintf("%.2f M", float64(n)/1e6) }

// Training lays out the outcome of training.
func Training(o *train.Outcome) (d Document) {
	if o.Report != nil {
		d = Evaluation(o.Report)
	} else {
		d.lines("Notes", o.Model.Card.Notes...)
		d.lines("", "strangers named: "+strangersNamed(o.Model.Card.StrangersNamed))
	}
	t := d.table("Changes from "+o.Model.Card.From, "class", "measure", "samples", "before", "after")
	for _, c := range worst(t, o.Changes, maxClassRows, "that gained least", func(c train.Change) float64 { return c.After - c.Before }) {
		t.row(c.Class, c.Measure, c.Samples, c.Before, c.After)
	}
	return d
}
