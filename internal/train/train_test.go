package train

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/evaluate"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/network"
	"github.com/malkin-project/malkin/internal/provenance"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/view"
)

func TestMain(m *testing.M) { os.Exit(kit.Main(m)) }

func families(t *testing.T, n int, names ...string) *dataset.Set {
	return kit.Must(dataset.Load(t.Context(), []string{kit.Families(t.TempDir()+"/data", n, names...)}, dataset.Options{}))
}

func with(pairs string) map[string]string {
	settings := map[string]string{}
	for pair := range strings.FieldsSeq(pairs) {
		name, value, _ := strings.Cut(pair, "=")
		settings[name] = value
	}
	return settings
}

func file(m *model.Model) []byte {
	var b bytes.Buffer
	kit.Check(m.Write(&b))
	return b.Bytes()
}

func TestAResumedRunGivesTheSameModel(t *testing.T) {
	o := Options{Narrow: true, Settings: with("epochs=4 batch=8"), Checkpoints: t.TempDir()}
	whole := file(kit.Must(Run(t.Context(), families(t, 14, "A", "B"), o)).Model)

	ctx, interrupt := context.WithCancel(t.Context())
	o.Progress.OnStep = func(_ string, done, total int) {
		if done > total*6/10 {
			interrupt()
		}
	}
	if _, err := Run(ctx, families(t, 14, "A", "B"), Options{Narrow: true, Settings: o.Settings, Checkpoints: o.Checkpoints, Progress: o.Progress}); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	var log []string
	o.Resume, o.Progress.OnNote = true, func(text string) { log = append(log, text) }
	if !bytes.Equal(file(kit.Must(Run(t.Context(), families(t, 14, "A", "B"), o)).Model), whole) || !slices.Contains(log, "triview: resuming after epoch 2") {
		t.Errorf("the model differs, after %q", log)
	}
	o.Seed = 2
	if _, err := Run(t.Context(), families(t, 14, "A", "B"), o); err == nil || !strings.Contains(err.Error(), "other data, settings or seed") {
		t.Errorf("got %v", err)
	}
}

func TestAccumulationTakesTheSameStep(t *testing.T) {
	var weights []network.Weights
	for _, micro := range []string{"0", "2"} {
		o := Options{Recipe: "vit", Narrow: true, Settings: with("epochs=1 batch=6 clip=1 lr=1e-3 micro-batch=" + micro)}
		weights = append(weights, kit.Must(Run(t.Context(), families(t, 8, "A", "B"), o)).Model.Full.Members[0].Weights)
	}
	start := kit.Must(Options{Narrow: true}.spec("vit", 2, false).Initial(0))
	for _, name := range []string{"head.weight", "blocks.0.mlp.fc1.weight"} {
		if kit.Close(t, name, weights[0][name].Data, weights[1][name].Data, 5e-5); slices.Equal(weights[0][name].Data, start[name].Data) {
			t.Errorf("%s did not move", name)
		}
	}
}

func TestThePapersRecipes(t *testing.T) {
	set := families(t, 8, "A", "B")
	vote := kit.Must(Run(t.Context(), set, Options{Recipe: "threatvision", Narrow: true, Wavelet: "db2", Levels: 2, Weights: []float64{5, 4, 1}, Cascade: true, Settings: with("epochs=1")}))
	var rows []string
	for _, row := range vote.Report.Ablation {
		rows = append(rows, row.Name)
	}
	if got := strings.Join(rows, ","); got != "raw,wavelet,vit,raw + wavelet,raw + vit,wavelet + vit,without the cascade,the cascade's small network,the networks alone,the index alone,whole" {
		t.Error(got)
	}
	kit.Close(t, "weights", vote.Model.Full.Weights(), []float64{0.5, 0.4, 0.1}, 1e-12)

	hybrid := func(settings string) *model.Member {
		return kit.Must(Run(t.Context(), families(t, 8, "A", "B"), Options{Recipe: "convnext-swin", Narrow: true, Settings: with("epochs=1 metric=loss " + settings)})).Model.Full.Members[0]
	}
	first, both := hybrid("fusion-epochs=0"), hybrid("fusion-epochs=3 fusion-lr=1e-3")
	for name, before := range first.Weights {
		if frozen := strings.HasPrefix(name, "swin.") || strings.HasPrefix(name, "convnext."); frozen && !slices.Equal(before.Data, both.Weights[name].Data) {
			t.Fatalf("the second phase changed %s", name)
		}
	}
	if len(both.History) != 4 || both.History[3].ValidationLoss == both.History[0].ValidationLoss || both.Settings["distil-weight"] != "0.5" {
		t.Errorf("%+v", both.History)
	}
}

func TestPretrainedWeights(t *testing.T) {
	spec := Options{Narrow: true}.spec("vit", 1000, false)
	checkpoint := kit.Must(spec.Initial(9))
	checkpoint["patch_embed.proj.weight"] = network.Tensor{Dims: []int{24, 3, 16, 16}, Data: kit.Floats("patches", 24*3*256)}
	checkpoint["pos_embed"] = network.NewTensor(1, 197, 24)
	path := kit.Write(kit.Must(checkpoint.Marshal(nil)), t.TempDir(), "vit.safetensors")
	o := Options{Recipe: "vit", Narrow: true, Pretrained: []string{path}, Settings: with("epochs=1 lr=0")}
	member := kit.Must(Run(t.Context(), families(t, 5, "A", "B"), o)).Model.Full.Members[0]
	rgb, got := checkpoint["patch_embed.proj.weight"].Row(0), member.Weights["patch_embed.proj.weight"].Row(0)
	kit.Close(t, "channels", []float32{got[0], got[768]}, []float32{rgb[0], (rgb[0] + rgb[256] + rgb[512]) / 3}, 1e-7)

	o.Pretrained = []string{"vit=gone.safetensors"}
	if _, err := Run(t.Context(), families(t, 5, "A", "B"), o); err == nil || !strings.Contains(err.Error(), "--pretrained=false") || member.Pretrained != "vit.safetensors" {
		t.Errorf("got %v", err)
	}
}

var base = sync.OnceValue(func() *model.Model {
	set := kit.Must(dataset.Load(context.Background(), []string{kit.Families(kit.Must(os.UserCacheDir())+"/base", 50, "A", "B", "C")}, dataset.Options{}))
	return kit.Must(Run(context.Background(), set, Options{Settings: with("epochs=8")})).Model
})

func TestFineTuningAddsAFamilyAndKeepsTheRest(t *testing.T) {
	for mode, names := range map[string][]string{"every layer learns": {"A", "B", "C", "D"}, "only the classifiers learn": {"D"}} {
		tuned := kit.Must(Run(t.Context(), families(t, 50, names...), Options{From: base(), Settings: with("epochs=6")}))
		c := kit.Must(tuned.Model.Open("cpu"))
		r := kit.Must(evaluate.Run(t.Context(), c, families(t, 70, "A", "B", "C", "D"), evaluate.Options{}))
		if r.TrainedOn > 0 || r.Accuracy < 0.85 || len(tuned.Changes) != 4 || !strings.Contains(fmt.Sprint(tuned.Model.Card.Notes), mode) {
			t.Errorf("%s: %v, %+v, %q", mode, r.Confusion, tuned.Changes, tuned.Model.Card.Notes)
		}
		for digest, parts := range base().Parts {
			if tuned.Model.Parts[digest] != parts {
				t.Fatalf("%s: a sample changed sides", mode)
			}
		}
	}
}

func TestATeacherTeaches(t *testing.T) {
	// The labels say nothing: only the teacher knows the families.
	set := families(t, 50, "A", "B", "C")
	for i := range set.Samples {
		set.Samples[i].Class = i % 3
	}
	student := kit.Must(Run(t.Context(), set, Options{Teachers: []*model.Model{base()}, Settings: with("epochs=8 distil-weight=20 aux-weight=0 metric=accuracy patience=0")})).Model
	if r := kit.Must(evaluate.Run(t.Context(), kit.Must(student.Open("cpu")), families(t, 70, "A", "B", "C"), evaluate.Options{})); r.Accuracy < 0.7 {
		t.Errorf("%v", r.Confusion)
	}
}

func TestAttacksAndAdversarialTraining(t *testing.T) {
	attacks := evaluate.Options{Attacks: evaluate.Attacks{Names: []string{"fgsm", "pgd", "insert", "pad"}, Epsilons: []float64{0.05, 0.3}, Rates: []float64{0.1}, Steps: 3}}
	rows := kit.Must(evaluate.Run(t.Context(), kit.Must(base().Open("cpu")), families(t, 50, "A", "B", "C"), attacks)).Attacks
	var got []float64
	for _, i := range []int{0, 2, 4, 5, 6} {
		got = append(got, rows[i].Accuracy.Share)
	}
	kit.Close(t, "clean, FGSM and PGD at 0.3, inserted, padded", got, []float64{1, 0, 0, 1, 1}, 0.1)

	hardened := kit.Must(Run(t.Context(), families(t, 50, "A", "B", "C"), Options{Settings: with("epochs=8 adversarial=fgsm epsilon=0.05")})).Model
	if after := kit.Must(evaluate.Run(t.Context(), kit.Must(hardened.Open("cpu")), families(t, 50, "A", "B", "C"), attacks)).Attacks; after[3].Accuracy.Count <= rows[3].Accuracy.Count {
		t.Errorf("PGD at 0.05 leaves %v, and before training against it %v", after[3].Accuracy, rows[3].Accuracy)
	}
}

func TestQuarantineNeedsABoundFromCleanFiles(t *testing.T) {
	for limit, want := range map[float64]bool{0.2: true, 0: false} {
		o := Options{Narrow: true, Settings: with("epochs=2"), MaxFalsePositives: limit, Splitter: dataset.Splitter{Shares: dataset.Shares{40, 20, 40}}}
		if q := kit.Must(Run(t.Context(), families(t, 50, "A", "goodware"), o)).Model.Quarantine; (q != nil) != want || want && (q.CleanFiles != 20 || q.Threshold < 0.99) {
			t.Errorf("limit %v: %+v", limit, q)
		}
	}
}

func TestAugmentation(t *testing.T) {
	plot, got := kit.Bytes("plot", view.PlotSize), make([]float32, view.PlotSize)
	same := network.NewSample(&view.Views{Plot: plot}).Plot
	mirrored := slices.Clone(same)
	for row := range slices.Chunk(mirrored, view.PlotSide) {
		slices.Reverse(row)
	}
	seen, rng := map[bool]int{}, rand.New(rand.NewPCG(1, 1))
	for range 20 {
		if (Settings{Flip: true}).randomDistortion(rng).apply(got, plot); !slices.Equal(got, same) && !slices.Equal(got, mirrored) {
			t.Fatal("a flip did more than flip")
		}
		seen[slices.Equal(got, same)]++
	}
	if (Settings{Rotate: 45}).randomDistortion(rng).apply(got, bytes.Repeat([]byte{255}, view.PlotSize)); len(seen) != 2 || got[0] != 0 || got[view.PlotSize/2+112] != 1 {
		t.Errorf("flips %v; a turned plot has the corner %v", slices.Collect(maps.Values(seen)), got[0])
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for settings, want := range map[string]string{"epochs=0": "from 1 to", "epochs=1.5": "whole", "lr=NaN": "--lr", "schedule=x": "one-cycle", "epoch=1": `"epoch"`, "optimiser=adam weight-decay=1": "adamw"} {
		if err := (Options{Settings: with(settings)}).check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", settings, err)
		}
	}
}

func TestFineTuningKeepsTheStrictness(t *testing.T) {
	first := Options{Narrow: true, Settings: with("epochs=1"), MaxFalsePositives: 0.5}
	first.Coverage = 0.9
	old := kit.Must(Run(t.Context(), families(t, 20, "A", "clean"), first)).Model
	second := Options{From: old, Settings: with("epochs=1")}
	second.MinConfidence = 0.75
	card := kit.Must(Run(t.Context(), families(t, 20, "A", "clean"), second)).Model.Card
	if card.Rejection != (model.Rejection{Coverage: 0.9, MinConfidence: 0.75}) || card.MaxFalsePositives != 0.5 {
		t.Errorf("%+v, %v", card.Rejection, card.MaxFalsePositives)
	}
}

func TestBuildingOnAModelNeverCalibratesOnTrainingData(t *testing.T) {
	dir := t.TempDir()
	for _, family := range []string{"A", "B"} {
		for i := range 20 {
			part := "train"
			if i >= 14 {
				part = "test"
			}
			data, _ := kit.Sample(family, i)
			kit.Write(data, dir, part, family, fmt.Sprint(i))
		}
	}
	run := func(o Options) *Outcome {
		o.Narrow = true
		o.Settings = with("epochs=1")
		return kit.Must(Train(t.Context(), Job{Options: o, Data: []string{dir}}))
	}
	old := run(Options{}).Model
	trainedOnAll := *old
	trainedOnAll.Parts = map[uint64]provenance.Parts{}
	for digest, parts := range old.Parts {
		if parts.Seen() {
			trainedOnAll.Parts[digest] = provenance.Parts(0).With(dataset.Train)
		}
	}
	for name, o := range map[string]Options{
		"from":                  {From: old},
		"teacher":               {Teachers: []*model.Model{old}},
		"join":                  {Join: []*model.Model{old}},
		"from, with none spare": {From: &trainedOnAll},
	} {
		set := run(o).Set
		validation := set.In(dataset.Validation)
		learnt := func(i int) bool { return o.earlier()[0].Parts[set.Samples[i].Digest].Has(dataset.Train) }
		if len(validation) < 2 || slices.ContainsFunc(validation, learnt) {
			t.Errorf("%s: it is calibrated on %d samples, or on some that were trained on", name, len(validation))
		}
	}
}

func TestAnEditIsDrawnAsTheWholeEditedFileIs(t *testing.T) {
	for _, zeros := range []int{0, 100, 10_000} {
		data := append(kit.Bytes("edited", 20_000), make([]byte, zeros)...)
		path := kit.Write(data, t.TempDir(), "sample")
		for seed := range uint64(40) {
			rng := func() *rand.Rand { return rand.New(rand.NewPCG(seed, 1)) }
			edit := randomEdit(path, rng())
			got := kit.Must(kit.Must(drawEdited(path, int64(len(data)), edit, view.Nataraj, rng()))())
			if want := kit.Must(edit.Draw(path, view.Nataraj, rng())); got.Digest() != want.Digest() {
				t.Errorf("%s at rate %v, after %d zeros: the views differ", edit.Place, edit.Rate, zeros)
			}
		}
	}
}
