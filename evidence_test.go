package malkin_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/malkin-project/malkin"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/result"
)

func explainBytes(t *testing.T, m *malkin.Model, data []byte, class string) *result.Explanation {
	return kit.Must(m.Explain(t.Context(), "a", bytes.NewReader(data), int64(len(data)), class))
}

func onBlock(r result.Region, offset int) bool {
	covered := min(r.Offset+r.Length, int64(offset+kit.BlockSize)) - max(r.Offset, int64(offset))
	return 2*covered >= kit.BlockSize && r.Length <= 3*kit.BlockSize
}

func hasNote(e *result.Explanation, text string) bool {
	return slices.ContainsFunc(e.Notes, func(note string) bool { return strings.Contains(note, text) })
}

func TestAnExplanationAgreesWithTheScan(t *testing.T) {
	data, _ := kit.Sample("B", 100)
	scanned := classify(t, madeUp(), data).Family
	for _, class := range []string{"A", "B"} {
		e := explainBytes(t, madeUp(), data, class)
		kit.Close(t, class, []float64{e.Probability}, []float64{scanned.Probabilities[class]}, 1e-5)
		for _, known := range e.KnownSamples {
			if known.Label != class {
				t.Errorf("the evidence for %s cites %+v", class, known)
			}
		}
		if shares := len(e.SharedRanges) > 0 && e.SharedRanges[0].Tokens > 3; shares != (class == "B") {
			t.Errorf("with %s it shares %+v", class, e.SharedRanges)
		}
	}
}

func TestAKnownSampleIsExplainedByOtherSamples(t *testing.T) {
	data, offset := kit.Sample("A", 3)
	e := explainBytes(t, madeUp(), data, "")
	if e.Probability != 1 || !hasNote(e, "look-up") || !onBlock(e.Regions[0], offset) || !e.Check.BetterThanChance || len(e.KnownSamples) != 3 {
		t.Errorf("%v, %q, %+v, %+v", e.Probability, e.Notes, e.Regions, e.Check)
	}
	for _, known := range e.KnownSamples {
		if known.SHA256 == e.SHA256 {
			t.Error("the sample cites itself")
		}
	}
}

func TestEachOfSeveralSufficientRegionsHasWeight(t *testing.T) {
	sample, offset := kit.Sample("C", 100)
	data := kit.Bytes("three blocks", 30_000)
	offsets := []int{3000, 14_000, 25_000}
	for _, at := range offsets {
		copy(data[at:], sample[offset:][:kit.BlockSize])
	}
	e := explainBytes(t, madeUp(), data, "")
	for _, at := range offsets {
		if !slices.ContainsFunc(e.Regions, func(r result.Region) bool { return onBlock(r, at) && r.Weight > 0.2 }) {
			t.Errorf("no weighty region at %d: %+v", at, e.Regions)
		}
	}
}

func TestATaughtClassIsExplainedByItsTokensAlone(t *testing.T) {
	const word, wideWord = "Quince_Handshake", "QuinceBanner"
	sample := func(i int) ([]byte, int) {
		data, offset := kit.Sample("Quince", i)
		copy(data[offset+100:], " "+word+" ")
		copy(data[offset+200:], "  "+strings.Join(strings.Split(wideWord, ""), "\x00")+"\x00  ")
		return data, offset
	}
	for _, taught := range []int{1, 3} {
		dir := t.TempDir()
		var hashes []string
		for i := range taught {
			data, _ := sample(i)
			kit.Write(data, dir, "data", fmt.Sprint(i, ".bin"))
			hashes = append(hashes, fmt.Sprintf("%x", sha256.Sum256(data)))
		}
		path := filepath.Join(dir, "taught.malkin")
		kit.Must(madeUp().Teach(t.Context(), []string{filepath.Join(dir, "data")}, path, &malkin.TeachOptions{Family: "Quince"}))
		m := kit.Must(malkin.Open(path))
		t.Cleanup(m.Close)

		data, offset := sample(100)
		e := explainBytes(t, m, data, "Quince")
		if len(e.Maps)+len(e.Fields) > 0 || len(e.Views) != 1 || e.Views["tokens"] != 1 || !onBlock(e.Regions[0], offset) {
			t.Errorf("taught by %d: %d maps, %v, %v, %+v", taught, len(e.Maps), e.Fields, e.Views, e.Regions)
		}
		for text, at := range map[string]int{word: offset + 101, wideWord: offset + 202} {
			listed := func(s result.SharedString) bool {
				return s.Text == text && s.Offset == int64(at) && s.Wide == (text == wideWord) && len(s.Samples) == taught
			}
			if !slices.ContainsFunc(e.SharedStrings, listed) {
				t.Errorf("taught by %d: %s at %d is not in %+v", taught, text, at, e.SharedStrings)
			}
		}

		data, _ = sample(0)
		e = explainBytes(t, m, data, "")
		if hasNote(e, "with itself") != (taught == 1) || len(e.Regions) == 0 || !slices.Contains(hashes, e.KnownSamples[0].SHA256) {
			t.Errorf("a known sample of %d: %q, %+v, %+v", taught, e.Notes, e.Regions, e.KnownSamples)
		}
	}
}

func TestABlockIsFoundInALargeFile(t *testing.T) {
	data, offset := kit.Sample("A", 100)
	data = append(data, slices.Repeat(kit.Bytes("padding", 1000), 34_000)...)
	e := explainBytes(t, madeUp(), data, "A")
	if !onBlock(e.Regions[0], offset) || !e.Check.BetterThanChance {
		t.Errorf("%+v, %+v", e.Regions, e.Check)
	}
}
