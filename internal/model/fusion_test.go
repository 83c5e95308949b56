package model

import (
	"encoding/binary"
	"testing"

	"github.com/malkin-project/malkin/internal/index"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/view"
)

// sureOf is the opinion of networks that are sure of one class, at some distance.
type sureOf struct {
	class    int
	distance float64
}

func (o sureOf) Probability(class int) float64 {
	if class == o.class {
		return 1
	}
	return 0
}

func (o sureOf) DistanceTo(class int) float64 {
	if class == o.class {
		return o.distance
	}
	return maxDistance
}

// packedHead is the start of a PE file whose one section is called UPX0.
func packedHead() []byte {
	const header, optionalSize = 0x40, 0xe0
	head := make([]byte, view.HeadSize)
	copy(head, "MZ")
	head[0x3c] = header
	copy(head[header:], "PE\x00\x00\x4c\x01\x01\x00")
	binary.LittleEndian.PutUint16(head[header+20:], optionalSize)
	copy(head[header+24:], "\x0b\x01")
	copy(head[header+24+optionalSize:], "UPX0")
	return head
}

func TestANameNeedsEvidence(t *testing.T) {
	const alpha, beta, clean = 0, 1, 2
	m := &Model{
		Classes: []Class{{Name: "Alpha", Role: Family}, {Name: "Beta", Role: Family}, {Name: "clean", Role: Benign}},
		Fusion:  new(DefaultFusion),
	}
	for name, c := range map[string]struct {
		networks sureOf
		evidence [3]float64
		head     []byte
		want     string
	}{
		"the networks alone":         {networks: sureOf{alpha, 0.1}, want: "unknown"},
		"the networks, supported":    {networks: sureOf{alpha, 0.1}, evidence: [3]float64{alpha: 0.2}, want: "Alpha"},
		"the same, but packed":       {networks: sureOf{alpha, 0.1}, evidence: [3]float64{alpha: 0.35}, head: packedHead(), want: "unknown"},
		"a little evidence alone":    {networks: sureOf{alpha, 2}, evidence: [3]float64{alpha: 0.2}, want: "unknown"},
		"evidence against networks":  {networks: sureOf{beta, 0.1}, evidence: [3]float64{alpha: 0.6}, want: "Alpha"},
		"evidence for two families":  {networks: sureOf{clean, 2}, evidence: [3]float64{alpha: 0.6, beta: 0.6}, want: "unknown"},
		"benign":                     {networks: sureOf{clean, 0.5}, want: "benign"},
		"a benign program's tokens":  {networks: sureOf{clean, 2}, evidence: [3]float64{clean: 0.9}, want: "unknown"},
		"benign, with a family's in": {networks: sureOf{clean, 0.5}, evidence: [3]float64{alpha: 0.4, clean: 0.9}, want: "unknown"},
	} {
		match := new(index.Match)
		for _, evidence := range c.evidence {
			match.Classes = append(match.Classes, index.ClassMatch{Similarity: 0.2 + evidence/2, Evidence: evidence})
		}
		s := &Score{Networks: c.networks, By: &Ensemble{Calibration: Calibration{MinConfidence: 0.6}}}
		m.fuse(s, match, &view.Views{Head: c.head})
		if verdict, reason := m.Verdict(s); verdict != c.want {
			t.Errorf("%s: got %s (%s), want %s", name, verdict, reason, c.want)
		}
	}
}

func TestThresholdsRiseAboveStrangers(t *testing.T) {
	classes := []Class{{Role: Family}}
	var strangers []Score
	for i := range 101 {
		evidence := float64(i) / 200
		networks := sureOf{0, 4 * evidence} // they vouch up to an evidence of 0.25
		strangers = append(strangers, Score{Networks: networks, By: new(Ensemble), Match: &index.Match{Classes: []index.ClassMatch{{Evidence: evidence}}}})
	}
	f := DefaultFusion
	f.FitEvidence(strangers, classes)
	kit.Close(t, "thresholds", []float64{f.MinEvidence, f.MinSupported}, []float64{0.49, 0.237}, 0.001)
}

// A cascade's first stage answers unknown for an unnameable sample, so no networks must be able to name one.
func TestNoNetworksNameAnUnnameableSample(t *testing.T) {
	m := &Model{
		Classes: []Class{{Name: "Alpha", Role: Family}, {Name: "Beta", Role: Family}, {Name: "clean", Role: Benign}},
		Fusion:  new(DefaultFusion),
	}
	for _, evidence := range []float64{0, 0.04, 0.06, 0.09, 0.11, 0.5} {
		for _, strictness := range []float64{0.5, 1} {
			match := &index.Match{Classes: []index.ClassMatch{{Similarity: 0.2}, {Similarity: 0.2, Evidence: evidence}, {}}}
			judge := func(networks Opinion) *Score {
				s := &Score{Networks: networks, By: new(Ensemble)}
				m.fuse(s, match, new(view.Views))
				s.Distance *= strictness
				return s
			}
			nameable := m.nameable(judge(sureOf{0, 0}), strictness)
			if named := m.Names(judge(sureOf{1, 0})); named != nameable {
				t.Errorf("at evidence %v and strictness %v: nameable is %v, and named is %v", evidence, strictness, nameable, named)
			}
		}
	}
}

func TestAFirstStagePassesOnWhatTheLargeNetworksCouldName(t *testing.T) {
	const alpha, clean = 0, 1
	m := &Classifier{Model: &Model{Classes: []Class{{Role: Family}, {Role: Benign}}, Fusion: new(DefaultFusion)}}
	some := &index.Match{Classes: []index.ClassMatch{alpha: {Evidence: 0.2}, clean: {}}}
	none := &index.Match{Classes: make([]index.ClassMatch, 2)}
	for name, c := range map[string]struct {
		score Score
		want  bool
	}{
		"named":                         {Score{Best: alpha, Match: some}, true},
		"unknown, with some evidence":   {Score{Best: alpha, Distance: 2, Match: some}, false},
		"unknown, with no evidence":     {Score{Best: alpha, Distance: 2, Match: none}, true},
		"unknown, with no index":        {Score{Best: alpha, Distance: 2}, false},
		"benign, with some evidence":    {Score{Best: clean, Match: some}, false},
		"benign, with no evidence":      {Score{Best: clean, Match: none}, true},
		"benign, with no index":         {Score{Best: clean}, true},
		"too far from the benign files": {Score{Best: clean, Distance: 2, Match: none}, false},
	} {
		c.score.Calibrated = []float64{0.5, 0.5}
		if got := m.Conclusive(&c.score); got != c.want {
			t.Errorf("%s: conclusive is %v", name, got)
		}
	}
}
