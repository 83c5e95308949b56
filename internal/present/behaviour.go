package present

import (
	"fmt"
	"io"
	"strings"

	"github.com/malkin-project/malkin/internal/behaviour"
	"github.com/malkin-project/malkin/internal/metrics"
)

// Verdicts returns a stream of a jury's verdicts.
func Verdicts(w io.Writer, format string) *Stream[*behaviour.Verdict] {
	return &Stream[*behaviour.Verdict]{
		w: w, format: format, header: strings.Fields("id label stage votes truncated addresses_model error"),
		text: func(v *behaviour.Verdict) []string {
			lines := behaviourLines(v.Behaviour, true)
			lines[0] = v.ID + ": " + lines[0]
			if v.Error != "" {
				lines = append(lines, "  error: "+v.Error)
			}
			return lines
		},
		cells: func(v *behaviour.Verdict) []string {
			var votes []string
			for _, vote := range v.Votes {
				votes = append(votes, strings.TrimSpace(vote.Voter+": "+vote.Status+" "+vote.Label))
			}
			return []string{v.ID, v.Label, v.Stage, strings.Join(votes, " | "), fmt.Sprint(v.Truncated), fmt.Sprint(v.AddressesModel), v.Error}
		},
	}
}

// Standings lays out the voters' weights.
func Standings(standings []behaviour.Standing, by behaviour.Basis) (d Document) {
	t := d.table("Weights, by "+string(by)+", with Trojan and Backdoor as one", "voter", "weight", "score", "κ", "abstained")
	for _, s := range standings {
		t.row(s.Voter, s.Weight, s.Score, s.Kappa, s.Abstained, map[bool]string{true: "hopeless: no better than chance; consider dropping it"}[s.Hopeless])
	}
	return d
}

// JuryReport lays out the paper's Tables 3, 4 and 7.
func JuryReport(r *behaviour.Report) (d Document) {
	d.lines("", fmt.Sprintf("%d samples. The ensembles use weights from %d-fold cross-validation. An abstention counts as wrong.", r.Samples, r.Folds))
	if r.Prompts == nil {
		d[0].Lines = append(d[0].Lines, "Prompt sensitivity was not measured: --prompts all does that, at five times the cost.")
	}
	for _, reading := range []struct {
		name string
		of   func(behaviour.Row) metrics.Estimate
	}{{"as one", func(r behaviour.Row) metrics.Estimate { return r.Merged }}, {"apart", func(r behaviour.Row) metrics.Estimate { return r.Apart }}} {
		for i, rows := range [][]behaviour.Row{r.Voters, append(r.Ensembles[:len(r.Ensembles):len(r.Ensembles)], r.Baseline), r.Prompts} {
			title := []string{"Voters", "Ensembles", "Prompts"}[i] + ", with Trojan and Backdoor " + reading.name
			t := d.table(title, "", "accuracy", "95% interval", "macro P", "macro R", "macro F1", "95% interval", "κ")
			for _, row := range rows {
				e := reading.of(row)
				t.row(strings.TrimSpace(row.Prompt+" "+row.Name), e.Accuracy, e.Intervals["accuracy"], e.MacroPrecision, e.MacroRecall, e.MacroF1, e.Intervals["macro_f1"], e.Kappa)
			}
		}
	}
	t := d.table("Agreement between voters", "", "κ")
	for _, a := range r.Agreement {
		t.row(a.Voters[0]+" and "+a.Voters[1], a.Kappa)
	}
	return append(d, Standings(r.Standings, r.Basis)...)
}

// JuryPage adds the paper's Figures 4 to 6 to the tables.
func JuryPage(r *behaviour.Report) Page {
	p := Page{Title: "Evaluation of the voters", Document: JuryReport(r)}
	bars := func(title string, rows []behaviour.Row) {
		c := Chart{Title: title, Top: 1, Series: []Series{{Name: "accuracy"}, {Name: "macro F1"}}}
		for _, row := range rows {
			c.Categories = append(c.Categories, row.Name)
			c.Series[0].Y, c.Series[1].Y = append(c.Series[0].Y, row.Merged.Accuracy), append(c.Series[1].Y, row.Merged.MacroF1)
		}
		p.Charts = append(p.Charts, c)
	}
	bars("Voters", r.Voters)
	bars("Ensembles", append([]behaviour.Row{r.Baseline}, r.Ensembles...))
	if r.Prompts == nil {
		return p
	}
	var ensemble []behaviour.Row
	each := Chart{Title: "Macro F1 under each prompt", Top: 1, Series: make([]Series, len(r.Voters)+1)}
	for i, row := range r.Prompts {
		s := &each.Series[i%len(each.Series)]
		s.Name = row.Name
		s.Y = append(s.Y, row.Merged.MacroF1)
		if i%len(each.Series) == len(r.Voters) {
			row.Name = row.Prompt
			ensemble = append(ensemble, row)
			each.Categories = append(each.Categories, row.Prompt)
		}
	}
	bars("The ensemble under each prompt", ensemble)
	p.Charts = append(p.Charts, each)
	return p
}
