package train

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	kit "github.com/malkin-project/malkin/internal/testkit"
)

const mockCommit = "0123456789abcdef0123456789abcdef01234567"

// setHubEnv gives a test a home folder, and of the hub's variables only those assigned. It returns the folder.
func setHubEnv(t *testing.T, assignments string) string {
	home := t.TempDir()
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		for _, prefix := range []string{"HF_", "HUGGING", "TRANSFORMERS_", "XDG_CACHE_HOME"} {
			if strings.HasPrefix(name, prefix) {
				t.Setenv(name, "")
			}
		}
	}
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	for assignment := range strings.FieldsSeq(assignments) {
		name, value, _ := strings.Cut(assignment, "=")
		t.Setenv(name, value)
	}
	return home
}

// mockHub serves owner/name to the holder of the token "secret", and counts the requests.
func mockHub(t *testing.T) *atomic.Int32 {
	requests := new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		switch {
		case r.Header.Get("Authorization") != "Bearer secret":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/api/models/owner/name/revision/main":
			fmt.Fprintf(w, `{"sha": %q}`, mockCommit)
		case r.URL.Path == "/owner/name/resolve/"+mockCommit+"/model.safetensors":
			w.Header().Set("ETag", `"tag"`)
			fmt.Fprint(w, "weights")
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	t.Setenv("HF_ENDPOINT", server.URL)
	return requests
}

// The expected values are those of huggingface_hub 2.9.0.
func TestHubSettings(t *testing.T) {
	const usual = ".cache/huggingface/hub"
	for assignments, want := range map[string]hubSettings{
		"":                                 {cache: usual},
		"XDG_CACHE_HOME=~/x":               {cache: "x/huggingface/hub"},
		"XDG_CACHE_HOME=~/x HF_HOME=~/h":   {cache: "h/hub", token: "stored"},
		"HF_HOME=~/h HF_HUB_CACHE=$HOME/c": {cache: "c", token: "stored"},
		"HUGGINGFACE_HUB_CACHE=~/old":      {cache: "old"},
		"HF_HOME=~/h HF_TOKEN=own":         {cache: "h/hub", token: "own"},
		"HF_TOKEN_PATH=~/h/token":          {cache: usual, token: "stored"},
		"HF_HUB_OFFLINE=1":                 {cache: usual, offline: true},
		"HF_HUB_OFFLINE=Yes":               {cache: usual, offline: true},
		"HF_HUB_OFFLINE=0":                 {cache: usual},
		"TRANSFORMERS_OFFLINE=on":          {cache: usual, offline: true},

		"HF_TOKEN=own HF_HUB_DISABLE_IMPLICIT_TOKEN=true": {cache: usual},
	} {
		home := setHubEnv(t, assignments)
		kit.Write([]byte("stored\n"), home, "h", "token")
		want.cache = filepath.Join(home, want.cache)
		got := hubSettingsFromEnv()
		got.cache = filepath.Clean(got.cache)
		if got != want {
			t.Errorf("%s: got %+v, want %+v", assignments, got, want)
		}
	}
}

func TestOfflineFindsOnlyWhatWasFetchedBefore(t *testing.T) {
	home := setHubEnv(t, "HF_HOME=~/h HF_HUB_OFFLINE=1")
	kit.Write([]byte("secret\n"), home, "h", "token")
	requests := mockHub(t)
	_, err := new(run).hubWeights(t.Context(), "owner/name")
	if !strings.Contains(fmt.Sprint(err), "not in the cache at "+filepath.Join(home, "h", "hub")) || requests.Load() != 0 {
		t.Errorf("%v, after %d requests", err, requests.Load())
	}

	t.Setenv("HF_HUB_OFFLINE", "")
	fetched := kit.Must(new(run).hubWeights(t.Context(), "owner/name"))
	if !strings.HasPrefix(filepath.Clean(fetched), filepath.Join(home, "h", "hub")) || string(kit.Must(os.ReadFile(fetched))) != "weights" {
		t.Error(fetched)
	}

	t.Setenv("HF_HUB_OFFLINE", "1")
	requests.Store(0)
	cached, err := new(run).hubWeights(t.Context(), "owner/name")
	if err != nil || cached != filepath.Clean(fetched) || requests.Load() != 0 {
		t.Errorf("%s, %v, after %d requests", cached, err, requests.Load())
	}
}

func TestWeightsThatPythonCachedNeedNoConnection(t *testing.T) {
	for _, offline := range []string{"0", "1"} {
		home := setHubEnv(t, "HF_HUB_CACHE=~ HF_HUB_OFFLINE="+offline)
		requests := mockHub(t)
		kit.Write([]byte(mockCommit), home, "models--owner--name", "refs", "main")
		kit.Write([]byte("stale"), home, "models--owner--name", "snapshots", "0000", hubFile)
		want := kit.Write([]byte("weights"), home, "models--owner--name", "snapshots", mockCommit, hubFile)
		got, err := new(run).hubWeights(t.Context(), "owner/name")
		if err != nil || got != want || requests.Load() != 0 {
			t.Errorf("%s, %v, after %d requests", got, err, requests.Load())
		}
	}
}
