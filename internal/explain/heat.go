package explain

import (
	"math"
	"slices"

	"github.com/malkin-project/malkin/internal/network"
	"github.com/malkin-project/malkin/internal/view"
	"github.com/malkin-project/malkin/result"
)

// Combined is the branch name of the map that joins all others.
const Combined = "combined"

// Heat is a Grad-CAM map at the size of the plot, from 0 to 1.
type Heat struct {
	Branch string
	Stage  int
	Values []float32
}

// drawHeat makes each branch's maps for the class's logit, and their sum by the vote's shares and the hybrid's gate.
func (x *explainer) drawHeat() error {
	direction := make([]float32, len(x.score.Calibrated))
	direction[x.class] = 1
	combined := make([]Heat, Stages)
	for i := range combined {
		combined[i] = Heat{Combined, i + 1, make([]float32, view.PlotSize)}
	}
	for i, member := range x.judge.panel.Members {
		sensitivities, err := x.judge.panel.Runners[i].Sensitivities([]*network.Sample{network.NewSample(x.Images)}, [][]float32{direction})
		if err != nil {
			return err
		}
		for _, m := range sensitivities[0].Maps {
			branch, share := member.Name, float32(x.score.Shares[i])
			if m.Backbone != "" {
				branch, share = member.Name+": "+m.Backbone, share*x.score.Members[i].Gate[slices.Index(network.Backbones, m.Backbone)]
			}
			rescale(m.Heat)
			h := Heat{branch, m.Stage, enlarge(m.Heat, m.Side)}
			for j, v := range h.Values {
				combined[m.Stage-1].Values[j] += share * v
			}
			if x.Heat = append(x.Heat, h); m.Stage == x.Stage {
				x.Maps = append(x.Maps, result.Map{Branch: branch, Stage: m.Stage, Side: m.Side, Heat: m.Heat})
			}
		}
	}
	if len(x.Heat) > Stages {
		for _, h := range combined {
			rescale(h.Values)
		}
		x.Heat = append(x.Heat, combined...)
	}
	return nil
}

// tracePairSlopes finds how each cell of the pairs view bears on the networks' vote.
func (x *explainer) tracePairSlopes() error {
	if !x.readsAllImages() {
		return nil
	}
	members, err := x.judge.panel.Sensitivities([]*network.Sample{network.NewSample(x.Images)}, []int{x.class})
	if err != nil {
		return err
	}
	x.pairSlopes = make([]float32, view.PairsSize)
	for _, member := range members {
		for i, slope := range member[0].Pairs {
			x.pairSlopes[i] += slope
		}
	}
	x.PairsHeat = make([]float32, view.PairsSize)
	for i, p := range x.Images.Pairs {
		x.PairsHeat[i] = max(0, x.pairSlopes[i]*float32(p))
	}
	rescale(x.PairsHeat)
	return nil
}

// Overall returns the map that stands for all the networks at the chosen stage. Heat must not be empty.
func (e *Explanation) Overall() Heat { return e.Heat[len(e.Heat)-Stages+e.Stage-1] }

// rescale stretches values to 0..1, as pytorch-grad-cam does.
func rescale(values []float32) {
	low, high := slices.Min(values), slices.Max(values)
	for i := range values {
		values[i] = (values[i] - low) / max(high-low, 1e-30)
	}
}

// enlarge resizes a square map to the plot, bilinearly.
func enlarge(small []float32, side int) []float32 {
	at := func(i int) (low, high int, share float32) {
		position := min(max((float64(i)+0.5)*float64(side)/view.PlotSide-0.5, 0), float64(side-1))
		return int(position), min(int(position)+1, side-1), float32(position - math.Floor(position))
	}
	large := make([]float32, view.PlotSize)
	for y := range view.PlotSide {
		top, bottom, down := at(y)
		for x := range view.PlotSide {
			left, right, across := at(x)
			row := func(r int) float32 { return small[r*side+left]*(1-across) + small[r*side+right]*across }
			large[y*view.PlotSide+x] = row(top)*(1-down) + row(bottom)*down
		}
	}
	return large
}
