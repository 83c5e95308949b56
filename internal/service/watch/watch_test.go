package watch

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/malkin-project/malkin/internal/service/store"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/result"
)

// A rig is a watcher on a real store. No model runs, so people alone decide.
type rig struct {
	*Folder
	t     *testing.T
	store *store.Store
	log   bytes.Buffer
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, store: kit.Must(store.Open(t.Context(), store.Config{Dir: t.TempDir()}))}
	t.Cleanup(r.store.Close)
	r.Folder = &Folder{Path: t.TempDir(), Submit: r.admit, Records: r.store, Log: slog.New(slog.NewTextHandler(&r.log, nil))}
	return r
}

func (r *rig) admit(ctx context.Context, name, source string, content io.Reader) (*store.Sample, error) {
	staged := kit.Must(r.store.Stage(func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	}))
	defer staged.Discard()
	x := &store.Sample{SHA256: staged.SHA256, Name: name, Source: source, Blob: kit.Must(r.store.PutSample(ctx, staged))}
	return x, r.store.Tx(ctx, func(tx store.Tx) error {
		_, queued, err := tx.Admit(ctx, x, "none")
		if err != nil || !queued {
			return err
		}
		score := result.New(name, staged.Size)
		score.SHA256 = x.SHA256
		score.Status = result.OK
		return tx.Finish(ctx, "none", store.Analysis{Result: score})
	})
}

func hashOf(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func (r *rig) write(name, content string) string { return kit.Write([]byte(content), r.Path, name) }

func (r *rig) label(content, label string) {
	kit.Check(r.store.Label(r.t.Context(), "analyst", hashOf(content), label))
}

func (r *rig) release(content string) {
	kit.Check(r.store.Release(r.t.Context(), "analyst", hashOf(content)))
}

func (r *rig) stored(content string) bool {
	_, err := r.store.Sample(r.t.Context(), hashOf(content))
	return err == nil
}

type contents = map[string]string

// expect lets the watcher come to rest, and compares the folder's regular files.
func (r *rig) expect(want contents) {
	r.t.Helper()
	for range 4 {
		r.look(r.t.Context())
	}
	got := contents{}
	kit.Check(filepath.WalkDir(r.Path, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			got[filepath.ToSlash(kit.Must(filepath.Rel(r.Path, path)))] = string(kit.Must(os.ReadFile(path)))
		}
		if err == nil && strings.HasPrefix(d.Name(), asidePrefix) {
			got[path] = "left behind"
		}
		return err
	}))
	if !maps.Equal(got, want) {
		r.t.Fatalf("the folder has %q, want %q\n%s", got, want, &r.log)
	}
}

// quarantined has the watcher remove a new file.
func (r *rig) quarantined(name, content string) {
	r.t.Helper()
	r.write(name, content)
	r.expect(contents{name: content})
	r.label(content, "Alpha")
	r.expect(contents{})
}

// overwrite changes a file in place, and keeps its size and mtime.
func overwrite(path, content string) {
	before := kit.Must(os.Stat(path))
	kit.Check(os.WriteFile(path, []byte(content), 0))
	kit.Check(os.Chtimes(path, time.Time{}, before.ModTime()))
}

func TestTheFolderFollowsEachDecision(t *testing.T) {
	r := newRig(t)
	back := contents{"a/file": "bad"}
	r.quarantined("a/file", "bad")
	r.release("bad")
	r.expect(back)
	kit.Check(r.store.UndoRelease(t.Context(), "analyst", hashOf("bad")))
	r.expect(contents{})
	r.Folder = &Folder{Path: r.Path, Submit: r.Submit, Records: r.Records, Log: r.Log} // a restart
	kit.Check(os.Remove(filepath.Join(r.Path, "a")))
	r.label("bad", "benign")
	r.expect(back)
	r.label("bad", "Beta")
	r.expect(contents{})
	kit.Check(r.store.Allow(t.Context(), store.Allowance{SHA256: hashOf("bad")}))
	r.expect(back)
}

// meddler acts in the middle of a removal.
type meddler struct {
	Records
	beforeCheck, afterCheck func()
}

func (m *meddler) OpenSample(ctx context.Context, x *store.Sample) (*io.SectionReader, io.Closer, error) {
	if m.beforeCheck != nil {
		m.beforeCheck()
		m.beforeCheck = nil
	}
	return m.Records.OpenSample(ctx, x)
}

func (m *meddler) RecordRemoval(ctx context.Context, r store.Removal, blob string) error {
	if m.afterCheck != nil {
		m.afterCheck()
		m.afterCheck = nil
	}
	return m.Records.RecordRemoval(ctx, r, blob)
}

func TestAFileThatTookABadOnesPlaceIsNeverRemoved(t *testing.T) {
	for _, when := range []string{"between looks", "before the check", "after the check"} {
		t.Run(when, func(t *testing.T) {
			r := newRig(t)
			path := r.write("file", "bad")
			r.expect(contents{"file": "bad"})
			r.label("bad", "Alpha")
			switch when {
			case "between looks":
				overwrite(path, "new")
			case "before the check":
				r.Records = &meddler{Records: r.store, beforeCheck: func() { overwrite(path, "new") }}
			default:
				r.Records = &meddler{Records: r.store, afterCheck: func() { r.write("file", "new") }}
			}
			r.expect(contents{"file": "new"})
			if !r.stored("new") {
				t.Error("the new file was not taken in")
			}
		})
	}
}

func TestAReleaseDuringARemovalLeavesTheFile(t *testing.T) {
	r := newRig(t)
	r.write("file", "bad")
	r.expect(contents{"file": "bad"})
	r.label("bad", "Alpha")
	r.Records = &meddler{Records: r.store, afterCheck: func() { r.release("bad") }}
	r.expect(contents{"file": "bad"})
	if events := kit.Must(r.store.Audit(t.Context(), store.AuditQuery{Event: "remove", Limit: 1})); len(events) > 0 {
		t.Errorf("%+v", events)
	}
}

func TestAChangeThatKeepsSizeAndMtimeIsTakenIn(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("this goes by the ctime")
	}
	r := newRig(t)
	path := r.write("file", "old")
	r.expect(contents{"file": "old"})
	time.Sleep(20 * time.Millisecond) // a tick of the file system's clock
	overwrite(path, "new")
	r.expect(contents{"file": "new"})
	if !r.stored("new") {
		t.Error("it was not")
	}
}

func TestAFileStaysUnlessItsBytesAreStored(t *testing.T) {
	r := newRig(t)
	r.write("expired", "old")
	r.expect(contents{"expired": "old"})
	if n := kit.Must(r.store.Expire(t.Context(), time.Now())); n != 1 {
		t.Fatalf("%d expired", n)
	}
	r.write("damaged", "bad")
	r.expect(contents{"expired": "old", "damaged": "bad"})
	blob := kit.Must(r.store.Sample(t.Context(), hashOf("bad"))).Blob
	kit.Check(os.Truncate(filepath.Join(r.store.Dir, "blobs", blob), 33))
	r.label("old", "Alpha")
	r.label("bad", "Alpha")
	r.expect(contents{"damaged": "bad"})
	r.release("old")
	r.expect(contents{"expired": "old", "damaged": "bad"})
}

func TestWhatACrashLeftAsideComesBack(t *testing.T) {
	r := newRig(t)
	r.write(filepath.Join("a", asidePrefix+"1", "file"), "unchecked")
	r.expect(contents{"a/file": "unchecked"})
	if !r.stored("unchecked") {
		t.Error("it was not taken in")
	}
}

func TestAReleaseKeepsModeMtimeAndOwner(t *testing.T) {
	r := newRig(t)
	path := r.write("file", "bad")
	kit.Check(os.Chmod(path, 0o604))
	kit.Check(os.Chtimes(path, time.Time{}, time.Unix(1e9, 123456700)))
	_ = os.Chown(path, 1234, 5678) // which only root may
	before := kit.Must(os.Stat(path))
	r.expect(contents{"file": "bad"})
	r.label("bad", "Alpha")
	r.expect(contents{})
	r.release("bad")
	r.expect(contents{"file": "bad"})
	describe := func(info fs.FileInfo) string {
		user, group := owner(info)
		return fmt.Sprint(info.Mode(), info.ModTime(), user, group)
	}
	if got := describe(kit.Must(os.Stat(path))); got != describe(before) {
		t.Errorf("it is %s, and was %s", got, describe(before))
	}
}

func TestAReleaseFollowsNoLinkAndReplacesNothing(t *testing.T) {
	suffix := ".released-" + hashOf("bad")[:12]
	for name, test := range map[string]struct {
		change func(r *rig, outside string)
		want   contents
	}{
		"its folder is a link": {func(r *rig, outside string) {
			kit.Check(os.RemoveAll(filepath.Join(r.Path, "a")))
			kit.Check(os.Symlink(outside, filepath.Join(r.Path, "a")))
		}, contents{"file" + suffix: "bad"}},
		"its name is a link": {func(r *rig, outside string) {
			kit.Check(os.Symlink(filepath.Join(outside, "target"), filepath.Join(r.Path, "a", "b", "file")))
		}, contents{"a/b/file" + suffix: "bad"}},
		"the watched folder is a link": {func(r *rig, outside string) {
			kit.Check(os.RemoveAll(r.Path))
			kit.Check(os.Symlink(outside, r.Path))
		}, contents{}},
		"its name is taken":  {func(r *rig, _ string) { r.write("a/b/file", "new") }, contents{"a/b/file": "new", "a/b/file" + suffix: "bad"}},
		"it is back already": {func(r *rig, _ string) { r.write("a/b/file", "bad") }, contents{"a/b/file": "bad"}},
	} {
		t.Run(name, func(t *testing.T) {
			r, outside := newRig(t), t.TempDir()
			r.quarantined("a/b/file", "bad")
			test.change(r, outside)
			r.release("bad")
			r.expect(test.want)
			if written := kit.Must(os.ReadDir(outside)); len(written) > 0 {
				t.Errorf("written outside: %v", written)
			}
		})
	}
}

func TestTheLongestNameComesBack(t *testing.T) {
	r := newRig(t)
	name := strings.Repeat("n", 255)
	r.quarantined(name, "bad")
	r.write(name, "new")
	r.release("bad")
	r.expect(contents{name: "new", name[:233] + ".released-" + hashOf("bad")[:12]: "bad"})
}

func TestAnUnfinishedNameOnlyWaitsLonger(t *testing.T) {
	r := newRig(t)
	r.Settle = time.Hour
	names := contents{"whole": "1", "a.PART": "2", ".malkin-partial-a": "3"}
	for name, content := range names {
		r.write(name, content)
	}
	r.expect(names)
	wait := func(d time.Duration) {
		for _, e := range r.files {
			e.due = e.due.Add(-d)
		}
		r.expect(names)
	}
	wait(r.Settle)
	if !r.stored("1") || r.stored("2") || r.stored("3") {
		t.Error("only the whole file should be in")
	}
	wait(unfinishedPatience * r.Settle)
	if !r.stored("2") || !r.stored("3") {
		t.Error("an abandoned file was passed over")
	}
}

func TestWhatIsNotScannedIsLoggedOnce(t *testing.T) {
	r := newRig(t)
	kit.Check(os.Symlink("nowhere", filepath.Join(r.Path, "link")))
	r.expect(contents{})
	kit.Check(os.RemoveAll(r.Path))
	r.look(t.Context())
	r.look(t.Context())
	for _, warning := range []string{"not a regular file", "until the folder is back"} {
		if n := strings.Count(r.log.String(), warning); n != 1 {
			t.Errorf("%q was logged %d times", warning, n)
		}
	}
	r.quarantined("file", "bad")
}
