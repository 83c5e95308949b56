package train

import (
	"context"
	"slices"

	"github.com/malkin-project/malkin/internal/evaluate"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/view"
)

func (r *run) examine(ctx context.Context, e *model.Ensemble, samples []int, task string) ([]model.Evidence, error) {
	panel, err := e.Open(r.engine)
	if err != nil {
		return nil, err
	}
	defer panel.Close()
	return evaluate.Each(ctx, r.set, samples, panel.Examine, func(done int) { r.Progress.Step(task, done, len(samples)) })
}

// embed is examine for the embeddings alone. The rest of the evidence is as large as there are classes.
func (r *run) embed(ctx context.Context, e *model.Ensemble, samples []int) ([][]float32, error) {
	panel, err := e.Open(r.engine)
	if err != nil {
		return nil, err
	}
	defer panel.Close()
	embed := func(views []*view.Views) (embeddings [][]float32, err error) {
		all, err := panel.Examine(views)
		for _, evidence := range all {
			embeddings = append(embeddings, evidence.Embedding)
		}
		return embeddings, err
	}
	return evaluate.Each(ctx, r.set, samples, embed, func(done int) { r.Progress.Step("choosing prototypes", done, len(samples)) })
}

// heldOut returns the samples to calibrate on.
func (r *run) heldOut() []int {
	if len(r.validation) == 0 {
		return r.training
	}
	return r.validation
}

// maxCandidates is how many training samples of a class are looked at for its prototypes.
const maxCandidates = 3000

// calibrate settles an ensemble's vote and calibration. Embeddings, if given, are further candidates for prototypes, by class.
func (r *run) calibrate(ctx context.Context, e *model.Ensemble, weights []float64, embeddings [][][]float32) error {
	if len(r.validation) == 0 {
		r.note("no distinct samples were left to validate on, so the model is calibrated on its training samples and will name little but copies of them")
	}
	counts := make([]int, len(r.classes))
	candidates := slices.DeleteFunc(slices.Clone(r.training), func(sample int) bool {
		counts[r.labels[sample]]++
		return counts[r.labels[sample]] > maxCandidates // the set is in the order of its digests, which is random
	})
	own, err := r.embed(ctx, e, candidates)
	if err != nil {
		return err
	}
	evidence, err := r.examine(ctx, e, r.heldOut(), "calibrating")
	if err != nil {
		return err
	}
	held := model.Labelled{Evidence: evidence, Truth: r.truth(r.heldOut())}
	if weights == nil {
		e.SearchWeights(held.Evidence, held.Truth)
	} else {
		total := 0.0
		for _, w := range weights {
			total += w
		}
		for i, member := range e.Members {
			member.Weight = weights[i] / total
		}
	}
	embeddings = append(embeddings, make([][][]float32, len(r.classes)-len(embeddings))...)
	for i, sample := range candidates {
		embeddings[r.labels[sample]] = append(embeddings[r.labels[sample]], own[i])
	}
	e.Calibrate(r.classes, embeddings, held, r.Rejection)
	return nil
}
