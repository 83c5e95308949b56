package web

import (
	"net/http"

	"github.com/malkin-project/malkin/internal/metrics"
	"github.com/malkin-project/malkin/internal/present"
	"github.com/malkin-project/malkin/internal/service/store"
	"github.com/malkin-project/malkin/result"
)

// maxVerdictRows is how many verdicts the dashboard shows before it folds the rest away.
const maxVerdictRows = 20

// A verdictTable is the commonest verdicts, and the rest. Unknown and benign are never among the rest.
type verdictTable struct {
	Top, Rest        []store.Count
	RestTotal, Total int
}

func tabulate(verdicts []store.Count) (t verdictTable) {
	for i, v := range verdicts {
		t.Total += v.Samples
		if i < maxVerdictRows || v.Name == result.Unknown || v.Name == result.Benign {
			t.Top = append(t.Top, v)
			continue
		}
		t.Rest = append(t.Rest, v)
		t.RestTotal += v.Samples
	}
	return t
}

func (s *site) dashboard(v *visit) error {
	periods, length, layout, axis := 24, store.Hour, "15", "hour, UTC"
	if v.r.URL.Query().Has("days") {
		periods, length, layout, axis = 30, store.Day, "2", "day of the month"
	}
	stats, err := s.Samples.Stats(v.r.Context(), periods, length)
	if err != nil {
		return err
	}
	chart := func(title, name string, top float64, value func(store.Period) float64) present.Chart {
		c := present.Chart{Title: title, XLabel: axis, Top: top, Series: []present.Series{{Name: name}}}
		for _, p := range stats.Periods {
			c.Categories, c.Series[0].Y = append(c.Categories, p.Start.Format(layout)), append(c.Series[0].Y, value(p))
		}
		return c
	}
	v.Tab = "dashboard"
	return s.show(v, http.StatusOK, "dashboard", struct {
		store.Stats
		Table  verdictTable
		Charts []present.Chart
	}{stats, tabulate(stats.Verdicts), []present.Chart{
		chart("New samples analysed", "samples", 0, func(p store.Period) float64 { return float64(p.Analysed) }),
		chart("Rate of unknown: a rise suggests a new family", "share of samples", 1, func(p store.Period) float64 { return metrics.Ratio(p.Unknown, p.Analysed) }),
		chart("Queue depth", "waiting at the end of the period", 0, func(p store.Period) float64 { return float64(p.Queued) }),
	}})
}
