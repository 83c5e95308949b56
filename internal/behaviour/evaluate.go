package behaviour

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/metrics"
	"github.com/malkin-project/malkin/internal/progress"
	"github.com/malkin-project/malkin/result"
)

// Load reads all samples, and checks them before anything is spent. A gold set must have a label for each.
func Load(ctx context.Context, paths []string, o intake.Options, gold bool) (samples []*Sample, err error) {
	err = Read(ctx, paths, o, func(s *Sample) error {
		switch samples = append(samples, s); {
		case s.Err != nil:
			return fmt.Errorf("%s: %w", s.ID, s.Err)
		case gold && s.Stated == "":
			return fmt.Errorf("%s has no label; a gold set is records with labels, and calibrate --by dawid-skene needs none", s.ID)
		case gold && s.Truth < 0:
			return fmt.Errorf("the label of %s is %q, which is none of %s", s.ID, s.Stated, strings.Join(labelNames(), ", "))
		}
		return nil
	})
	if err == nil && len(samples) < 2 {
		err = errors.New("it takes at least two samples to weigh voters")
	}
	return samples, err
}

// Poll asks every voter about every sample. A service that gives no answer stops it, as that would pass for a bad voter.
func (j *Jury) Poll(ctx context.Context, samples []*Sample, task string, p progress.Reporter) (verdicts []*Verdict, err error) {
	all := *j
	all.AllVotes = true
	err = all.JudgeAll(ctx, func(_ context.Context, yield func(*Sample) error) (err error) {
		for i := 0; i < len(samples) && err == nil; i++ {
			err = yield(samples[i])
		}
		return err
	}, func(v *Verdict) error {
		if i := slices.IndexFunc(v.Votes, func(v result.Vote) bool { return v.Failed }); i >= 0 {
			return fmt.Errorf("%s gave no answer on %s: %s; the answers so far are cached, so the same command goes on from here", v.Votes[i].Voter, v.ID, v.Votes[i].Reason)
		}
		verdicts = append(verdicts, v)
		p.Step(task, len(verdicts), len(samples))
		return nil
	})
	return verdicts, err
}

// Report is what `malkin behaviour eval` prints.
type Report struct {
	Samples int   `json:"samples"`
	Folds   int   `json:"folds"`
	Basis   Basis `json:"weights_by"`
	// Standings holds the weights from all samples. The ensembles are scored with those from the other folds.
	Standings []Standing `json:"weights"`
	Voters    []Row      `json:"voters"`
	Ensembles []Row      `json:"ensembles"`
	Baseline  Row        `json:"majority_class"`
	// Prompts holds each voter, and then the ensemble, under each prompt that was asked for.
	Prompts   []Row       `json:"prompts,omitempty"`
	Agreement []Agreement `json:"agreement,omitempty"`
}

// Row scores one voter or ensemble twice: with Trojan and Backdoor as one, as the paper does, and apart.
type Row struct {
	Prompt string           `json:"prompt,omitempty"`
	Name   string           `json:"name"`
	Merged metrics.Estimate `json:"merged"`
	Apart  metrics.Estimate `json:"apart"`
}

// Agreement is Cohen's κ between two voters.
type Agreement struct {
	Voters [2]string `json:"voters"`
	Kappa  float64   `json:"kappa"`
}

const folds = 5

// Evaluate scores the jury on a gold set, and again under each of the prompts.
func (j *Jury) Evaluate(ctx context.Context, samples []*Sample, by Basis, prompts []string, p progress.Reporter) (*Report, error) {
	juries := make([]*Jury, len(prompts))
	for i, name := range prompts {
		var err error
		if juries[i], err = j.withPrompt(name); err != nil {
			return nil, err
		}
	}
	verdicts, err := j.Poll(ctx, samples, "asking", p)
	if err != nil {
		return nil, err
	}
	r := &Report{Samples: len(samples), Folds: min(folds, len(samples)), Basis: by, Standings: Standings(j.Names, verdicts, by)}
	r.Voters, r.Ensembles = j.rows(verdicts, by, Methods)
	r.Baseline = row("commonest label", verdicts, nil)
	for a := range j.Names {
		for b := a + 1; b < len(j.Names); b++ {
			var left, right []int
			for _, v := range verdicts {
				left, right = append(left, int(v.votes[a]-Unasked)), append(right, int(v.votes[b]-Unasked))
			}
			r.Agreement = append(r.Agreement, Agreement{[2]string{j.Names[a], j.Names[b]}, metrics.NewConfusion(labels+2, left, right).Scores().Kappa})
		}
	}
	for i, jury := range juries {
		if verdicts, err = jury.Poll(ctx, samples, "asking with "+prompts[i], p); err != nil {
			return nil, err
		}
		voters, ensemble := j.rows(verdicts, by, []Method{j.Method})
		for _, row := range append(voters, ensemble...) {
			row.Prompt = prompts[i]
			r.Prompts = append(r.Prompts, row)
		}
	}
	return r, nil
}

// row scores what pick says of each sample or, if it is nil, always saying the commonest label.
func row(name string, verdicts []*Verdict, pick func(i int) Label) Row {
	estimate := func(same func(Label) Label) metrics.Estimate {
		if pick != nil {
			return trial(verdicts, same, pick).Estimate()
		}
		counts := make([]int, labels)
		for _, v := range verdicts {
			counts[same(v.truth)]++
		}
		return trial(verdicts, same, func(int) Label { return Label(metrics.ArgMax(counts)) }).Estimate()
	}
	return Row{Name: name, Merged: estimate(lenient), Apart: estimate(func(l Label) Label { return l })}
}

// rows scores each voter and each method. No sample is scored with weights that it helped to set.
func (j *Jury) rows(verdicts []*Verdict, by Basis, methods []Method) (voters, ensembles []Row) {
	for voter, name := range j.Names {
		voters = append(voters, row(name, verdicts, func(i int) Label { return verdicts[i].votes[voter] }))
	}
	place := rand.New(rand.NewPCG(1, 1)).Perm(len(verdicts))
	var weights [folds][]float64
	for fold := range weights {
		var others []*Verdict
		for i, v := range verdicts {
			if place[i]%folds != fold {
				others = append(others, v)
			}
		}
		weights[fold] = WeightsOf(Standings(j.Names, others, by))
	}
	for _, m := range methods {
		ensembles = append(ensembles, row(string(m), verdicts, func(i int) Label {
			label, _ := m.Decide(verdicts[i].votes, weights[place[i]%folds])
			return label
		}))
	}
	return voters, ensembles
}
