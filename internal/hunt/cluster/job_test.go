package cluster

import (
	"archive/zip"
	"bytes"
	"encoding/csv"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/malkin-project/malkin/internal/dataset"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/result"
)

func TestMain(m *testing.M) { os.Exit(kit.Main(m)) }

func zipOf(members map[string][]byte) []byte {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		kit.Must(kit.Must(archive.Create(name)).Write(members[name]))
	}
	kit.Check(archive.Close())
	return data.Bytes()
}

func TestEveryFileIsAccountedForOnce(t *testing.T) {
	dir := t.TempDir()
	file := kit.Write(sample("A", 0), dir, "a0")
	kit.Write(zipOf(map[string][]byte{"a1": sample("A", 1), "b": sample("B", 0)}), dir, "two.zip")
	kit.Write(zipOf(map[string][]byte{"c": sample("C", 0)})[:3000], dir, "cut.zip")
	kit.Write(nil, dir, "empty")
	kit.Check(os.Symlink(file, filepath.Join(dir, "link")))
	r := kit.Must(Job{Paths: []string{dir, file, filepath.Join(dir, "missing")}}.Run(t.Context()))
	if len(r.Groups) != 1 || len(r.Groups[0].Members) != 2 || !r.Incomplete() {
		t.Fatalf("got %+v", r)
	}
	if !slices.ContainsFunc(r.Loners, func(f *File) bool { return strings.HasSuffix(f.Path, "two.zip!b") }) {
		t.Error("the unrelated member is no loner")
	}
	statuses := map[string]result.Status{}
	for _, f := range r.Skipped {
		statuses[filepath.Base(f.Path)] = f.Status
	}
	for name, want := range map[string]result.Status{"cut.zip": result.Partial, "empty": result.Empty, "link": result.Unreadable, "missing": result.Unreadable} {
		if statuses[name] != want {
			t.Errorf("%s is %q, want %q", name, statuses[name], want)
		}
	}
}

func TestStringsSetAGroupApart(t *testing.T) {
	var wide []byte
	for _, unit := range utf16.Encode([]rune(" WideMutexOfFamilyA ")) {
		wide = append(wide, byte(unit), 0)
	}
	members := map[string][]byte{"other": []byte(strings.Repeat(" HeldByAStrangerToo ", 9))}
	for i := range 3 {
		text := fmt.Sprintf(" BeaconOfFamilyA HeldByAStrangerToo GetProcAddress OnlyInBuild%d ", i)
		members[fmt.Sprint(i)] = slices.Concat(kit.Bytes("A", 2000), []byte(text), wide)
	}
	r := kit.Must(Job{Paths: []string{kit.Write(zipOf(members), t.TempDir(), "heap.zip")}}.Run(t.Context()))
	got := slices.DeleteFunc(r.Groups[0].Strings, func(text string) bool { return len(text) < minReadable })
	if want := []string{"WideMutexOfFamilyA", "BeaconOfFamilyA"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// saveAsSpreadsheet saves a table as Excel does where the list separator is a semicolon.
func saveAsSpreadsheet(text string) string {
	var saved strings.Builder
	w := csv.NewWriter(&saved)
	w.Comma = ';'
	w.UseCRLF = true
	kit.Check(w.WriteAll(kit.Must(csv.NewReader(strings.NewReader(strings.TrimPrefix(text, "\ufeff"))).ReadAll())))
	return saved.String()
}

func TestTheLabelFileLoadsOnceNamed(t *testing.T) {
	names := []string{"=1+1", "a;=b", "0012", "new\nline", "bad\xff", "space ", "é, \"q\"", "50%41", "bang!", "README", "t.csv"}
	for _, labels := range []string{"groups.csv", "elsewhere/groups.csv", "heap/groups.csv"} {
		dir := t.TempDir()
		t.Chdir(dir)
		kit.Check(os.Mkdir("elsewhere", 0o777))
		members := map[string][]byte{"loner": sample("C", 0), "unnamed": sample("B", 2)}
		for i, name := range names {
			kit.Write(sample("A", i), "heap", name)
			members["in/"+name] = sample("A", 100+i)
		}
		members["inner"] = zipOf(map[string][]byte{"deep": sample("A", 200)})
		kit.Write(zipOf(members), "heap", "archive with no ending")
		kit.Write(sample("B", 0), "heap", "b0")
		r := kit.Must(Job{Paths: []string{"heap"}}.Run(t.Context()))
		kit.Check(r.WriteLabels(labels))
		kit.Check(r.WriteLabels(labels)) // nothing is named yet, so nothing is lost
		file := filepath.Join(dir, labels)
		t.Chdir(t.TempDir())

		if _, err := dataset.Load(t.Context(), []string{file}, dataset.Options{}); err == nil || !strings.Contains(err.Error(), "no group is named yet") {
			t.Errorf("before naming: %v", err)
		}
		text := string(kit.Must(os.ReadFile(file)))
		if strings.Contains(text, ";=") || strings.Contains(text, "\n=") {
			t.Errorf("a cell may be taken for a formula:\n%s", text)
		}
		kit.Write([]byte(saveAsSpreadsheet(strings.ReplaceAll(text, "unnamed-group-1", "Alpha"))), file)
		set := kit.Must(dataset.Load(t.Context(), []string{file}, dataset.Options{}))
		if want := 2*len(names) + 1; len(set.Samples) != want || len(set.Classes) != 1 || len(set.Unreadable) != 0 {
			t.Errorf("%s: %d samples, want %d; classes %v; left out %v", labels, len(set.Samples), want, set.Classes, set.Unreadable)
		}
		if err := r.WriteLabels(file); err == nil {
			t.Error("the user's names were overwritten")
		}
	}
}

func TestAnUnnamedMemberDoesNotTakeItsPackagesLabel(t *testing.T) {
	dir := t.TempDir()
	kit.Write(zipOf(map[string][]byte{"named": sample("A", 0), "unnamed": sample("B", 0)}), dir, "app.zip")
	file := kit.Write([]byte("path,label\napp.zip,App\napp.zip!named,Alpha\napp.zip!unnamed,unnamed-loner\n"), dir, "groups.csv")
	var names []string
	for _, x := range kit.Must(dataset.Load(t.Context(), []string{file}, dataset.Options{})).Samples {
		names = append(names, filepath.Base(x.Name))
	}
	slices.Sort(names)
	if want := []string{"app.zip", "app.zip!named"}; !slices.Equal(names, want) {
		t.Errorf("got %q, want %q", names, want)
	}
}
