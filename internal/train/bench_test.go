package train

import (
	"testing"

	"github.com/malkin-project/malkin/internal/engine"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/network"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/view"
)

// These run on the GPU in a build that has one. reference/bench_gpu.py sets them beside PyTorch.

// benchEngine never falls back to the CPU, whose times would then pass for a GPU's.
func benchEngine() engine.Engine {
	if engine.GPUBuild {
		return kit.Must(engine.Open(engine.GPU))
	}
	return kit.Must(engine.Open(engine.CPU))
}

func noiseSample() *network.Sample {
	return network.NewSample(&view.Views{Plot: kit.Bytes("plot", view.PlotSize), Head: kit.Bytes("head", view.HeadSize), Pairs: kit.Bytes("pairs", view.PairsSize)})
}

func BenchmarkStep(b *testing.B) {
	e := benchEngine()
	for arch, batch := range map[string]int{network.Triview: 32, network.Raw: 16, network.Wavelet: 32, network.ViT: 32, network.ConvNeXt: 4, network.Swin: 4} {
		b.Run(arch, func(b *testing.B) {
			if e.GPU {
				batch = 64
			}
			spec := Options{}.spec(arch, 25, true)
			l := learner{engine: e, settings: defaults(arch, 1000, e.GPU), forward: wholeNetwork(spec)}
			l.settings.Distil = 0
			l.restore(stateOf(kit.Must(spec.Initial(1))))
			defer l.close()
			x := lesson{inputs: spec.NewBatch(batch), targets: network.NewTensor(batch, 25), teacher: network.NewTensor(batch, 25), last: true}
			var samples []*network.Sample
			for i := range batch {
				samples = append(samples, noiseSample())
				samples[i].Plot[i], x.targets.Row(i)[i%25] = 1, 1/float32(batch)
			}
			x.inputs.Fill(samples)
			for range 2 {
				l.learn(x, 1e-4)
			}
			for b.Loop() {
				l.learn(x, 1e-4)
			}
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N*batch), "ms/image")
		})
	}
}

func BenchmarkOneImage(b *testing.B) {
	for _, recipe := range []string{network.Triview, network.Raw, network.Wavelet, network.ViT, "threatvision", network.ConvNeXt, network.Swin} {
		b.Run(recipe, func(b *testing.B) {
			var ensemble model.Ensemble
			for _, arch := range kit.Must(Options{Recipe: recipe}.architectures()) {
				spec := Options{}.spec(arch, 25, true)
				ensemble.Members = append(ensemble.Members, &model.Member{Spec: spec, Weights: kit.Must(spec.Initial(1))})
			}
			panel, samples := kit.Must(ensemble.Open(benchEngine())), []*network.Sample{noiseSample()}
			defer panel.Close()
			kit.Must(panel.Predict(samples))
			for b.Loop() {
				kit.Must(panel.Predict(samples))
			}
		})
	}
}
