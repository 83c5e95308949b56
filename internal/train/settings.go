package train

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/malkin-project/malkin/internal/network"
)

// Settings say how one network is trained. Each has a flag, under the name in its tag.
type Settings struct {
	Epochs      int     `flag:"epochs" range:"1 100000" help:"passes over the training part"`
	Batch       int     `flag:"batch" range:"1 65536" help:"samples in one step"`
	MicroBatch  int     `flag:"micro-batch" range:"0 65536" help:"samples held in memory at once; a step accumulates several (0: the whole batch)"`
	Optimiser   string  `flag:"optimiser" oneof:"adam adamw rmsprop" help:"the optimiser"`
	Rate        float64 `flag:"lr" range:"0 10" help:"the learning rate, or its peak"`
	WeightDecay float64 `flag:"weight-decay" range:"0 10" help:"decoupled weight decay"`
	Schedule    string  `flag:"schedule" oneof:"constant cosine one-cycle" help:"how the learning rate changes"`
	Clip        float64 `flag:"clip" range:"0 1e6" help:"the largest norm of a step's gradient (0: any)"`
	Settle      int     `flag:"settle-batches" range:"0 10000" help:"measure batch norm's statistics afresh on this many batches after each epoch (0: keep the running ones)"`
	Half        bool    `flag:"mixed-precision" help:"use bfloat16 on a GPU"`

	ClassWeights string  `flag:"class-weights" oneof:"none sqrt balanced" help:"how much more a rare class counts in the loss"`
	Smoothing    float64 `flag:"label-smoothing" range:"0 0.9" help:"the share of each target spread over all classes"`
	Aux          float64 `flag:"aux-weight" range:"0 100" help:"λ1, the weight of the auxiliary heads' loss"`
	Distil       float64 `flag:"distil-weight" range:"0 100" help:"λ2, the weight of the divergence from the teachers"`
	Temperature  float64 `flag:"distil-temperature" range:"0.1 100" help:"the temperature of that divergence"`

	Metric   string `flag:"metric" oneof:"loss accuracy macro-f1 weighted-f1" help:"the validation metric that picks the epoch to keep"`
	Patience int    `flag:"patience" range:"0 100000" help:"stop after this many epochs without a better one (0: never)"`

	Rotate     float64 `flag:"rotate" range:"0 180" help:"turn the plot by up to this many degrees"`
	Flip       bool    `flag:"flip" help:"mirror half of the plots"`
	Brightness float64 `flag:"brightness" range:"0 1" help:"scale the plot's brightness by up to this share"`
	Contrast   float64 `flag:"contrast" range:"0 1" help:"scale the plot's contrast by up to this share"`
	Stretch    float64 `flag:"stretch" range:"0 0.9" help:"stretch the plot vertically by up to this share"`
	Shift      float64 `flag:"shift" range:"0 1" help:"move the plot vertically by up to this share"`
	Edits      float64 `flag:"edits" range:"0 1" help:"the share of raw files that get bytes added before rendering"`

	Adversarial string  `flag:"adversarial" oneof:"none fgsm pgd" help:"train on attacked samples"`
	Epsilon     float64 `flag:"epsilon" range:"0 1" help:"that attack's reach, as a share of the pixel range"`

	FromTeachers bool    `flag:"start-from-teachers" help:"start the hybrid's backbones from its teachers, where the paper starts them from ImageNet again"`
	FusionEpochs int     `flag:"fusion-epochs" range:"0 100000" help:"epochs of the hybrid's second phase, with frozen backbones"`
	FusionRate   float64 `flag:"fusion-lr" range:"0 10" help:"the learning rate of that phase"`
}

// defaults returns an architecture's settings: its paper's, or for triview our own.
func defaults(arch string, samples int, gpu bool) Settings {
	s := Settings{
		Optimiser: "adamw", Schedule: "constant", Half: true, ClassWeights: "none",
		Aux: 0.3, Distil: 0.5, Temperature: 2, Adversarial: "none", Epsilon: 0.01,
	}
	switch arch {
	case network.Triview:
		s.Epochs, s.Batch, s.Rate, s.WeightDecay, s.Schedule = min(max(80_000/samples, 12), 30), 32, 2e-3, 0.05, "one-cycle"
		s.ClassWeights, s.Smoothing, s.Metric, s.Patience = "sqrt", 0.02, "loss", 15
		s.Stretch, s.Shift, s.Edits = 0.15, 0.025, 0.4
		s.Settle = min(max(samples/128, 4), 16) // a quarter of an epoch's batches
	case network.Raw, network.Wavelet, network.ViT:
		s.Epochs, s.Batch, s.Optimiser, s.Rate = 40, 32, "adam", 1e-4
		s.ClassWeights, s.Metric = "balanced", "weighted-f1"
		s.Rotate, s.Flip, s.Brightness = 15, true, 0.2
	default:
		s.Epochs, s.Batch, s.Rate, s.WeightDecay, s.Clip = 20, 128, 5e-5, 1e-3, 1
		s.Metric, s.Patience = "accuracy", 5
		s.Rotate, s.Flip, s.Brightness, s.Contrast = 10, true, 0.2, 0.2
		if s.MicroBatch = 4; gpu {
			s.MicroBatch = 32
		}
		if arch == network.Hybrid {
			s.FromTeachers = true
			s.FusionEpochs, s.FusionRate = 10, 1e-6
		}
	}
	return s
}

// Setting describes one field of Settings.
type Setting struct {
	Name, Help string
	Kind       reflect.Kind
}

// Describe lists the settings.
func Describe() (all []Setting) {
	for field := range reflect.TypeFor[Settings]().Fields() {
		help := field.Tag.Get("help")
		if choices := field.Tag.Get("oneof"); choices != "" {
			help += ": " + strings.ReplaceAll(choices, " ", ", ")
		}
		all = append(all, Setting{field.Tag.Get("flag"), help, field.Type.Kind()})
	}
	return all
}

// values returns the settings by name.
func (s Settings) values() map[string]string {
	values := map[string]string{}
	for field, v := range reflect.ValueOf(s).Fields() {
		values[field.Tag.Get("flag")] = fmt.Sprint(v.Interface())
	}
	return values
}

// override sets the named settings.
func (s *Settings) override(values map[string]string) error {
	known := s.values()
	for name := range values {
		if _, ok := known[name]; !ok {
			return fmt.Errorf("there is no training setting called %q", name)
		}
	}
	for field, v := range reflect.ValueOf(s).Elem().Fields() {
		if text, ok := values[field.Tag.Get("flag")]; ok {
			if err := set(v, field.Tag, text); err != nil {
				return fmt.Errorf("--%s is %q, but %w", field.Tag.Get("flag"), text, err)
			}
		}
	}
	if _, given := values["weight-decay"]; s.Optimiser != "adamw" && given && s.WeightDecay > 0 {
		return errors.New("--weight-decay needs --optimiser adamw")
	} else if s.Optimiser != "adamw" {
		s.WeightDecay = 0
	}
	return nil
}

func set(v reflect.Value, tag reflect.StructTag, text string) error {
	switch v.Kind() {
	case reflect.String:
		if choices := strings.Fields(tag.Get("oneof")); !slices.Contains(choices, strings.ToLower(text)) {
			return fmt.Errorf("must be one of %s", strings.Join(choices, ", "))
		}
		v.SetString(strings.ToLower(text))
	case reflect.Bool:
		b, err := strconv.ParseBool(text)
		if err != nil {
			return errors.New("must be true or false")
		}
		v.SetBool(b)
	default:
		var low, high float64
		_, _ = fmt.Sscan(tag.Get("range"), &low, &high) // our own tag
		n, err := strconv.ParseFloat(text, 64)
		switch {
		case err != nil || math.IsNaN(n) || n < low || n > high:
			return fmt.Errorf("must be a number from %g to %g", low, high)
		case v.CanFloat():
			v.SetFloat(n)
		case n != math.Trunc(n):
			return errors.New("must be a whole number")
		default:
			v.SetInt(int64(n))
		}
	}
	return nil
}

// rateAt is the learning rate when a share of the steps is done.
func (s Settings) rateAt(done float64) float64 {
	const warmUp = 0.2
	falling := func(share float64) float64 { return (1 + math.Cos(math.Pi*share)) / 2 }
	switch {
	case s.Schedule == "cosine":
		return s.Rate * falling(done)
	case s.Schedule == "one-cycle" && done < warmUp:
		return s.Rate * (1 - 0.96*falling(done/warmUp))
	case s.Schedule == "one-cycle":
		return s.Rate * falling((done-warmUp)/(1-warmUp))
	}
	return s.Rate
}

// classWeights returns each class's weight in the loss, given the training labels.
func (s Settings) classWeights(classes int, labels []int) []float64 {
	weights := make([]float64, classes)
	for _, class := range labels {
		weights[class]++
	}
	for class, n := range weights {
		weights[class] = math.Pow(max(n, 1), -map[string]float64{"sqrt": 0.5, "balanced": 1}[s.ClassWeights])
	}
	return weights
}
