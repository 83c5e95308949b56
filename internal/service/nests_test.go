package service_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"testing"

	"pgregory.net/rapid"

	"github.com/malkin-project/malkin/internal/cli"
	"github.com/malkin-project/malkin/internal/service"
	"github.com/malkin-project/malkin/internal/service/store"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/testkit/nest"
	"github.com/malkin-project/malkin/result"
)

// scanCommand runs malkin scan on one file, and returns its exit code and the file's own result.
func scanCommand(t *testing.T, modelPath, path string) (exit int, last result.Result) {
	var out bytes.Buffer
	exit = cli.Run(t.Context(), []string{"scan", "--model", modelPath, "--format", "json", "--facts=false", path}, nil, &out, io.Discard)
	var results []result.Result
	kit.Check(json.Unmarshal(out.Bytes(), &results))
	return exit, results[len(results)-1]
}

func TestANamedFileGetsThroughNoWayIn(t *testing.T) {
	m, _ := trained()
	modelPath := kit.Write(modelFile(m), t.TempDir(), "made-up.malkin")
	watched := t.TempDir()
	// Each way in has a service of its own, so that none answers from what another stored.
	overHTTP := start(t, store.Config{Dir: t.TempDir()})
	overClamd := start(t, store.Config{Dir: t.TempDir()}, withClamd)
	watcher := start(t, store.Config{Dir: t.TempDir()}, func(c *service.Config) { c.Watch = []string{watched} })

	dropped := map[string][]byte{}
	kit.Property(t, func(rt *rapid.T) {
		// A new payload each time, since a service holds on to a hash that it has quarantined.
		name, data := nest.Wrap(rt, append([]byte{1}, sample("Alpha", len(dropped))...), sample("benign", 0), sample("benign", 1))
		folder := fmt.Sprint(len(dropped))
		dropped[kit.Write(data, watched, folder, name)] = data

		exit, byCommand := scanCommand(t, modelPath, kit.Write(data, t.TempDir(), name))
		if exit != 1 || byCommand.Family.Verdict != "Alpha" || byCommand.Action != result.Quarantine {
			rt.Errorf("the command exits with %d: %s, %s", exit, byCommand.Family.Verdict, byCommand.Action)
		}
		if byHTTP := overHTTP.analyse(name, data); byHTTP.Family.Verdict != "Alpha" || byHTTP.Action != result.Quarantine {
			rt.Errorf("HTTP: %s, %s", byHTTP.Family.Verdict, byHTTP.Action)
		}
		if reply := overClamd.instream(data); reply != "Malkin.Alpha FOUND" {
			rt.Errorf("clamd: %s", reply)
		}
	})
	for path, data := range dropped {
		eventually(t, path+" was taken out of the watched folder", func() bool {
			_, err := os.Lstat(path)
			return errors.Is(err, fs.ErrNotExist)
		})
		if byWatcher := fetch[store.Sample](watcher, "GET samples/"+hashOf(data), nil); byWatcher.Action != result.Quarantine {
			t.Errorf("%s: the watcher's service says %s", path, byWatcher.Action)
		}
	}
}
