package service_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/malkin-project/malkin/internal/service"
	"github.com/malkin-project/malkin/internal/service/store"
	kit "github.com/malkin-project/malkin/internal/testkit"
)

// checkKept fails unless today's JSON has all that the released one had. It may have more fields.
func checkKept(t *testing.T, where string, released, today any) {
	t.Helper()
	switch released := released.(type) {
	case map[string]any:
		fields, _ := today.(map[string]any)
		for name, value := range released {
			checkKept(t, where+"."+name, value, fields[name])
		}
	case []any:
		items, _ := today.([]any)
		if len(items) != len(released) {
			t.Errorf("%s has %d items, and had %d", where, len(items), len(released))
			return
		}
		for i, item := range released {
			checkKept(t, fmt.Sprint(where, ".", i), item, items[i])
		}
	default:
		if released != today {
			t.Errorf("%s is %v, and was %v", where, today, released)
		}
	}
}

// download returns a sample's bytes.
func (c *client) download(t *testing.T, sha256 string) []byte {
	zipped := kit.Write(c.expect(http.StatusOK, "GET samples/"+sha256+"/download", nil), t.TempDir(), "sample.zip")
	return kit.Run(t, "", "unzip", "-p", "-P", "infected", zipped)
}

// testdata/schema1.sh made the folder and the answers.
func TestAReleasedDataFolderOpensWhole(t *testing.T) {
	dir := t.TempDir()
	kit.Run(t, "", "tar", "-xzf", kit.Must(filepath.Abs("testdata/schema1.tar.gz")), "-C", dir)
	answer := func(name string) string { return filepath.Join(dir, "answers", name) }
	st := store.Config{Dir: filepath.Join(dir, "data")}
	c := start(t, st, func(c *service.Config) { c.ModelFile, c.Token = nil, "" })

	for _, list := range []string{"audit", "models", "allowed", "tokens"} {
		checkKept(t, list, kit.JSON[any](answer(list)), fetch[any](c, "GET "+list, nil))
	}

	// A label changed no action then.
	changed := map[string][2]string{
		"labelled-benign": {"pass", "labelled benign by admin"},
		"labelled-family": {"quarantine", "labelled Gamma by admin"},
	}
	samples := kit.Must(filepath.Glob(answer("sample-*")))
	for _, path := range samples {
		released := kit.JSON[map[string]any](path)
		name, sha256 := released["name"].(string), released["sha256"].(string)
		if now, ok := changed[filepath.Base(name)]; ok {
			released["action"], released["action_reason"] = now[0], now[1]
		}
		if name == "archive.zip" { // which now takes its lead's verdict
			delete(released, "family")
		}
		checkKept(t, name, released, fetch[any](c, "GET samples/"+sha256, nil))
		if hashOf(c.download(t, sha256)) != sha256 {
			t.Errorf("%s has other bytes", name)
		}
	}
	if n := len(fetch[store.Page](c, "GET samples", nil).Samples); n != 11 || len(samples) != 11 {
		t.Errorf("%d samples and %d answers, want 11", n, len(samples))
	}

	statuses := map[store.Role][2]int{store.Submitter: {403, 403}, store.Analyst: {200, 403}, store.Admin: {200, 200}}
	for line := range bytes.Lines(kit.Must(os.ReadFile(filepath.Join(dir, "tokens.jsonl")))) {
		var made struct {
			Role  store.Role
			Token string
		}
		kit.Check(json.Unmarshal(line, &made))
		holder := *c
		holder.token = made.Token
		holder.expect(http.StatusOK, "GET /metrics", nil)
		holder.expect(statuses[made.Role][0], "GET models", nil)
		holder.expect(statuses[made.Role][1], "GET tokens", nil)
	}

	models := kit.JSON[[]store.Model](answer("models"))
	second, first := models[0].ID, models[1].ID
	firstFile := c.expect(http.StatusOK, "GET models/"+first+"/download", nil)
	c.stop()
	c = start(t, st, func(c *service.Config) { c.ModelFile = firstFile })
	checkKept(t, "models, with the old --model", kit.JSON[any](answer("models")), fetch[any](c, "GET models", nil))
	quarantined := c.download(t, kit.JSON[store.Sample](answer("sample-quarantined")).SHA256)
	if f := c.analyse("again", quarantined).Family; f.Model != second || f.Best != "Alpha" {
		t.Errorf("the live model says %+v", f)
	}
	c.expect(http.StatusOK, "POST models/rollback", nil)
	if f := c.analyse("again", quarantined).Family; f.Model != first || f.Verdict != "Alpha" {
		t.Errorf("after the rollback: %+v", f)
	}
	c.stop()

	s := kit.Must(store.Open(t.Context(), st))
	defer s.Close()
	removed := kit.JSON[store.Sample](answer("sample-removed")).SHA256
	if due := kit.Must(s.RemovalsToUndo(t.Context(), "/tmp/inbox/")); len(due) != 0 {
		t.Errorf("no one released %+v", due)
	}
	kit.Check(s.Release(t.Context(), "analyst", removed))
	due := kit.Must(s.RemovalsToUndo(t.Context(), "/tmp/inbox/"))
	if len(due) != 1 || !strings.HasSuffix(due[0].Path, "/mail/removed") || due[0].Mode != 0o640 || !due[0].Modified.IsZero() || due[0].User != -1 {
		t.Errorf("to be put back: %+v", due)
	}
}
