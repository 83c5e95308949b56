package model

import (
	"archive/zip"
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/malkin-project/malkin/internal/filekind"
	"github.com/malkin-project/malkin/internal/network"
	"github.com/malkin-project/malkin/internal/policy"
	"github.com/malkin-project/malkin/internal/provenance"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/view"
	"github.com/malkin-project/malkin/result"
)

// tiny is a model with one small tensor in place of a network.
func tiny() *Model {
	member := &Member{Name: "raw", Spec: network.Spec{Arch: network.Raw, Classes: 3}, Weight: 1, Weights: network.Weights{"fc.weight": network.NewTensor(3, 2)}}
	return &Model{
		Name: "tiny", Classes: []Class{{Name: "A", Role: Family, Type: "worm"}, {Name: "clean", Role: Benign}, {Name: "background", Role: Background}}, Width: view.Nataraj, Parts: map[uint64]provenance.Parts{7: 2},
		Full: &Ensemble{Members: []*Member{member}, Calibration: Calibration{
			Temperature: 1, MinConfidence: 0.6, Classes: slices.Repeat([]ClassCalibration{{1, [2]float64{1, 1}}}, 3), Prototypes: network.NewTensor(3, 2+view.SketchSize),
		}},
	}
}

func encode(m *Model) []byte {
	var b bytes.Buffer
	kit.Check(m.Write(&b))
	return b.Bytes()
}

func decode(data []byte) (*Model, error) { return Read(bytes.NewReader(data), int64(len(data))) }

func TestADamagedFileIsRefusedOrUnchanged(t *testing.T) {
	good := encode(tiny())
	if !bytes.Equal(encode(kit.Must(decode(good))), good) {
		t.Fatal("the model changed on its way through a file")
	}
	for i := range good {
		if _, err := decode(good[:i]); err == nil {
			t.Fatalf("%d of %d bytes passed for a model", i, len(good))
		}
		flipped := slices.Clone(good)
		flipped[i] ^= 0x10
		if m, err := decode(flipped); err == nil && !bytes.Equal(encode(m), good) {
			t.Fatalf("a flip in byte %d changed the model unnoticed", i)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	good := encode(tiny())
	for want, data := range map[string][]byte{"not a Malkin model": []byte("MZ and more"), "truncated": good[:500], "format 3, newer": rezip([]byte(`{"format":3}`), nil)} {
		if _, err := decode(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := tiny().Open("cpu"); err == nil || !strings.Contains(err.Error(), "conv1.weight is missing") || !strings.Contains(err.Error(), "fc.weight is [3 2], not [3 512]") {
		t.Errorf("got %.200v", err)
	}
}

func rezip(manifest, weights []byte) []byte {
	var b bytes.Buffer
	z := zip.NewWriter(&b)
	for name, data := range map[string][]byte{manifestEntry: manifest, weightsEntry: weights, partsEntry: nil} {
		kit.Must(kit.Must(z.CreateHeader(&zip.FileHeader{Name: name})).Write(data))
	}
	kit.Check(z.Close())
	return b.Bytes()
}

// entries returns the manifest and the weights of a model, as a file with no parts has them.
func entries(m *Model) (manifest, weights []byte) {
	m.Parts = nil
	file := encode(m)
	z := kit.Must(zip.NewReader(bytes.NewReader(file), int64(len(file))))
	return kit.Must(readEntry(z, manifestEntry, 0)), kit.Must(readEntry(z, weightsEntry, 0))
}

func TestOtherWeightsDoNotLoadUnderAModelsName(t *testing.T) {
	other := tiny()
	other.Full.Members[0].Weights["fc.weight"].Data[0] = 1
	manifest, ownWeights := entries(tiny())
	_, otherWeights := entries(other)
	kit.Must(decode(rezip(manifest, ownWeights)))
	if _, err := decode(rezip(manifest, otherWeights)); err == nil || !strings.Contains(err.Error(), "not those that its manifest names") {
		t.Errorf("got %v", err)
	}
	other.Name = "a\x00b"
	if _, err := decode(encode(other)); err == nil || !strings.Contains(err.Error(), "NUL") {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	manifest, weights := entries(tiny())
	stated := []byte(contentHash(weights))
	f.Add(manifest, weights)
	f.Fuzz(func(t *testing.T, manifest, weights []byte) {
		manifest = bytes.Replace(manifest, stated, []byte(contentHash(weights)), 1) // so that changed weights are parsed
		if m, err := decode(rezip(manifest, weights)); err == nil && (m.Full.Judge() == nil || len(m.Classes) < 2) {
			t.Errorf("%+v", m)
		}
	})
}

func TestOnlyAKindThatAClassSawCanBeBenign(t *testing.T) {
	const family, benign = 0, 1
	m := tiny()
	m.Classes[family].AddKind("application/pdf")
	m.Classes[benign].AddKind(filekind.PE)
	m.Classes[2].AddKind(filekind.PE)
	for kind, want := range map[filekind.Kind][2]bool{
		filekind.PE:       {true, true},
		"application/pdf": {true, false},
		filekind.Data:     {true, false},
		filekind.Text:     {false, false},
	} {
		if got := [2]bool{m.covers(family, kind), m.covers(benign, kind)}; got != want {
			t.Errorf("%s: named and benign are %v, want %v", kind, got, want)
		}
	}
}

func TestVerdictsAndActions(t *testing.T) {
	m := tiny()
	for _, c := range []struct {
		best                 int
		confidence, distance float64
		bound                bool
		status               result.Status
		want                 string
	}{
		{0, 0.999, 0.5, true, result.OK, "A quarantine"}, {0, 0.999, 0.5, false, result.OK, "A review"}, {0, 0.9, 0.5, true, result.OK, "A review"},
		{0, 0.999, 1.1, true, result.OK, "unknown review"}, {0, 0.5, 0.5, true, result.OK, "unknown review"}, {1, 0.9, 0.5, true, result.OK, "benign pass"},
		{1, 0.9, 1.1, true, result.OK, "unknown review"}, {1, 0.9, 0.5, true, result.Partial, "benign review"}, {2, 0.999, 0, true, result.OK, "unknown review"},
	} {
		if m.Quarantine = nil; c.bound {
			m.Quarantine = &Quarantine{Threshold: 0.99}
		}
		s := &Score{Evidence: Evidence{Members: make([]network.Prediction, 1), Probabilities: make([][]float64, 1)}, Calibrated: make([]float64, 3), Best: c.best, Distance: c.distance, MinConfidence: 0.6, By: m.Full}
		r := result.New("a", 100)
		s.Calibrated[c.best], r.Status = c.confidence, c.status
		m.Describe(r, s)
		policy.Decide([]policy.File{{Result: r}})[0].Apply(r)
		if r.Family.Verdict+" "+string(r.Action) != c.want || r.Family.Best != m.Classes[c.best].Name {
			t.Errorf("%+v: %s %s", c, r.Family.Verdict, r.Action)
		}
	}
}

func TestTheTemperatureUndoesOverconfidence(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var votes [][]float64
	var truth []int
	for range 4000 {
		p := Softmax([]float64{2 * rng.NormFloat64(), 0})
		votes, truth = append(votes, Temper(p, 1.0/3)), append(truth, int(rng.Float64()+p[1]))
	}
	kit.Close(t, "temperature", []float64{fitTemperature(votes, truth)}, []float64{3}, 0.2)
}

func TestSlopesAgreeWithCentralDifferences(t *testing.T) {
	for _, adaptive := range []bool{false, true} {
		e := &Ensemble{Members: []*Member{{Weight: 0.7}, {Weight: 0.3}}, Adaptive: adaptive}
		logits := [][]float32{{1, 0, -2, 0.5}, {-1, 3, 0, 2}}
		for class := range 4 {
			for member, got := range e.Slopes(logits, class) {
				const step = 1.0 / 1024
				odds := func(k int, shift float32) float64 {
					logits[member][k] += shift
					vote, _ := e.Vote(e.Weights(), [][]float64{Softmax(logits[0]), Softmax(logits[1])})
					logits[member][k] -= shift
					return LogOdds(vote, class)
				}
				var want []float32
				for k := range got {
					want = append(want, float32((odds(k, step)-odds(k, -step))/(2*step)))
				}
				kit.Close(t, "slopes", got, want, 1e-5)
			}
		}
	}
}

func TestTheGridSearchAndTheVotesGradient(t *testing.T) {
	e := &Ensemble{Members: []*Member{{Spec: network.Spec{Classes: 2}}, {}, {}}}
	// Only a vote with a little more of the first member than of the second gets both samples right.
	e.SearchWeights([]Evidence{{Probabilities: [][]float64{{0.9, 0.1}, {0.1, 0.9}, {0, 1}}}, {Probabilities: [][]float64{{0.8, 0.2}, {0.1, 0.9}, {1, 0}}}}, []int{0, 1})
	kit.Close(t, "weights", e.Weights(), []float64{0.55, 0.45, 0}, 1e-12)

	logits := [][]float32{{1, 0}, {-2, 0}, {0, 0}}
	a, b := Softmax(logits[0])[0], Softmax(logits[1])[0]
	p := 0.55*a + 0.45*b
	slope := float32(0.55 * a * (1 - a) / (p * (1 - p)))
	kit.Close(t, "slopes", e.Slopes(logits, 0)[0], []float32{slope, -slope}, 1e-5)
	if saturated := e.Slopes([][]float32{{80, 0}, {90, 0}, {0, 0}}, 0)[0][0]; math.Abs(float64(saturated)-1) > 1e-3 {
		t.Errorf("a sure vote has the slope %v", saturated)
	}
	e.Adaptive = true
	_, shares := e.Vote([]float64{1, 1}, [][]float64{{1, 0}, {0.5, 0.5}})
	kit.Close(t, "adaptive shares", shares, []float64{2.0 / 3, 1.0 / 3}, 1e-12)
}

func TestThreatTypes(t *testing.T) {
	classes := []Class{{Name: "malevis/AutoRun-PU", Role: Family}, {Name: "Mine", Role: Family}, {Name: "Sality", Role: Benign}}
	KnownThreats().Apply(classes)
	kit.Must(LoadThreats(kit.Write([]byte("Type;Family\r\nloader;mine\r\n"), t.TempDir(), "t.csv"))).Apply(classes)
	if classes[0].Type != "worm" || classes[1].Type != "loader" || classes[2].Type != "" {
		t.Error(classes)
	}
}
