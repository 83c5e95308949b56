package evaluate

import (
	"slices"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/metrics"
	"github.com/malkin-project/malkin/internal/model"
)

// Report is what `malkin eval` prints.
type Report struct {
	Model    string `json:"model"`
	ScoredOn string `json:"scored_on"`
	Samples  int    `json:"samples"`
	// TrainedOn counts the scored samples that the model had seen.
	TrainedOn  int               `json:"trained_on"`
	Unreadable []dataset.Problem `json:"unreadable,omitempty"`
	Notes      []string          `json:"notes,omitempty"`
	// Estimate scores the best guess. It is nil when no sample is of a class that the model has.
	*metrics.Estimate
	Classes []Class `json:"classes,omitempty"`
	// Confusion counts samples by true class (row) and predicted class (column). It is nil for a model with many classes.
	Confusion [][]int `json:"confusion,omitempty"`
	// Confusions lists the wrong best guesses, commonest first.
	Confusions       []Confusion   `json:"confusions"`
	CalibrationError float64       `json:"calibration_error"`
	Reliability      []metrics.Bin `json:"reliability,omitempty"`
	Verdicts         Verdicts      `json:"verdicts"`
	Baselines        []Row         `json:"baselines,omitempty"`
	Ablation         []Row         `json:"ablation,omitempty"`
	Sets             []Row         `json:"sets,omitempty"`
	Networks         []Network     `json:"networks,omitempty"`
	Attacks          []AttackRow   `json:"attacks,omitempty"`
}

// Class is the scores of one class.
type Class struct {
	Name string `json:"name"`
	metrics.Class
}

// maxMatrixClasses is the most classes for which a report holds the whole confusion matrix.
const maxMatrixClasses = 64

// Confusion counts the samples of one class whose best guess was another.
type Confusion struct {
	Class    string `json:"class"`
	TakenFor string `json:"taken_for"`
	Samples  int    `json:"samples"`
}

// Row is the scores of a baseline, of a part of the model, or on one data set.
type Row struct {
	Name    string `json:"name"`
	Samples int    `json:"samples"`
	metrics.Estimate
}

// Verdicts measures the answers that a user gets, after the rejection rule.
type Verdicts struct {
	// Coverage is the share of samples that got a verdict other than unknown, and Accuracy the share of those that is right.
	Coverage metrics.Rate `json:"coverage"`
	Accuracy metrics.Rate `json:"accuracy"`
	// FamiliesNamed is the share of family samples whose verdict is their family.
	FamiliesNamed metrics.Rate `json:"families_named"`
	// CleanNamed is the share of benign and background samples that got a family.
	CleanNamed metrics.Rate `json:"clean_named"`
	// StrangersUnknown is the share of the samples of classes that the model does not have which got unknown.
	StrangersUnknown metrics.Rate `json:"strangers_unknown"`
	// LeftOutNamed is from training: the share of samples that get a family when their own is left out.
	LeftOutNamed metrics.Rate `json:"left_out_families_named,omitzero"`
}

// Network is the size and speed of one network.
type Network struct {
	Name         string        `json:"name"`
	Weight       float64       `json:"weight"`
	Parameters   int           `json:"parameters"`
	Milliseconds float64       `json:"ms_per_image"`
	History      []model.Epoch `json:"history"`
}

// Summarise scores outcomes.
func Summarise(m *model.Model, set *dataset.Set, outcomes []Outcome) *Report {
	r := &Report{Model: m.ID(), Samples: len(outcomes), Unreadable: set.Unreadable, Confusions: []Confusion{}}
	known := func(o Outcome) bool { return o.Truth >= 0 }
	family := func(o Outcome) bool { return known(o) && m.Classes[o.Truth].Role == model.Family }
	answered := func(o Outcome) bool { return o.Answered }
	rate := func(of, counts func(Outcome) bool) metrics.Rate {
		base := where(outcomes, of)
		return metrics.NewRate(len(where(base, counts)), len(base))
	}
	right := func(o Outcome) bool { return o.Answered && o.Best == o.Truth }
	r.Verdicts = Verdicts{
		Coverage:         rate(func(o Outcome) bool { return known(o) && m.Classes[o.Truth].Role != model.Background }, answered),
		Accuracy:         rate(func(o Outcome) bool { return known(o) && o.Answered }, right),
		FamiliesNamed:    rate(family, right),
		CleanNamed:       rate(func(o Outcome) bool { return known(o) && !family(o) }, func(o Outcome) bool { return o.Named }),
		StrangersUnknown: rate(func(o Outcome) bool { return !known(o) }, func(o Outcome) bool { return !o.Answered }),
	}
	if m.Card.StrangersNamed != nil {
		r.Verdicts.LeftOutNamed = *m.Card.StrangersNamed
	}
	if r.Verdicts.StrangersUnknown.Of > 0 {
		r.Notes = append(r.Notes, "samples of classes that the model does not have count only towards how often those get unknown")
	}
	if outcomes = where(outcomes, known); len(outcomes) == 0 {
		return r
	}
	trial := func(outcomes []Outcome, pick func(Outcome) int) metrics.Trial {
		t := metrics.Trial{Classes: len(m.Classes)}
		for _, o := range outcomes {
			t.Truth, t.Predicted, t.Groups = append(t.Truth, o.Truth), append(t.Predicted, pick(o)), append(t.Groups, set.Samples[o.Sample].Group)
		}
		return t
	}
	best := func(o Outcome) int { return o.Best }
	whole := trial(outcomes, best)
	r.Estimate = new(whole.Estimate())
	r.scoreClasses(m, whole)
	var confidence []float64
	var hit []bool
	for _, o := range outcomes {
		confidence, hit = append(confidence, o.Confidence), append(hit, o.Best == o.Truth)
	}
	r.Reliability, r.CalibrationError = metrics.Reliability(confidence, hit)

	rows := func(picks func(Outcome) []Pick) (rows []Row) {
		for i, pick := range picks(outcomes[0]) {
			having := where(outcomes, func(o Outcome) bool { return len(picks(o)) > i })
			rows = append(rows, Row{pick.Name, len(having), trial(having, func(o Outcome) int { return picks(o)[i].Class }).Estimate()})
		}
		return rows
	}
	r.Baselines, r.Ablation = rows(func(o Outcome) []Pick { return o.Rivals }), rows(func(o Outcome) []Pick { return o.Parts })
	if r.Ablation != nil {
		r.Ablation = append(r.Ablation, Row{"whole", len(outcomes), *r.Estimate})
	}
	bySource := make([][]Outcome, len(set.Sources))
	for _, o := range outcomes {
		source := set.Samples[o.Sample].Source
		bySource[source] = append(bySource[source], o)
	}
	for i, own := range bySource {
		if len(own) > 0 && len(set.Sources) > 1 {
			r.Sets = append(r.Sets, Row{set.Sources[i].Name, len(own), trial(own, best).Estimate()})
		}
	}
	return r
}

// scoreClasses adds the scores of each class, and what it was taken for.
func (r *Report) scoreClasses(m *model.Model, t metrics.Trial) {
	for class, scores := range metrics.NewConfusion(t.Classes, t.Truth, t.Predicted).Classes() {
		r.Classes = append(r.Classes, Class{m.Classes[class].Name, scores})
	}
	for _, mistake := range t.Mistakes() {
		r.Confusions = append(r.Confusions, Confusion{m.Classes[mistake.Truth].Name, m.Classes[mistake.Predicted].Name, mistake.Samples})
	}
	if t.Classes <= maxMatrixClasses {
		r.Confusion = t.Matrix()
	}
}

func where(outcomes []Outcome, keep func(Outcome) bool) []Outcome {
	return slices.DeleteFunc(slices.Clone(outcomes), func(o Outcome) bool { return !keep(o) })
}
