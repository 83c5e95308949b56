package malkin_test

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/malkin-project/malkin"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/result"
)

func TestMain(m *testing.M) { os.Exit(kit.Main(m)) }

var madeUp = sync.OnceValue(func() *malkin.Model {
	dir := kit.Must(os.UserCacheDir())
	path := filepath.Join(dir, "made-up.malkin")
	kit.Must(malkin.Train(context.Background(), []string{kit.Families(filepath.Join(dir, "data"), 50, "A", "B", "C")}, path, &malkin.TrainOptions{Settings: map[string]string{"epochs": "10"}}))
	return kit.Must(malkin.Open(path))
})

func classify(t *testing.T, m *malkin.Model, data []byte) *result.Result {
	return kit.Must(m.Classify(t.Context(), "a", bytes.NewReader(data), int64(len(data)), nil))
}

func TestAResultNamesItsModel(t *testing.T) {
	data, _ := kit.Sample("A", 100)
	if got := classify(t, madeUp(), data).Family.Model; got != madeUp().ID() || !strings.HasPrefix(got, "made-up@") {
		t.Errorf("the result has %q, and the model %q", got, madeUp().ID())
	}
}

func TestTheTopRegionIsThePlantedBlock(t *testing.T) {
	found, believed := 0, 0
	for i := range 20 {
		data, offset := kit.Sample([]string{"A", "B", "C"}[i%3], 100+i)
		e := kit.Must(madeUp().Explain(t.Context(), "a", bytes.NewReader(data), int64(len(data)), ""))
		if onBlock(e.Regions[0], offset) {
			found++
		}
		if e.Check.BetterThanChance && e.Check.Drop > e.Check.RandomDrop && e.Views["tokens"]+e.Views["pairs"] > 0.8 {
			believed++
		}
	}
	if found < 18 || believed < 18 {
		t.Errorf("of 20 blocks, %d were found, and %d passed the check", found, believed)
	}
}

func TestAProgramGetsNoFamilyJustBecauseOneMustWin(t *testing.T) {
	starter := kit.Must(malkin.Starter())
	defer starter.Close()
	for _, system := range []string{"windows", "linux"} {
		program := kit.Program(t, system)
		for _, m := range []*malkin.Model{madeUp(), starter} {
			if f := classify(t, m, program).Family; f.Verdict != result.Unknown || !slices.Contains(m.Classes(), f.Best) {
				t.Errorf("%s: %+v", system, f)
			}
		}
	}
	if size := kit.Must(os.Stat("starter/starter.malkin")).Size(); size > 8e6 || slices.Contains(starter.Classes(), result.Benign) {
		t.Errorf("the starter model has %d bytes and the classes %v", size, starter.Classes())
	}
}

func TestPaddingChangesNoVerdict(t *testing.T) {
	data, _ := kit.Sample("A", 100)
	for _, fill := range []byte{0, 0xcc} {
		if f := classify(t, madeUp(), slices.Concat(data, bytes.Repeat([]byte{fill}, 20<<20))).Family; f.Verdict != "A" {
			t.Errorf("padded with %#x: %+v", fill, f)
		}
	}
}

type slow struct{ io.ReaderAt }

func (s slow) ReadAt(p []byte, offset int64) (int, error) {
	time.Sleep(20 * time.Millisecond)
	return s.ReaderAt.ReadAt(p, offset)
}

func TestAFileThatShrinksOrStallsGetsAStatus(t *testing.T) {
	data := bytes.NewReader(kit.Bytes("a", 1<<20))
	shrunk := kit.Must(madeUp().Classify(t.Context(), "a", data, 2<<20, nil))
	stalled := kit.Must(madeUp().Classify(t.Context(), "a", slow{data}, 1<<20, &malkin.Options{Limits: malkin.Limits{Time: 10 * time.Millisecond}}))
	if shrunk.Status != result.Unreadable || !strings.Contains(shrunk.Error, "shrank") || stalled.Status != result.TooLarge || stalled.Family != nil {
		t.Errorf("%+v, %+v", shrunk, stalled)
	}
}

func TestScanKeepsOrderAndStops(t *testing.T) {
	dir := kit.Families(t.TempDir(), 300, "B")
	var paths []string
	for r, err := range madeUp().Scan(t.Context(), []string{dir}, nil) {
		if kit.Check(err); len(paths) == 200 {
			break
		}
		paths = append(paths, r.Path)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var last error
	for _, last = range madeUp().Scan(ctx, []string{dir}, nil) {
		t.Log(last)
	}
	if len(paths) != 200 || !slices.IsSorted(paths) || !errors.Is(last, context.Canceled) {
		t.Errorf("%d results; %v", len(paths), last)
	}
}

func TestAKindOfFileThatWasNeverSeenIsNotNamed(t *testing.T) {
	data, _ := kit.Sample("A", 100)
	copy(data, shortcutMark)
	f := classify(t, madeUp(), data).Family
	if f.Verdict != result.Unknown || f.Best != "A" || !strings.Contains(f.Reason, "shortcut") {
		t.Errorf("%+v", f)
	}
}

func TestAnArchiveFromAReaderAndAnAllowList(t *testing.T) {
	member, _ := kit.Sample("A", 100)
	var archive bytes.Buffer
	z := zip.NewWriter(&archive)
	kit.Must(kit.Must(z.Create("..")).Write(member))
	kit.Check(z.Close())
	scan := func(allow ...string) (summary string) {
		for r, err := range madeUp().ScanReader(t.Context(), "in", bytes.NewReader(archive.Bytes()), int64(archive.Len()), &malkin.Options{Allow: allow}) {
			if err != nil {
				return err.Error()
			}
			summary += fmt.Sprintf("%s %s; ", r.Family.Verdict, r.Action)
		}
		return summary
	}
	if got := scan(); got != "A review; A review; " {
		t.Errorf("got %q", got)
	}
	if got := scan(fmt.Sprintf("%X", sha256.Sum256(member))); got != "A pass; A pass; " {
		t.Errorf("with the member allowed: %q", got)
	}
	if got := scan("d41d8cd98f00b204e9800998ecf8427e"); !strings.Contains(got, "not a SHA-256") {
		t.Errorf("with an MD5: %q", got)
	}
}
