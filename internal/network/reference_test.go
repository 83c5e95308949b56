package network

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	"gonum.org/v1/gonum/stat"

	"github.com/malkin-project/malkin/internal/engine"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/view"
)

var cpu = kit.Must(engine.Open(engine.CPU))

type timmCase struct {
	Arch          string
	Narrow        bool
	Logits, CAM   []float32
	PixelGradient []float32 `json:"pixel_gradient"`
	Loss          float64
	Gradients     map[string][2]float64 // the norm, and the product with noise
}

func referenceWeights(spec Spec) Weights {
	w := Weights{}
	for _, p := range kit.Must(spec.Params()) {
		t := NewTensor(p.Dims...)
		for i, u := range kit.Floats(p.Name, len(t.Data)) {
			switch {
			case len(p.Dims) > 1:
				t.Data[i] = u * float32(math.Sqrt(3/float64(len(t.Row(0)))))
			case strings.HasSuffix(p.Name, "weight") || strings.HasSuffix(p.Name, "running_var"):
				t.Data[i] = 1 + 0.2*u
			default:
				t.Data[i] = 0.2 * u
			}
		}
		w[p.Name] = t
	}
	return w
}

func referenceSamples() (samples []*Sample) {
	for i := range 2 {
		v := &view.Views{Plot: kit.Bytes(fmt.Sprint("plot", i), view.PlotSize), Head: kit.Bytes(fmt.Sprint("head", i), view.HeadSize), Pairs: kit.Bytes(fmt.Sprint("pairs", i), view.PairsSize)}
		for j, p := range v.Plot {
			v.Plot[j] = byte(int(p) * (j / view.PlotSide) / 223)
		}
		samples = append(samples, NewSample(v))
	}
	return samples
}

func softmax(logits []float32) []float32 {
	p, sum := make([]float32, len(logits)), float32(0)
	for i, z := range logits {
		p[i] = float32(math.Exp(float64(z)))
		sum += p[i]
	}
	for i := range p {
		p[i] /= sum
	}
	return p
}

func doubles(v []float32) (d []float64) {
	for _, x := range v {
		d = append(d, float64(x))
	}
	return d
}

// engines holds the CPU, and a GPU or else the CPU running the statements that are meant for one.
var engines = func() map[string]engine.Engine {
	if gpu, err := engine.Open(engine.GPU); err == nil {
		return map[string]engine.Engine{"cpu": cpu, "gpu": gpu}
	}
	return map[string]engine.Engine{"cpu": cpu, "as-gpu": {Backend: cpu.Backend, GPU: true}}
}()

// Without this, `make test-gpu` would find no case to run on a machine without a GPU, and pass.
func TestGPUOpens(t *testing.T) {
	if !engine.GPUBuild {
		t.Skip("needs the gpu build tag")
	}
	if _, err := engine.Open(engine.GPU); err != nil {
		t.Fatal(err)
	}
}

// The networks at their full size take a minute, so only `make test-full` runs them.
func TestAgainstTimm(t *testing.T) {
	for _, c := range kit.JSON[[]timmCase]("testdata/timm.json") {
		for name, e := range engines {
			t.Run(fmt.Sprint(name, "/", c.Arch, "/narrow=", c.Narrow), func(t *testing.T) {
				if !c.Narrow && c.Arch != Triview && (os.Getenv("MALKIN_TEST_FULL") == "" || name == "as-gpu") {
					t.Skip("needs MALKIN_TEST_FULL, and the real device")
				}
				spec := Spec{Arch: c.Arch, Classes: 5, Narrow: c.Narrow, AllViews: c.Arch == Triview, Wavelet: "haar", Levels: 1}
				w, samples := referenceWeights(spec), referenceSamples()
				t.Run("inference", func(t *testing.T) { c.checkInference(t, e, spec, w, samples) })
				t.Run("step", func(t *testing.T) { c.checkStep(t, e, spec, w, samples) })
			})
		}
	}
}

func (c timmCase) checkInference(t *testing.T, e engine.Engine, spec Spec, w Weights, samples []*Sample) {
	r := kit.Must(NewRunner(e, spec, w))
	defer r.Close()
	p := kit.Must(r.Predict(samples))
	kit.Close(t, "logits", append(p[0].Logits, p[1].Logits...), c.Logits, 1e-4)

	crossEntropy := softmax(p[0].Logits)
	crossEntropy[1]--
	s := kit.Must(r.Sensitivities([]*Sample{samples[0], samples[0]}, [][]float32{crossEntropy, {0, 1, 0, 0, 0}}))
	agreed := 0
	for i, want := range c.PixelGradient {
		if got := s[0].Plot[197*i]; got*want > 0 || got == want {
			agreed++
		}
	}
	if agreed < len(c.PixelGradient)-1 {
		t.Errorf("only %d of %d signs of the gradient at the pixels agree with PyTorch's", agreed, len(c.PixelGradient))
	}
	if c.CAM != nil && slices.Max(c.CAM) == 0 { // no evidence for the class anywhere, which has no correlation
		kit.Close(t, "Grad-CAM", s[1].Maps[3].Heat, c.CAM, 0)
	} else if c.CAM != nil {
		if r := stat.Correlation(doubles(s[1].Maps[3].Heat), doubles(c.CAM), nil); !(r > 0.999) {
			t.Errorf("Grad-CAM correlates with pytorch-grad-cam at %v", r)
		}
	}
}

func (c timmCase) checkStep(t *testing.T, e engine.Engine, spec Spec, w Weights, samples []*Sample) {
	targets, teacher := NewTensor(2, 5), Tensor{Dims: []int{2, 5}, Data: kit.Floats("teacher", 10)}
	targets.Row(0)[1], targets.Row(1)[3] = 2.0/6, 4.0/6 // class i weighs i+1
	for i := range 2 {
		for class, p := range softmax(teacher.Row(i)) {
			teacher.Row(i)[class] = p / 2
		}
	}
	step := kit.Must(Objective{Aux: 0.3, Distil: 0.5, Temperature: 2}.Step(e, spec, w, samples, targets, teacher))
	kit.Close(t, "loss", []float64{step.Loss}, []float64{c.Loss}, 1e-5*c.Loss)
	if len(step.Gradients) != len(c.Gradients) {
		t.Fatalf("%d tensors are trained, and in PyTorch %d", len(step.Gradients), len(c.Gradients))
	}
	// A product with noise of variance 1/3 turns an error of length e into about e/√3.
	var gap, size float64
	for name, want := range c.Gradients {
		var squares, product float64
		for i, u := range kit.Floats("probe "+name, len(step.Gradients[name].Data)) {
			g := float64(step.Gradients[name].Data[i])
			squares, product = squares+g*g, product+g*float64(u)
		}
		kit.Close(t, "the norm of the gradient of "+name, []float64{math.Sqrt(squares)}, want[:1], 1e-3*want[0]+1e-7)
		gap, size = gap+3*(product-want[1])*(product-want[1]), size+want[0]*want[0]
	}
	if relative := math.Sqrt(gap / size); relative > 1e-3 {
		t.Errorf("the gradients are off by %.2g", relative)
	} else {
		t.Logf("the gradients are within %.2g", relative)
	}
}

func TestBandsAgainstPyWavelets(t *testing.T) {
	plot := Tensor{Dims: []int{1, 224, 224, 1}, Data: kit.Floats("bands", view.PlotSize)}
	for name, want := range kit.JSON[map[string][]float32]("testdata/pywavelets.json") {
		var spec Spec
		kit.Must(fmt.Sscan(name, &spec.Wavelet, &spec.Levels))
		bands := FromEngine(kit.Must(CallOnce(cpu.Backend, func(x *Node) *Node {
			return TransposeAllAxes(spec.bands(DivScalar(OnePlus(x), 2)), 0, 3, 1, 2)
		}, plot.ToEngine())))
		var got []float32
		for i := 0; i < len(bands.Data); i += 211 {
			got = append(got, bands.Data[i])
		}
		kit.Close(t, name, got, want, 1e-5)
	}
}

// The bands are linear in the plot, so the gradient of their product with anything predicts that product exactly.
func TestBandsHaveTheRightGradient(t *testing.T) {
	plot := Tensor{Dims: []int{1, 224, 224, 1}, Data: kit.Floats("bands", view.PlotSize)}
	for wavelet := range lowPass {
		outputs := MustNewExec(cpu.Backend, func(x *Node) (product, predicted *Node) {
			bands := Spec{Wavelet: wavelet, Levels: maxLevels}.bands(DivScalar(OnePlus(x), 2))
			product = ReduceAllMean(Mul(bands, StopGradient(bands)))
			return product, ReduceAllSum(Mul(x, Gradient(product, x)[0]))
		}).MustCall(plot.ToEngine())
		kit.Close(t, wavelet, FromEngine(outputs[1]).Data, FromEngine(outputs[0]).Data, 1e-3)
	}
}

// The narrow networks have too few channels to reach the CPU's matrix products.
func TestConvolutionsAgreeWithThePlainOne(t *testing.T) {
	for _, c := range []struct{ batch, side, size, stride, in int }{
		{1, 3, 3, 1, 64}, {2, 7, 3, 1, 64}, {1, 12, 3, 1, 64}, {2, 7, 3, 2, 64}, {1, 8, 1, 2, 64},
		{2, 7, 3, 2, 16}, {2, 8, 3, 2, 5},
	} {
		x, kernel := NewTensor(c.batch, c.side, c.side, c.in), NewTensor(24, c.in, c.size, c.size)
		x.Data, kernel.Data = kit.Floats("image", len(x.Data)), kit.Floats("kernel", len(kernel.Data))
		work := func(gpu bool) []*tensors.Tensor {
			return MustNewExec(cpu.Backend, func(x, kernel *Node) []*Node {
				conv := Scope{Binding: &Binding{GPU: gpu, Gradients: true}, g: x.Graph()}.convolution(x, c.size, c.stride)
				y := conv.apply(conv.arrange(DivScalar(kernel, 24)))
				return append(Gradient(ReduceAllSum(Square(y)), x, kernel), y)
			}).MustCall(x.ToEngine(), kernel.ToEngine())
		}
		plain := work(true)
		for i, got := range work(false) {
			kit.Close(t, fmt.Sprint(c, " output ", i), FromEngine(got).Data, FromEngine(plain[i]).Data, 2e-5)
		}
	}
}

func TestPositionsAgainstTimm(t *testing.T) {
	got := resamplePositions(Tensor{Dims: []int{1, 197, 3}, Data: kit.Floats("positions", 197*3)}, 50)
	kit.Close(t, "positions", got.Data, kit.JSON[[]float32]("testdata/positions.json"), 1e-5)
}
