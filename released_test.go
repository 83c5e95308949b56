package malkin_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/malkin-project/malkin"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/result"
)

// format1 returns the files that testdata/format1/make.py made with the release at e423aef.
func format1() map[string][]byte {
	packed := kit.Must(os.ReadFile("testdata/format1/models.tar.gz"))
	entries := tar.NewReader(kit.Must(gzip.NewReader(bytes.NewReader(packed))))
	files := map[string][]byte{}
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		kit.Check(err)
		files[header.Name] = kit.Must(io.ReadAll(entries))
	}
}

func openBytes(data []byte) *malkin.Model {
	return kit.Must(malkin.OpenReader(bytes.NewReader(data), int64(len(data))))
}

// numbers lists all that a score measures.
func numbers(f *result.Family, classes []string) []float64 {
	all := []float64{f.Confidence, f.Distance, f.Gate["swin"]}
	for _, class := range classes {
		all = append(all, f.Probabilities[class])
	}
	for _, vote := range f.Votes {
		all = append(all, vote.Confidence, vote.Weight)
	}
	return all
}

func TestFormat1ModelsKeepTheirScores(t *testing.T) {
	files := format1()
	for _, name := range []string{"triview", "plot-only", "threatvision", "convnext", "swin", "convnext-swin"} {
		t.Run(name, func(t *testing.T) {
			m := openBytes(files[name+".malkin"])
			defer m.Close()
			var released []result.Result
			kit.Check(json.Unmarshal(files[name+".json"], &released))
			if len(released) != 4 {
				t.Fatalf("the fixture has %d results", len(released))
			}
			for _, want := range released {
				got := classify(t, m, files[want.Path])
				words := func(r *result.Result) []string {
					return []string{r.Family.Model, r.Family.Verdict, r.Family.Best, r.Family.AnsweredBy, string(r.Action)}
				}
				if !slices.Equal(words(got), words(&want)) {
					t.Errorf("%s: got %q, want %q", want.Path, words(got), words(&want))
				}
				kit.Close(t, want.Path, numbers(got.Family, m.Classes()), numbers(want.Family, m.Classes()), 1e-3)
			}
		})
	}
}

const shortcutMark = "L\x00\x00\x00\x01\x14\x02\x00"

func TestAFormat1ModelPassesNoShortcut(t *testing.T) {
	files := format1()
	m := openBytes(files["triview.malkin"])
	defer m.Close()
	clean := slices.Clone(files["inputs/clean"])
	before := classify(t, m, clean).Action
	copy(clean, shortcutMark)
	if after := classify(t, m, clean).Action; before != result.Pass || after != result.Review {
		t.Errorf("the clean file gets %s, and as a shortcut %s", before, after)
	}
}

func TestAFormat1ModelCanBeTaught(t *testing.T) {
	files := format1()
	old := openBytes(files["triview.malkin"])
	defer old.Close()
	output := filepath.Join(t.TempDir(), "taught.malkin")
	taught := kit.Must(old.Teach(t.Context(), []string{kit.Families(t.TempDir(), 3, "Gamma")}, output, &malkin.TeachOptions{Family: "Gamma"}))
	m := kit.Must(malkin.Open(output))
	defer m.Close()
	variant, _ := kit.Sample("Gamma", 100)
	if got := classify(t, m, variant).Family.Verdict; got != "Gamma" || taught.Added != 3 {
		t.Errorf("after %+v, a variant is %s", taught, got)
	}
	for _, input := range []string{"Alpha", "Beta", "clean", "stranger"} {
		was := classify(t, old, files["inputs/"+input]).Family
		is := classify(t, m, files["inputs/"+input]).Family
		if is.Verdict != was.Verdict || math.Abs(is.Confidence-was.Confidence) > 1e-5 {
			t.Errorf("%s was %+v, and is %+v", input, was, is)
		}
	}
}
