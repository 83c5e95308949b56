package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/malkin-project/malkin/internal/attack"
	"github.com/malkin-project/malkin/internal/engine"
	"github.com/malkin-project/malkin/internal/metrics"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/network"
	"github.com/malkin-project/malkin/internal/view"
)

// A fit is the training of one network, for one phase.
type fit struct {
	*run
	name     string
	spec     network.Spec
	settings Settings
	start    network.Weights
	frozen   func(name string) bool
	// teacher holds soft targets by sample.
	teacher map[int][]float64
	// keepStart makes the starting weights a candidate for the best.
	keepStart bool

	learner
	panel        *model.Panel // runs the weights as they stand
	classWeights []float64
	batch, micro int
}

// train returns the best weights, and the history that led to them.
func (f *fit) train(ctx context.Context) (network.Weights, []model.Epoch, error) {
	c, err := f.loadCheckpoint()
	if err != nil || c.Finished {
		return c.best, c.History, err
	}
	if err := network.Trust(f.run.engine, f.spec, f.start); err != nil {
		return nil, nil, err
	}
	f.batch = min(f.settings.Batch, len(f.training))
	calls := (f.batch + cmp.Or(f.settings.MicroBatch, f.batch) - 1) / cmp.Or(f.settings.MicroBatch, f.batch)
	f.micro = (f.batch + calls - 1) / calls
	f.batch = calls * f.micro
	f.classWeights = f.settings.classWeights(f.spec.Classes, f.truth(f.training))
	f.learner = learner{engine: f.run.engine, settings: f.settings, forward: wholeNetwork(f.spec), frozen: f.frozen, accumulates: calls > 1}
	f.collectGarbage()
	panicked := engine.Guard(func() {
		f.restore(c.state)
		defer f.close()
		err = f.epochs(ctx, c)
	})
	return c.best, c.History, errors.Join(err, panicked)
}

func (f *fit) epochs(ctx context.Context, c *checkpoint) error {
	runner, err := network.Bind(f.run.engine, f.spec, f.store, f.param)
	if err != nil {
		return err
	}
	defer runner.Close()
	f.panel = &model.Panel{Ensemble: &model.Ensemble{Members: []*model.Member{{Spec: f.spec, Weight: 1}}}, Runners: []*network.Runner{runner}}
	if f.keepStart && len(c.History) == 0 && len(f.validation) > 0 {
		if c.Merit, _, err = f.validate(ctx); err != nil {
			return err
		}
		c.best = f.start
	}
	for !c.Finished {
		epoch, err := f.epoch(ctx, len(c.History))
		if err != nil {
			return err
		}
		merit := [2]float64{float64(len(c.History))} // with nothing to validate on, the latest is the best
		if len(f.validation) > 0 {
			var scores metrics.Scores
			if merit, scores, err = f.validate(ctx); err != nil {
				return err
			}
			epoch.ValidationLoss, epoch.ValidationAccuracy = -merit[1], scores.Accuracy
		}
		if epoch.Kept = c.best == nil || slices.Compare(merit[:], c.Merit[:]) > 0; epoch.Kept {
			for i := range c.History {
				c.History[i].Kept = false
			}
			c.Merit, c.best = merit, f.copyWeights()
		}
		c.History = append(c.History, epoch)
		waited := len(c.History) - 1 - slices.IndexFunc(c.History, func(e model.Epoch) bool { return e.Kept })
		c.Finished = len(c.History) >= f.settings.Epochs || f.settings.Patience > 0 && waited >= f.settings.Patience
		if err := f.saveCheckpoint(c); err != nil {
			return err
		}
		f.Progress.Notef("%s: epoch %d of %d: loss %.4f, accuracy %.4f; validation loss %.4f, accuracy %.4f",
			f.name, len(c.History), f.settings.Epochs, epoch.Loss, epoch.Accuracy, epoch.ValidationLoss, epoch.ValidationAccuracy)
	}
	if len(c.History) < f.settings.Epochs {
		f.Progress.Notef("%s: stopped early, after %d epochs without a better one", f.name, f.settings.Patience)
	}
	return nil
}

// largeNetwork is the number of parameters from which a step takes far longer than a collection.
const largeNetwork = 10_000_000

// collectGarbage frees what a large network's last step or phase left. Left alone, that piles up to the size of the live heap, which is gigabytes.
func (f *fit) collectGarbage() {
	if f.start.Parameters() >= largeNetwork {
		runtime.GC()
	}
}

// validate returns the chosen metric and, to break ties, the negated loss.
func (f *fit) validate(ctx context.Context) (merit [2]float64, scores metrics.Scores, err error) {
	truth, predicted := f.truth(f.validation), make([]int, len(f.validation))
	var loss, weight float64
	err = f.set.Chunks(ctx, f.validation, func(start int, views []*view.Views) error {
		samples, release := network.Borrow(views)
		defer release()
		evidence, err := f.panel.Predict(samples)
		for i, e := range evidence {
			p, class := e.Probabilities[0], truth[start+i]
			predicted[start+i] = metrics.ArgMax(p)
			loss, weight = loss-f.classWeights[class]*math.Log(max(p[class], 1e-12)), weight+f.classWeights[class]
		}
		return err
	})
	scores, loss = metrics.NewConfusion(f.spec.Classes, truth, predicted).Scores(), metrics.Ratio(loss, weight)
	chosen := map[string]float64{"loss": -loss, "accuracy": scores.Accuracy, "macro-f1": scores.MacroF1, "weighted-f1": scores.WeightedF1}
	return [2]float64{chosen[f.settings.Metric], -loss}, scores, err
}

// A portion is a lesson while it is being prepared.
type portion struct {
	lesson
	samples []*network.Sample
	truth   []int
}

// epoch takes one pass. Its randomness depends on the seed and the epoch alone, so a resumed run goes the same way.
func (f *fit) epoch(ctx context.Context, epoch int) (e model.Epoch, err error) {
	stream := func(purpose uint64) *rand.Rand {
		return rand.New(rand.NewPCG(uint64(f.Seed), uint64(epoch)<<8|purpose))
	}
	if err := f.store.SetRNGStateFromSeed(stream(0).Int64()); err != nil {
		return e, err
	}
	steps := (len(f.training) + f.batch - 1) / f.batch
	ready, spare := make(chan *portion, 1), make(chan *portion, 3)
	for range cap(spare) {
		spare <- &portion{lesson: lesson{inputs: f.spec.NewBatch(f.micro)}}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var loader errgroup.Group
	loader.Go(func() error {
		defer close(ready)
		return f.prepare(ctx, steps, stream(1), spare, ready)
	})
	attacker, seen := stream(2), 0
	for p := range ready {
		if err := f.perturb(p, attacker); err != nil {
			return e, err
		}
		done, total := epoch*steps*f.batch+seen, f.settings.Epochs*steps*f.batch
		loss, logits := f.learn(p.lesson, f.settings.rateAt(float64(done)/float64(total)))
		if math.IsNaN(loss) || math.IsInf(loss, 0) {
			return e, fmt.Errorf("%s: the loss is no longer finite in epoch %d; lower --lr", f.name, epoch+1)
		}
		e.Loss += loss / float64(steps)
		for i, class := range p.truth {
			if metrics.ArgMax(logits.Row(i)) == class {
				e.Accuracy += 1 / float64(steps*f.batch)
			}
		}
		if p.last {
			f.collectGarbage()
		}
		seen += f.micro
		f.Progress.Step("training "+f.name, done+f.micro, total)
		spare <- p
	}
	if err := loader.Wait(); err != nil {
		return e, err
	}
	return e, f.settle(<-spare, min(f.settings.Settle, steps), stream(3))
}

// settle measures the running statistics for the weights as they now are.
// On a small set an epoch has so few steps that the running ones lag far behind.
func (f *fit) settle(p *portion, batches int, rng *rand.Rand) error {
	order, samples := rng.Perm(len(f.training)), make([]int, f.micro)
	for n := range batches {
		for i := range samples {
			samples[i] = f.training[order[(n*f.micro+i)%len(order)]]
		}
		if err := f.fill(p, samples, 1, rng); err != nil {
			return err
		}
		f.observe(p.inputs, 1/float64(n+1))
	}
	return nil
}

// prepare makes the epoch's lessons while the engine works on earlier ones. The last batch is filled up from the first.
func (f *fit) prepare(ctx context.Context, steps int, rng *rand.Rand, spare <-chan *portion, ready chan<- *portion) error {
	order := rng.Perm(len(f.training))
	for step := range steps {
		batch, weight := make([]int, f.batch), 0.0
		for i := range batch {
			batch[i] = f.training[order[(step*f.batch+i)%len(order)]]
			weight += f.classWeights[f.labels[batch[i]]]
		}
		for start := 0; start < f.batch; start += f.micro {
			var p *portion
			select {
			case p = <-spare:
			case <-ctx.Done():
				return ctx.Err()
			}
			if err := f.fill(p, batch[start:start+f.micro], weight, rng); err != nil {
				return err
			}
			p.last = start+f.micro == f.batch
			select {
			case ready <- p:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}

// fill prepares a portion. It makes the random choices in order, and then draws on all cores.
func (f *fit) fill(p *portion, samples []int, batchWeight float64, rng *rand.Rand) error {
	for len(p.samples) < len(samples) {
		p.samples = append(p.samples, &network.Sample{Plot: make([]float32, view.PlotSize)})
	}
	var drawers errgroup.Group
	drawers.SetLimit(runtime.GOMAXPROCS(0))
	for i, sample := range samples {
		draw, err := f.views(sample, rng)
		if err != nil {
			return errors.Join(err, drawers.Wait())
		}
		distortion := f.settings.randomDistortion(rng)
		drawers.Go(func() error {
			v, err := draw()
			if err != nil {
				return err
			}
			input := p.samples[i]
			plot := input.Plot
			input.Set(&view.Views{Head: v.Head, Pairs: v.Pairs})
			input.Plot = plot
			distortion.apply(plot, v.Plot)
			return nil
		})
	}
	f.setTargets(p, samples, batchWeight)
	if err := drawers.Wait(); err != nil {
		return err
	}
	p.inputs.Fill(p.samples)
	return nil
}

func (f *fit) setTargets(p *portion, samples []int, batchWeight float64) {
	p.truth = f.truth(samples)
	p.targets = network.NewTensor(f.micro, f.spec.Classes)
	p.teacher = network.NewTensor(f.micro, f.spec.Classes)
	for i, sample := range samples {
		share := f.classWeights[p.truth[i]] / batchWeight
		for class := range f.spec.Classes {
			p.targets.Row(i)[class] = float32(f.settings.Smoothing / float64(f.spec.Classes*f.batch))
		}
		p.targets.Row(i)[p.truth[i]] += float32(share * (1 - f.settings.Smoothing))
		for class, soft := range f.teacher[sample] {
			p.teacher.Row(i)[class] = float32(soft / float64(f.batch))
		}
	}
}

// views returns the drawing of a sample, now and then with bytes added to its file.
func (f *fit) views(sample int, rng *rand.Rand) (drawing, error) {
	if path := f.set.Samples[sample].File; path != "" && rng.Float64() < f.settings.Edits {
		if info, err := os.Stat(path); err == nil && info.Size() <= maxEdited {
			other := f.set.Samples[f.training[rng.IntN(len(f.training))]].File
			return drawEdited(path, info.Size(), randomEdit(other, rng), f.set.Width, rng)
		}
	}
	return func() (*view.Views, error) { return f.set.Images(sample) }, nil
}

func (f *fit) perturb(p *portion, rng *rand.Rand) error {
	steps := map[string]int{"fgsm": 1, "pgd": 5}[f.settings.Adversarial]
	if steps == 0 {
		return nil
	}
	err := attack.Gradient{Epsilon: f.settings.Epsilon, Steps: steps, RandomStart: true}.Perturb(f.panel, p.samples, p.truth, rng)
	p.inputs.Fill(p.samples)
	return err
}
