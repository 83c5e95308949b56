package network

import (
	"math"
	"slices"
	"testing"

	"github.com/gomlx/gomlx/core/graph"

	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/view"
)

func TestParameterCountsAreThePapers(t *testing.T) {
	for arch, millions := range map[string]float64{Raw: 11.19, Wavelet: 11.19, ViT: 5.55} {
		w := kit.Must(Spec{Arch: arch, Classes: 25, Wavelet: "haar", Levels: 1}.Initial(1))
		if got := float64(w.Parameters()) / 1e6; math.Abs(got-millions) > 0.01 {
			t.Errorf("%s has %.3f M", arch, got)
		}
	}
}

func TestTheCheckOfAnotherBackend(t *testing.T) {
	for _, arch := range []string{Triview, ConvNeXt} {
		spec := Spec{Arch: arch, Classes: 5, Narrow: true, AllViews: arch == Triview, Wavelet: "haar", Levels: 1}
		for name, e := range engines {
			if err := Trust(e, spec, referenceWeights(spec)); err != nil {
				t.Error(name, err)
			}
		}
	}
	right := Step{Loss: 4.63, Gradients: Weights{"w": {Data: []float32{1, 2}}}}
	for _, wrong := range []Step{{37.6, right.Gradients}, {math.NaN(), right.Gradients}, {4.63, Weights{"w": {Data: []float32{1, 2.2}}}}} {
		if right.Agrees(wrong) == nil {
			t.Errorf("%v passed", wrong)
		}
	}
}

func TestABatchGivesWhatEachSampleGivesAlone(t *testing.T) {
	spec := Spec{Arch: Triview, Classes: 5, AllViews: true, Wavelet: "haar", Levels: 1}
	r, samples := kit.Must(NewRunner(cpu, spec, referenceWeights(spec))), referenceSamples()
	alone := kit.Must(r.Predict(samples))
	for _, copies := range []int{13, r.CoreBatch() / len(samples)} {
		for i, p := range kit.Must(r.Predict(slices.Repeat(samples, copies))) {
			kit.Close(t, "logits", p.Logits, alone[i%2].Logits, 1e-5)
		}
	}
}

func TestBandsFoldedIntoTheFirstConvolutionChangeNothing(t *testing.T) {
	spec := Spec{Arch: Triview, Classes: 5, Wavelet: "haar", Levels: 1}
	w, batch := referenceWeights(spec), spec.NewBatch(2)
	batch.Fill(referenceSamples())
	firstStage := func(constant bool) []float32 {
		return FromEngine(kit.Must(graph.CallOnce(cpu.Backend, func(plot *graph.Node) *graph.Node {
			param := func(g *graph.Graph, p Param) *graph.Node { return graph.ConstTensor(g, w[p.Name].ToEngine()) }
			return spec.Forward(&Binding{Param: param, Constant: constant}, Input{Plot: plot}).Stages[0].Node
		}, batch[0]))).Data
	}
	kit.Close(t, "the first stage", firstStage(true), firstStage(false), 1e-5)
}

func TestEveryPixelIsScaledExactly(t *testing.T) {
	pixels := kit.Bytes("pixels", 4099)
	for i, got := range NewSample(&view.Views{Plot: pixels}).Plot {
		if got != float32(pixels[i])/255 {
			t.Fatalf("pixel %d, of value %d, became %v", i, pixels[i], got)
		}
	}
}

func TestMixedPrecisionStaysNearFullPrecision(t *testing.T) {
	for _, arch := range []string{Wavelet, Hybrid} {
		spec := Spec{Arch: arch, Classes: 5, Narrow: true, Wavelet: "haar", Levels: 1}
		w, batch := referenceWeights(spec), spec.NewBatch(1)
		batch.Fill(referenceSamples()[:1])
		logits := func(half bool) []float32 {
			return FromEngine(kit.Must(graph.CallOnce(cpu.Backend, func(plot *graph.Node) *graph.Node {
				param := func(g *graph.Graph, p Param) *graph.Node { return graph.ConstTensor(g, w[p.Name].ToEngine()) }
				return spec.Forward(&Binding{Param: param, Half: half}, Input{Plot: plot}).Logits
			}, batch[0]))).Data
		}
		kit.Close(t, arch, logits(true), logits(false), 0.1)
	}
}
