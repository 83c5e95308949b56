package present

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/metrics"
	"github.com/malkin-project/malkin/internal/model"
)

// Card lays out a model's card.
func Card(m *model.Model) (d Document) {
	t := d.table("")
	t.row("model", m.ID())
	t.row("format", m.Format)
	t.row("recipe", m.Card.Recipe)
	if m.Card.From != "" {
		t.row("fine-tuned from", m.Card.From)
	}
	if m.Card.TaughtFrom != "" {
		t.row("taught from", m.Card.TaughtFrom+"; the scores below are from before any teaching")
	}
	takes := "files and views, at row width " + m.Width.String()
	if m.CheckFiles() != nil {
		takes = "views only: how its training images were rendered is not known"
	}
	t.row("takes", takes)
	t.row("reads", strings.Join(viewsRead(m), ", "))
	t.row("seed", m.Card.Seed)
	t.row("split", m.Card.Split)
	c := m.Full.Calibration
	t.row("calibration", fmt.Sprintf("temperature %.2f; unknown below %.2f confidence or past a class's distance limits; fitted on %d samples", c.Temperature, c.MinConfidence, c.Samples))
	if f := m.Fusion; f != nil {
		t.row("index", fmt.Sprintf("%d known samples; evidence of %.2f names a family; the networks' weight in the best guess is %.2f",
			len(m.Index.Samples), f.MinEvidence, f.NetworkWeight))
	}
	t.row("strangers named", strangersNamed(m.Card.StrangersNamed))
	if q := m.Quarantine; q != nil {
		t.row("quarantine", fmt.Sprintf("from %.4f confidence: %d of %d clean files, so at most %.2f%%", q.Threshold, q.FalsePositives, q.CleanFiles, 100*q.Bound))
	} else {
		t.row("quarantine", "never: no false-positive bound was measured on clean files")
	}
	if m.Cascade != nil {
		t.row("cascade", fmt.Sprintf("its first stage answers from %.4f confidence: %v", m.Cascade.Threshold, m.Cascade.Answered))
	}
	if m.Card.Scope != "" {
		d.lines("Scope", m.Card.Scope)
	}
	t = d.table("Classes", "class", "role", "threat type")
	var known []int
	if m.Index != nil {
		t.Header = append(t.Header, "known samples")
		known = m.Index.Counts()
	}
	for i, class := range m.Classes {
		cells := []any{class.Name, class.Role, class.Type}
		if class.Taught {
			cells[1] = fmt.Sprint(class.Role, ", taught")
		}
		if known != nil {
			cells = append(cells, known[i])
		}
		t.row(cells...)
	}
	d.sources(m.Card.Data)
	d.counts(m.Card.Counts)
	t = d.table("Networks", "", "weight in the vote", "parameters", "epochs", "started from")
	var settings []string
	for _, e := range m.Ensembles() {
		for _, member := range e.Members {
			t.row(member.Name, fmt.Sprintf("%.2f", member.Weight), millions(member.Weights.Parameters()), len(member.History), cmp.Or(member.Pretrained, "random weights"))
			line := []string{member.Name + ":"}
			for _, name := range slices.Sorted(maps.Keys(member.Settings)) {
				if value := member.Settings[name]; value != "0" && value != "false" {
					line = append(line, name+"="+value)
				}
			}
			settings = append(settings, strings.Join(line, " "))
		}
	}
	d.lines("Settings", settings...)
	d.scores("Scores on "+m.Card.ScoredOn, m.Card.Scores)
	d.lines("Notes", m.Card.Notes...)
	return d
}

func viewsRead(m *model.Model) []string {
	views := []string{"plot"}
	if m.AllViews() {
		views = append(views, "head", "pairs")
	}
	if m.Index != nil {
		views = append(views, "tokens")
	}
	return views
}

func strangersNamed(rate *metrics.Rate) string {
	if rate == nil {
		return "not measured: that takes training on two families"
	}
	return fmt.Sprintf("%v, with each family left out in turn", *rate)
}

// Teaching lays out what teaching changed.
func Teaching(m *model.Model, taught model.Taught) (d Document) {
	t := d.table("")
	t.row("model", m.ID())
	t.row("samples", fmt.Sprintf("%d added, %d corrected, %d known already", taught.Added, taught.Corrected, taught.Unchanged))
	if len(taught.NewClasses) > 0 {
		t.row("new", dataset.ListSome(taught.NewClasses))
	}
	if len(taught.Forgotten) > 0 {
		t.row("forgotten", dataset.ListSome(taught.Forgotten))
	}
	t.row("it now knows", fmt.Sprintf("%d samples in %d classes", len(m.Index.Samples), len(m.Classes)))
	return d
}
