package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/santhosh-tekuri/jsonschema/v6"

	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/testkit/browser"
	"github.com/malkin-project/malkin/result"
)

type isolated struct{ *testing.M }

func (m isolated) Run() int { return kit.Main(m.M) }

func TestMain(m *testing.M) { testscript.Main(isolated{m}, map[string]func(){"malkin": main}) }

// shared is a folder with made-up families in data, and m.malkin trained on them.
var shared = sync.OnceValue(func() string {
	dir := filepath.Join(kit.Must(os.UserCacheDir()), "shared")
	command := exec.Command("malkin", "train", "--epochs", "10", kit.Families(filepath.Join(dir, "data"), 50, "Alpha", "Beta", "clean"), "-o", filepath.Join(dir, "m.malkin"))
	kit.Must(command.Output())
	return dir
})

func TestScripts(t *testing.T) {
	voter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"message":{"content":"{\"label\":\"Worm\"}"},"prompt_eval_count":10,"eval_count":1}`)
	}))
	t.Cleanup(voter.Close)
	compiler := jsonschema.NewCompiler()
	kit.Check(compiler.AddResource("result.json", kit.Must(jsonschema.UnmarshalJSON(strings.NewReader(result.JSONSchema)))))
	schema := compiler.MustCompile("result.json")
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true,
		Setup: func(e *testscript.Env) error {
			e.Vars = append(e.Vars, "XDG_CACHE_HOME="+e.WorkDir+"/.cache", "HOME="+e.WorkDir, "M="+shared()+"/m.malkin", "DATA="+shared()+"/data", "VOTER="+voter.URL)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits CODE ARG...: runs malkin, which must end with that code.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				code := 0
				if e, ok := errors.AsType[*exec.ExitError](ts.Exec("malkin", args[1:]...)); ok {
					code = e.ExitCode()
				}
				if strconv.Itoa(code) != args[0] {
					ts.Fatalf("exit code %d", code)
				}
			},
			// sample FAMILY PATH: writes a sample that the model has not seen. The path may have Go's escapes.
			"sample": func(ts *testscript.TestScript, _ bool, args []string) {
				data, _ := kit.Sample(args[0], 100)
				kit.Write(data, ts.MkAbs(kit.Must(strconv.Unquote(`"`+args[1]+`"`))))
			},
			// samples FAMILY N DIR: writes a family's first samples.
			"samples": func(ts *testscript.TestScript, _ bool, args []string) {
				for i := range kit.Must(strconv.Atoi(args[1])) {
					data, _ := kit.Sample(args[0], i)
					kit.Write(data, ts.MkAbs(args[2]), fmt.Sprint(args[0], "-", i))
				}
			},
			// conforms: each line of the output is a result by the JSON Schema.
			"conforms": func(ts *testscript.TestScript, _ bool, _ []string) {
				for line := range strings.Lines(ts.ReadFile("stdout")) {
					ts.Check(schema.Validate(kit.Must(jsonschema.UnmarshalJSON(strings.NewReader(line)))))
				}
			},
		},
	})
}

func TestPagesInABrowser(t *testing.T) {
	const markup = `</code></pre><script>document.title="run"</script><img src=x onerror="document.title='run'">`
	dir, tab := t.TempDir(), browser.Open(t)
	data, offset := kit.Sample("Alpha", 100)
	copy(data[offset+kit.BlockSize/2:], "\x00"+markup+"\x00")
	other, _ := kit.Sample("Beta", 100)
	model := filepath.Join(shared(), "m.malkin")
	kit.Run(t, dir, "malkin", "explain", "-m", model, kit.Write(data, dir, "<b>.exe"), kit.Write(other, dir, "other"), "-o", "explain.html")
	kit.Run(t, dir, "malkin", "eval", "-m", model, filepath.Join(shared(), "data"), "--report", "eval.html")
	for page, holds := range map[string]string{
		"explain": fmt.Sprintf(`document.querySelectorAll("article").length == 2 && document.body.innerText.includes(%q) && document.body.innerText.includes("<b>.exe")`, markup),
		"eval":    `document.querySelectorAll("svg polyline").length == 6 && document.querySelector(".matrix .shade5")`,
	} {
		path := filepath.Join(dir, page+".html")
		if html := kit.Must(os.ReadFile(path)); bytes.Contains(html, []byte("<script")) || bytes.Contains(html, []byte(`="http`)) {
			t.Errorf("%s has a script, or is not self-contained", page)
		}
		tab.Do(chromedp.Navigate("file://" + path))
		tab.Until(holds + ` && document.title != "run" && [...document.images].every(i => i.naturalWidth > 0)`)
		tab.Photograph(page)
	}
}
