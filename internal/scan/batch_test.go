package scan

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/malkin-project/malkin/internal/engine"
	"github.com/malkin-project/malkin/internal/intake"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/starter"
)

func TestALongScanGivesEachFileWhatItGetsAlone(t *testing.T) {
	s := &Scanner{Classifier: kit.Must(kit.Must(starter.Load()).Open(engine.CPU))}
	defer s.Classifier.Close()
	if s.Classifier.CoreBatch() < 2 {
		t.Fatal("the starter model is not scored in batches")
	}
	// After those scored alone come a batch with an empty file, two whole batches and part of one.
	dir := t.TempDir()
	var paths []string
	for i := range scoredAlone + 3*s.Classifier.CoreBatch() + 3 {
		data, _ := kit.Sample(fmt.Sprint("family", i%5), i)
		if i == scoredAlone+2 {
			data = nil
		}
		paths = append(paths, kit.Write(data, dir, fmt.Sprint(i)))
	}
	var answers []Answer
	kit.Check(s.Files(t.Context(), intake.Paths(paths, intake.Options{}), func(a Answer) error {
		answers = append(answers, a)
		return nil
	}))
	if len(answers) != len(paths) {
		t.Fatalf("%d answers for %d files", len(answers), len(paths))
	}
	for i, got := range answers {
		data := kit.Must(os.ReadFile(paths[i]))
		want := s.File(t.Context(), intake.Whole(t.Context(), paths[i], bytes.NewReader(data), int64(len(data)), intake.Limits{}))
		if got.Path != want.Path || got.Status != want.Status || got.SHA256 != want.SHA256 || (got.Family == nil) != (want.Family == nil) {
			t.Fatalf("got %+v, want %+v", got.Result, want)
		}
		if want.Family != nil {
			a, b := got.Family, want.Family
			kit.Close(t, got.Path, []float64{a.Confidence, a.Distance}, []float64{b.Confidence, b.Distance}, 1e-4)
		}
	}

	stop, seen := errors.New("stop"), 0
	err := s.Files(t.Context(), intake.Paths(paths, intake.Options{}), func(Answer) error {
		seen++
		if seen == scoredAlone+1 {
			return stop
		}
		return nil
	})
	if !errors.Is(err, stop) || seen != scoredAlone+1 {
		t.Errorf("a scan that was stopped within a batch gave %d answers and the error %v", seen, err)
	}
}
