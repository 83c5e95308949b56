package explain

import (
	"math"
	"math/bits"

	"github.com/malkin-project/malkin/internal/tokens"
	"github.com/malkin-project/malkin/internal/view"
)

// Names of the views.
const (
	plotView   = "plot"
	headView   = "head"
	pairsView  = "pairs"
	tokensView = "tokens"
)

// speakingViews returns the views that can speak for the class.
func (x *explainer) speakingViews() (names []string) {
	if !x.taught {
		names = append(names, plotView)
	}
	if x.readsAllImages() {
		names = append(names, headView, pairsView)
	}
	if x.judge.fused != nil {
		names = append(names, tokensView)
	}
	return names
}

// readsAllImages reports whether the head and pairs views can speak for the class.
func (x *explainer) readsAllImages() bool { return !x.taught && x.judge.panel.AllViews() }

func blankView(v *view.Views, name string) {
	switch name {
	case plotView:
		v.Plot = make([]byte, view.PlotSize)
	case headView:
		v.Head = make([]byte, view.HeadSize)
	case pairsView:
		v.Pairs = make([]byte, view.PairsSize)
	case tokensView:
		v.Tokens = &tokens.Tokens{{Limit: math.MaxUint32}, {Limit: math.MaxUint32}}
	}
}

// weighViews finds each view's share of the evidence: its Shapley value, against views that are blank.
func (x *explainer) weighViews() error {
	names := x.speakingViews()
	x.Views = map[string]float64{}
	if x.judge.fused == nil && len(names) < 2 {
		for _, name := range names {
			x.Views[name] = 1
		}
		return nil
	}
	coalitions := make([]*view.Views, 1<<len(names)) // bit k of the index says that view k is there
	for present := range coalitions {
		coalitions[present] = new(*x.Images)
		for k, name := range names {
			if present>>k&1 == 0 {
				blankView(coalitions[present], name)
			}
		}
	}
	odds, err := x.judge.odds(x.class, coalitions...)
	if err != nil {
		return err
	}
	factorial := []float64{1, 1, 2, 6, 24}
	values := make([]float64, len(names))
	for k := range values {
		for others := range coalitions {
			if others>>k&1 == 0 {
				before := bits.OnesCount(uint(others))
				weight := factorial[before] * factorial[len(names)-1-before] / factorial[len(names)]
				values[k] += weight * (odds[others|1<<k] - odds[others])
			}
		}
	}
	normalise(values)
	for k, name := range names {
		x.Views[name] = values[k]
	}
	return nil
}

// normalise drops what is negative, and makes the rest sum to 1 if there is any.
func normalise(values []float64) {
	sum := 0.0
	for i := range values {
		values[i] = max(values[i], 0)
		sum += values[i]
	}
	for i := 0; i < len(values) && sum > 0; i++ {
		values[i] /= sum
	}
}
