package scan

import (
	"archive/zip"
	"bytes"
	"context"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/malkin-project/malkin/internal/index"
	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/network"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/view"
	"github.com/malkin-project/malkin/result"
)

type renderedFile struct {
	name string
	data []byte
}

// renderedSamples returns three samples by their plots' names, and their files. The second has no tokens file, and the third a tiny one.
func renderedSamples() (samples map[string]*view.Views, files []renderedFile) {
	samples = map[string]*view.Views{}
	for i, data := range [][]byte{kit.Bytes("a", 9000), kit.Bytes("b", 9000), make([]byte, 100)} {
		id := []string{"a", "b", "c"}[i]
		v := kit.Must(view.Read(bytes.NewReader(data), int64(len(data)), view.DefaultWidth, nil))
		for kind := range view.Pairs + 1 {
			files = append(files, renderedFile{kind.FileName(id), v.Encode()[kind]})
		}
		v.Tokens = v.Tokens.Smallest()
		v.SHA256 = [32]byte{}
		if id == "b" {
			v.Tokens = nil
		} else {
			files = append(files, renderedFile{view.TokensFileName(id), v.Tokens.Encode()})
		}
		samples[view.Plot.FileName(id)] = v
	}
	return samples, files
}

func writeFolder(t *testing.T, files []renderedFile) string {
	dir := t.TempDir()
	for _, f := range files {
		kit.Write(f.data, dir, f.name)
	}
	return dir
}

func gather(t rapid.TB, paths ...string) (all []*Rendered) {
	member := &model.Member{Spec: network.Spec{AllViews: true}}
	m := &model.Model{Width: view.DefaultWidth, Index: new(index.Index), Full: &model.Ensemble{Members: []*model.Member{member}}}
	err := Gather(context.Background(), m, paths, intake.Options{Limits: intake.DefaultLimits}, func(sample *Rendered) error {
		all = append(all, sample)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

// checkGathered checks that the samples are whole, and returns their plots' names.
func checkGathered(t rapid.TB, got []*Rendered, want map[string]*view.Views) (names []string) {
	t.Helper()
	for _, sample := range got {
		name := sample.Path[strings.LastIndexAny(sample.Path, `/\!`)+1:]
		if sample.Status != result.OK || !reflect.DeepEqual(&sample.Views, want[name]) {
			t.Fatalf("%s came back changed: %s", sample.Path, sample.Error)
		}
		names = append(names, name)
	}
	return names
}

func TestGatherFindsTokensBesideTheImages(t *testing.T) {
	samples, files := renderedSamples()
	dir := writeFolder(t, files)
	if names := checkGathered(t, gather(t, dir), samples); !slices.Equal(names, []string{"a.png", "b.png", "c.png"}) {
		t.Errorf("the folder gave %v", names)
	}
	var paths []string
	for _, f := range files {
		paths = append(paths, filepath.Join(dir, f.name))
		if names := checkGathered(t, gather(t, paths[len(paths)-1]), samples); !slices.Equal(names, []string{f.name[:1] + ".png"}) {
			t.Errorf("%s gave %v", f.name, names)
		}
	}
	if names := checkGathered(t, gather(t, paths...), samples); len(names) != len(samples) {
		t.Errorf("all the files by name gave %v", names)
	}
}

func TestGatherFindsTokensInAnArchiveInAnyOrder(t *testing.T) {
	samples, files := renderedSamples()
	dir := writeFolder(t, files)
	kit.Property(t, func(t *rapid.T) {
		var archive bytes.Buffer
		w := zip.NewWriter(&archive)
		for _, f := range rapid.Permutation(files).Draw(t, "order") {
			kit.Must(kit.Must(w.CreateHeader(&zip.FileHeader{Name: f.name})).Write(f.data))
		}
		kit.Check(w.Close())
		got := gather(t, kit.Write(archive.Bytes(), dir, "views.zip"), filepath.Join(dir, "a.png"))
		names := checkGathered(t, got, samples)
		slices.Sort(names)
		if !slices.Equal(names, []string{"a.png", "a.png", "b.png", "c.png"}) || strings.Contains(got[3].Path, "!") {
			t.Fatalf("got %v, ending with %s", names, got[len(got)-1].Path)
		}
	})
}

func TestGatherFailsASampleWithBadTokensOrNoPlot(t *testing.T) {
	_, files := renderedSamples()
	dir := writeFolder(t, files)
	kit.Check(os.Truncate(filepath.Join(dir, "a.tokens"), 100))
	kit.Write(nil, dir, "b.tokens")
	kit.Write(make([]byte, 20000), dir, "c.tokens")
	kit.Write(make([]byte, 8), dir, "d.tokens")
	want := []string{"a.tokens: damaged tokens file", "b.tokens: not a tokens file", "c.tokens: not a tokens file", "its plot is missing"}
	got := gather(t, dir)
	if len(got) != len(want) {
		t.Fatalf("got %d samples", len(got))
	}
	for i, sample := range got {
		if sample.Status != result.Unreadable || !strings.Contains(sample.Error, want[i]) {
			t.Errorf("%s is %s: %q, want %q", sample.Path, sample.Status, sample.Error, want[i])
		}
	}
}
