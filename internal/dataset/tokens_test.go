package dataset

import (
	"bytes"
	"crypto/sha256"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/progress"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/tlsh"
	"github.com/malkin-project/malkin/internal/view"
)

func render(t *testing.T, dir string) string {
	out := filepath.Join(t.TempDir(), "views")
	kit.Must(Render(t.Context(), []string{dir}, out, view.DefaultWidth, intake.Options{}, progress.Reporter{}, func(p Problem) { t.Error(p) }))
	return out
}

func TestRawFilesKeepWhatAScanSees(t *testing.T) {
	dir := t.TempDir()
	kit.Write(kit.Bytes("large", 300_000), dir, "A", "large")
	kit.Write(make([]byte, 100), dir, "B", "zeros.tokens")
	for _, withTLSH := range []bool{false, false, true, true} { // each from the file, and then from the cache
		s := kit.Must(Load(t.Context(), []string{dir}, Options{TLSH: withTLSH}))
		if !s.Tokens || len(s.Samples) != 2 {
			t.Fatalf("%s; tokens: %v", census(s), s.Tokens)
		}
		for i, x := range s.Samples {
			data := kit.Must(os.ReadFile(x.File))
			var hash tlsh.Hash
			want := kit.Must(view.Read(bytes.NewReader(data), int64(len(data)), view.DefaultWidth, &hash))
			if !reflect.DeepEqual(kit.Must(s.Views(i)), want) || !reflect.DeepEqual(kit.Must(s.TokensOf(i)), want.Tokens) {
				t.Errorf("%s: its views or tokens differ", x.Name)
			}
			if x.SHA256 != sha256.Sum256(data) || withTLSH && x.TLSH != hash.Digest() {
				t.Errorf("%s: %x, %v", x.Name, x.SHA256, x.TLSH)
			}
		}
	}
}

func TestViewsCarryTokensInEveryLayout(t *testing.T) {
	dir := tree(t, "A/a A/b.tokens B/c")
	kit.Write(make([]byte, 100), dir, "B", "d") // whose tokens file is smaller than any sample
	files, folders := load(dir), render(t, dir)
	kit.Run(t, filepath.Dir(folders), "zip", "-qr", "views.zip", "views")
	flat := t.TempDir()
	kit.Run(t, folders, "sh", "-ec", `cp A/* B/* "$0"`, flat)
	table := kit.Write([]byte("id,label\na,A\nb.tokens.png,A\nc.png,B\nd,B\n"), flat, "labels.csv")
	for _, path := range []string{folders, folders + ".zip", flat, table} {
		s := load(path)
		if !s.Tokens || len(s.Unreadable) > 0 || !slices.Equal(digests(s), digests(files)) {
			t.Fatalf("%s: %s, %v", path, census(s), s.Unreadable)
		}
		for i, x := range s.Samples {
			want := kit.Must(files.TokensOf(i)).Smallest()
			if !reflect.DeepEqual(kit.Must(s.TokensOf(i)), want) || !reflect.DeepEqual(kit.Must(s.Views(i)).Tokens, want) || x.SHA256 != [32]byte{} {
				t.Errorf("%s has other tokens than its file, or a hash", x.Name)
			}
		}
	}
}

func TestMissingAndDamagedTokens(t *testing.T) {
	dir := render(t, tree(t, "A/a A/b B/c"))
	kit.Check(os.Remove(filepath.Join(dir, "A", "a.tokens")))
	kit.Check(os.Truncate(filepath.Join(dir, "A", "b.tokens"), 100))
	var notes string
	s := kit.Must(Load(t.Context(), []string{dir}, Options{Progress: progress.Reporter{OnNote: func(text string) { notes += text + "\n" }}}))
	if s.Tokens || census(s) != "views [A:1 B:1] 1" || kit.Must(s.TokensOf(0)) != nil || kit.Must(s.TokensOf(1)) == nil {
		t.Error(census(s))
	}
	if !strings.Contains(notes, "b.tokens: damaged tokens file") || !strings.Contains(notes, "1 of 2 samples have no .tokens file") {
		t.Error(notes)
	}
}

func TestOneLabelForEverySample(t *testing.T) {
	dir := tree(t, "A/a A/b.txt B/c README loose")
	views := render(t, dir)
	kit.Run(t, dir, "sh", "-ec", "zip -qr ../all.zip A B; cp ../all.zip ../app.apk; : > ../empty; printf 'path,label\nset/A/a,X\nset/B/c,\n' > ../labels.csv")
	t.Chdir(dir)
	view := filepath.Join(views, "A", "a")
	for paths, want := range map[string]string{
		"A/a":                    "files [New:1] 0",
		"A/a ./A/a A/b.txt B":    "files [New:3] 0",
		"README":                 "files [New:1] 0",
		".":                      "files [New:4] 0",
		"../all.zip":             "files [New:3] 0",
		"../app.apk":             "files [New:1] 0",
		"../labels.csv":          "files [New:2] 0",
		"A/a ../empty":           "files [New:1] 1",
		"VIEW.png":               "views [New:1] 0",
		"VIEW.tokens VIEW.png B": "views [New:2] 0",
		"A/a gone":               "gone: ",
		"../empty":               "empty: the file is empty",
	} {
		list := strings.Fields(paths)
		for i := range list {
			list[i] = strings.ReplaceAll(list[i], "VIEW", view)
		}
		s, err := Load(t.Context(), list, Options{Label: "New", Apart: true})
		if err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", paths, err, want)
		} else if err == nil && (census(s) != want || !s.Tokens) {
			t.Errorf("%s: got %s, want %s; tokens: %v", paths, census(s), want, s.Tokens)
		}
	}
}

func TestReadingKnowsItsTotal(t *testing.T) {
	dir := tree(t, "A/a A/b B/c B/Thumbs.db .git/x README")
	kit.Run(t, dir, "zip", "-qr", "../set.zip", ".")
	for path, want := range map[string][2]int{dir: {3, 3}, render(t, dir): {3, 3}, dir + ".zip": {3, 0}} {
		var last [2]int
		kit.Must(Load(t.Context(), []string{path}, Options{Progress: progress.Reporter{OnStep: func(_ string, done, total int) { last = [2]int{done, total} }}}))
		if last != want {
			t.Errorf("%s: got %v, want %v", path, last, want)
		}
	}
}
