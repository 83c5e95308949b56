package dataset

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/view"
)

func TestCopiesAreFoundAndAPublishedLeakIsNamed(t *testing.T) {
	dir := kit.Families(t.TempDir()+"/train", 10, "A", "B") + "/.."
	original, _ := kit.Sample("A", 0)
	patched := slices.Clone(original)
	copy(patched[7000:], "c2.invalid")
	kit.Write(original, dir, "train", "B", "exact")
	kit.Write(patched, dir, "test", "A", "patched")
	kit.Write(slices.Concat([]byte("a"), original), dir, "test", "A", "moved")
	s := load(dir)
	a := s.Audit(kit.Must(s.Split(Splitter{})))
	if a.ExactCopies != 1 || a.NearCopies != 2 || len(a.Conflicts) != 1 || len(a.Leaks) != 2 || len(s.In(Test)) != 2 || len(s.In(Validation)) == 0 {
		t.Errorf("%+v", a)
	}
}

// The sketches lie along a line, where a gap of two steps is within the limit and one of three is not.
func TestChainsOfNearCopiesFormOneGroup(t *testing.T) {
	kit.Property(t, func(t *rapid.T) {
		s, places := new(Set), rapid.SliceOfN(rapid.IntRange(0, 40), 1, 30).Draw(t, "places")
		step := math.Sqrt(float64(nearLimits[0])/view.SketchSize) / 2.9
		for i, place := range places {
			s.Samples = append(s.Samples, Sample{Digest: uint64(i), sketches: [2][]float32{slices.Repeat([]float32{float32(float64(place) * step)}, view.SketchSize)}})
		}
		s.group()
		chainStart := func(place int) int {
			for slices.Contains(places, place-1) || slices.Contains(places, place-2) {
				place--
			}
			return place
		}
		for i, place := range places {
			if want := slices.IndexFunc(places, func(other int) bool { return chainStart(other) == chainStart(place) }); s.Samples[i].Group != want {
				t.Fatalf("sample %d is in group %d, not %d", i, s.Samples[i].Group, want)
			}
		}
	})
}

func drawSet(t *rapid.T) *Set {
	s := &Set{Sources: []Source{{}}}
	for class := range rapid.IntRange(2, 5).Draw(t, "classes") {
		s.Classes = append(s.Classes, fmt.Sprint(class))
		for _, size := range rapid.SliceOfN(rapid.IntRange(1, 6), 1, 40).Draw(t, "groups") {
			s.Samples = append(s.Samples, slices.Repeat([]Sample{{Class: class, Group: len(s.Samples)}}, size)...)
		}
	}
	return s
}

func TestASplitIsStratifiedAndNeverLeaks(t *testing.T) {
	kit.Property(t, func(t *rapid.T) {
		s := drawSet(t)
		a := s.Audit(kit.Must(s.Split(Splitter{Seed: rapid.Int64().Draw(t, "seed")})))
		for _, c := range a.Classes {
			if gap := float64(c.Test) - 0.15*float64(c.Samples); c.Train == 0 || c.Train+c.Validation+c.Test != c.Samples || gap < -6 || gap > 6 || c.Groups == 1 && c.Tested {
				t.Fatalf("%+v", c)
			}
		}
		if len(a.Leaks) > 0 {
			t.Fatalf("%v", a.Leaks)
		}
	})
}

func TestFoldsTestEachSampleOnce(t *testing.T) {
	kit.Property(t, func(t *rapid.T) {
		s, k := drawSet(t), rapid.IntRange(2, 6).Draw(t, "k")
		tested := make([]int, len(s.Samples))
		var a *Audit
		for fold := range k {
			s.Fold(fold, k, Splitter{})
			for _, i := range s.In(Test) {
				tested[i]++
			}
			if a = s.Audit(""); len(a.Leaks) > 0 || slices.ContainsFunc(a.Classes, func(c ClassCount) bool { return c.Train == 0 }) {
				t.Fatalf("%+v", a)
			}
		}
		for i, n := range tested {
			if want := min(1, a.Classes[s.Samples[i].Class].Groups-1); n != want {
				t.Fatalf("sample %d was tested %d times", i, n)
			}
		}
	})
}
