package evaluate

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/malkin-project/malkin/internal/attack"
	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/metrics"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/network"
	"github.com/malkin-project/malkin/internal/progress"
	"github.com/malkin-project/malkin/internal/view"
)

// Attacks says which attacks to run, and how hard.
type Attacks struct {
	// Names holds fgsm, pgd, and the names of [attack.Places].
	Names []string
	// Epsilons are for fgsm and pgd, as shares of the pixel range.
	Epsilons []float64
	// Rates are for the edits, as shares of a file's size. Padding is always to ten times the size.
	Rates []float64
	// Steps is the number of PGD's steps.
	Steps int
	// Filler gives the bytes that the edits add. If nil, they are random.
	Filler []byte
}

// AttackRow is the accuracy of the best guess under one attack.
type AttackRow struct {
	Attack   string       `json:"attack"`
	Strength float64      `json:"strength"`
	Accuracy metrics.Rate `json:"accuracy"`
	// Named is the share whose verdict is still right; it is not measured for attacks on pixels.
	Named *metrics.Rate `json:"verdict_right,omitempty"`
}

// Check reports an attack or a strength that makes no sense.
func (a Attacks) Check() error {
	for _, name := range a.Names {
		if name != "fgsm" && name != "pgd" && !slices.Contains(attack.Places, attack.Place(name)) {
			return fmt.Errorf("unknown attack %q: there are fgsm, pgd and %v", name, attack.Places)
		}
	}
	outside := func(limit float64) func(float64) bool { return func(v float64) bool { return !(v > 0 && v <= limit) } }
	if slices.ContainsFunc(a.Epsilons, outside(1)) || slices.ContainsFunc(a.Rates, outside(100)) || slices.Contains(a.Names, "pgd") && a.Steps < 1 {
		return fmt.Errorf("--epsilon takes shares above 0 and up to 1, --rate up to 100, and --steps at least 1")
	}
	return nil
}

type attacker struct {
	Attacks
	c               *model.Classifier
	set             *dataset.Set
	samples, labels []int
	progress        progress.Reporter
}

func (a Attacks) run(ctx context.Context, c *model.Classifier, set *dataset.Set, samples, labels []int, p progress.Reporter) (rows []AttackRow, err error) {
	if len(a.Names) == 0 {
		return nil, nil
	}
	rows = []AttackRow{{Attack: "none"}}
	for _, name := range a.Names {
		strengths := a.Rates
		if name == "fgsm" || name == "pgd" {
			strengths = a.Epsilons
		} else if slices.ContainsFunc(samples, func(i int) bool { return set.Samples[i].File == "" }) {
			return nil, fmt.Errorf("the %s attack edits bytes, so it needs raw files on disk, not views or an archive", name)
		} else if name == string(attack.Pad) {
			strengths = []float64{9}
		}
		for _, strength := range strengths {
			rows = append(rows, AttackRow{Attack: name, Strength: strength})
		}
	}
	for i := 0; i < len(rows) && err == nil; i++ {
		err = attacker{a, c, set, samples, labels, p}.measure(ctx, &rows[i])
	}
	return rows, err
}

func (a attacker) measure(ctx context.Context, row *AttackRow) error {
	rng := rand.New(rand.NewPCG(1, 1))
	steps, onPixels := map[string]int{"fgsm": 1, "pgd": a.Steps}[row.Attack]
	right, named := 0, 0
	err := a.set.Chunks(ctx, a.samples, func(start int, views []*view.Views) (err error) {
		defer a.progress.Step(fmt.Sprint(row.Attack, " ", row.Strength), start+len(views), len(a.samples))
		truth := make([]int, len(views))
		for i := range views {
			truth[i] = a.labels[a.samples[start+i]]
			if !onPixels && row.Strength > 0 {
				edit := attack.Edit{Place: attack.Place(row.Attack), Rate: row.Strength, Filler: a.Filler}
				if views[i], err = edit.Draw(a.set.Samples[a.samples[start+i]].File, a.c.Width, rng); err != nil {
					return err
				}
			}
		}
		if onPixels {
			n, err := a.survivors(attack.Gradient{Epsilon: row.Strength, Steps: steps, RandomStart: steps > 1}, views, truth, rng)
			right += n
			return err
		}
		scores, err := a.c.Score(views...)
		for i, s := range scores {
			if s.Best == truth[i] {
				if right++; s.Accepted() {
					named++
				}
			}
		}
		return err
	})
	if row.Accuracy = metrics.NewRate(right, len(a.samples)); !onPixels {
		row.Named = new(metrics.NewRate(named, len(a.samples)))
	}
	return err
}

// survivors counts the samples that stay right. With a cascade, a sample must withstand an attack on either ensemble.
func (a attacker) survivors(g attack.Gradient, views []*view.Views, truth []int, rng *rand.Rand) (int, error) {
	fooled := map[int]bool{}
	for _, panel := range a.c.Panels {
		samples, release := network.Borrow(views)
		defer release()
		if err := g.Perturb(panel, samples, truth, rng); err != nil {
			return 0, err
		}
		evidence, err := panel.Predict(samples)
		if err != nil {
			return 0, err
		}
		for i, e := range evidence {
			if vote, _ := panel.Vote(panel.Weights(), e.Probabilities); metrics.ArgMax(vote) != truth[i] {
				fooled[i] = true
			}
		}
	}
	return len(views) - len(fooled), nil
}
