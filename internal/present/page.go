package present

import (
	"embed"
	"fmt"
	"html/template"
	"io"
	"strconv"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/malkin-project/malkin/internal/evaluate"
	"github.com/malkin-project/malkin/internal/safetext"
)

//go:embed pages
var pageFiles embed.FS

// Style returns the style sheet of every page.
func Style() []byte {
	css, _ := pageFiles.ReadFile("pages/style.css") // it is embedded
	return css
}

// Templates parses a fresh set of the shared templates: "chart", "document", "verdict" and "explanation".
// html/template escapes whatever a sample or a user wrote.
func Templates() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"text":    func(v any) string { return safetext.Line(fmt.Sprint(v)) },
		"percent": Percent,
		"share":   func(p float64) string { return fmt.Sprintf("%.0f%%", 100*p) },
		"bytes":   func(n int64) string { return humanize.IBytes(uint64(n)) },
		"style":   func() template.CSS { return template.CSS(Style()) },
		"colour":  func(series int) int { return series % 6 },
		"shade":   shade,
		"ranked":  ranked,
	}).ParseFS(pageFiles, "pages/*.html"))
}

var pages = sync.OnceValue(Templates)

// shade is a cell's share of its row of a confusion matrix, in fifths, rounded up.
func shade(row []string, column int) int {
	total := 0
	for _, cell := range row[1:] {
		n, _ := strconv.Atoi(cell) // these are counts
		total += n
	}
	n, _ := strconv.Atoi(row[column])
	return (5*n + total - 1) / max(total, 1)
}

// Page is a report as one self-contained web page.
type Page struct {
	Title    string
	Charts   []Chart
	Document Document
	// Terms explains the words that the report uses.
	Terms []Term
}

// Write writes the page.
func (p Page) Write(w io.Writer) error { return pages().ExecuteTemplate(w, "report", p) }

// EvaluationPage adds training curves and a reliability diagram to a model's scores.
func EvaluationPage(r *evaluate.Report) Page {
	p := Page{Title: "Evaluation of " + r.Model, Document: Evaluation(r)}
	if r.Estimate != nil {
		measured := Series{Name: "the model"}
		for _, bin := range r.Reliability {
			if bin.Samples > 0 {
				measured.X, measured.Y = append(measured.X, bin.Confidence), append(measured.Y, bin.Accuracy)
			}
		}
		p.Charts = []Chart{{Title: "Reliability: accuracy against confidence", XLabel: "confidence", Top: 1, Series: []Series{measured, {"perfect", []float64{0, 1}, []float64{0, 1}}}}}
	}
	for _, n := range r.Networks {
		var epochs []float64
		var curves [4][]float64
		for i, e := range n.History {
			epochs = append(epochs, float64(i+1))
			for j, v := range []float64{e.Loss, e.ValidationLoss, e.Accuracy, e.ValidationAccuracy} {
				curves[j] = append(curves[j], v)
			}
		}
		for j, what := range []string{"loss", "accuracy"} {
			series := []Series{{"training", epochs, curves[2*j]}, {"validation", epochs, curves[2*j+1]}}
			p.Charts = append(p.Charts, Chart{Title: n.Name + ": " + what, XLabel: "epoch", Top: float64(j), Series: series})
		}
	}
	p.Terms = termsIn(p, evaluationTerms)
	return p
}
