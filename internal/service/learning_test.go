package service_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/service"
	"github.com/malkin-project/malkin/internal/service/store"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/testkit/browser"
)

func (c *client) teach(family, label string, n int) {
	for i := range n {
		c.analyse(fmt.Sprint(family, i), sample(family, i))
		c.label(sample(family, i), label)
	}
}

func (c *client) retrain() store.Model {
	c.t.Helper()
	c.expect(http.StatusAccepted, "POST models/retrain", nil)
	var last store.Event
	eventually(c.t, "retraining ended", func() bool {
		last = fetch[[]store.Event](c, "GET audit?limit=1", nil)[0]
		return last.Subject == "ended"
	})
	if strings.HasPrefix(last.Detail, "failed") {
		c.t.Fatal(last.Detail)
	}
	return fetch[[]store.Model](c, "GET models", nil)[0]
}

func TestAModelThatPassesTheGateGoesLiveAndCanBeRolledBack(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		_, data := trained()
		oldFile, oldID := variant("lenient", func(m *model.Model) { m.Card.MaxFalsePositives = 0.5 }) // which a few clean files can show
		withData := func(c *service.Config) {
			c.ModelFile = oldFile
			c.Jobs.TrainingData = []string{data}
			c.Jobs.MaxUpload = 16 << 20
		}
		c := start(t, st, withData)
		c.expect(http.StatusConflict, "POST models/retrain", nil)
		c.expect(http.StatusConflict, "POST models/rollback", nil)
		c.teach("Gamma", "Gamma", 30)
		m := c.retrain()
		if m.State != store.Live || !slices.Contains(m.Classes, "Gamma") {
			t.Fatalf("%+v", m)
		}
		c.stop()
		c = start(t, st, withData) // with the old model named again
		if f := c.analyse("again", sample("Gamma", 0)).Family; f.Best != "Gamma" || f.Model != m.ID {
			t.Errorf("after the promotion: %+v", f)
		}
		c.expect(http.StatusOK, "POST models/rollback", nil)
		if f := c.analyse("again", sample("Gamma", 0)).Family; f.Model != oldID {
			t.Errorf("after the rollback: %+v", f)
		}
		file := c.expect(http.StatusOK, "GET models/"+m.ID+"/download", nil)
		c.expect(http.StatusConflict, "POST models", form{{"m", string(file)}})
		c.expect(http.StatusBadRequest, "POST models", form{{"m", string(file[:len(file)/2])}})
	})
}

func TestLabelsThatHarmAnOldFamilyFailTheGate(t *testing.T) {
	_, data := trained()
	c := start(t, store.Config{Dir: t.TempDir()}, func(c *service.Config) { c.Jobs.TrainingData = []string{data} })
	c.teach("Alpha", "Wrong", 100)
	if m := c.retrain(); m.State != store.Rejected {
		t.Errorf("%+v", m)
	}
}

func TestAModelThatWouldTurnQuarantineOffWaits(t *testing.T) {
	old, data := trained()
	c := start(t, store.Config{Dir: t.TempDir()}, func(c *service.Config) { c.Jobs.TrainingData = []string{data} })
	c.teach("Gamma", "Gamma", 30)
	m := c.retrain()
	report := strings.Join(m.Report, " ")
	if m.State != store.Waiting || !strings.Contains(report, "turn quarantine off") || !strings.Contains(report, "takes 299 distinct") {
		t.Errorf("%+v", m)
	}
	if f := c.analyse("new", sample("Alpha", 0)).Family; f.Model != old.ID() {
		t.Errorf("%s is live", f.Model)
	}
}

func TestANewModelBringsNoRemovedFileBack(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		dir, data := t.TempDir(), sample("Alpha", 0)
		path := kit.Write(data, dir, "file")
		gone := func() bool {
			_, err := os.Stat(path)
			return os.IsNotExist(err)
		}
		watching := func(c *service.Config) { c.Watch = []string{dir} }
		c := start(t, st, watching)
		eventually(t, "the file was removed", gone)
		c.stop()
		file, id := variant("never-quarantines", func(m *model.Model) { m.Quarantine = nil })
		c = start(t, st, watching, func(c *service.Config) { c.ModelFile = file })
		if f := c.analyse("again", data).Family; f.Model != id {
			t.Fatalf("%s analysed it", f.Model)
		}
		kit.Write(sample("benign", 0), dir, "later")
		eventually(t, "the watcher had looked again", func() bool { return len(fetch[store.Page](c, "GET samples", nil).Samples) == 2 })
		if !gone() || count(t, openDatabase(t, st), `audit WHERE event = 'restore'`) > 0 {
			t.Fatal("the file came back")
		}
		c.label(data, "benign")
		eventually(t, "a person brought it back", func() bool { return !gone() })
	})
}

// withUnknownField returns a model's file with a field in its manifest that writing the model again would lose.
func withUnknownField(file []byte) []byte {
	var changed bytes.Buffer
	w := zip.NewWriter(&changed)
	for _, entry := range kit.Must(zip.NewReader(bytes.NewReader(file), int64(len(file)))).File {
		content := kit.Must(io.ReadAll(kit.Must(entry.Open())))
		if entry.Name == "model.json" {
			content = append([]byte(`{"of_another_release": 1,`), content[1:]...)
		}
		kit.Must(kit.Must(w.CreateHeader(&zip.FileHeader{Name: entry.Name})).Write(content))
	}
	kit.Check(w.Close())
	return changed.Bytes()
}

func TestAModelIsKeptAsTheBytesThatWereGiven(t *testing.T) {
	st := store.Config{Dir: t.TempDir()}
	files := map[string][]byte{}
	var ids []string
	for _, name := range []string{"named", "uploaded"} {
		file, _ := variant(name, func(*model.Model) {})
		file = withUnknownField(file)
		id := kit.Must(model.Read(bytes.NewReader(file), int64(len(file)))).ID()
		files[id] = file
		ids = append(ids, id)
	}
	named := func(c *service.Config) {
		c.ModelFile = files[ids[0]]
		c.Jobs.MaxUpload = 16 << 20
	}
	c := start(t, st, named)
	c.expect(http.StatusOK, "POST models", form{{"m", string(files[ids[1]])}})
	c.expect(http.StatusOK, "POST models/"+ids[1]+"/promote", nil)
	c.stop()
	// A file that the store has lost comes back when it is given again.
	kit.Check(os.Remove(kit.Must(filepath.Glob(filepath.Join(st.Dir, "blobs", "models", hashOf([]byte(ids[0]))+"*")))[0]))
	c = start(t, st, named)
	for id, file := range files {
		if !bytes.Equal(c.expect(http.StatusOK, "GET models/"+id+"/download", nil), file) {
			t.Errorf("%s has other bytes", id)
		}
	}
	if models := fetch[[]store.Model](c, "GET models", nil); len(models) != 2 || models[0].ID != ids[1] || models[0].State != store.Live {
		t.Errorf("%+v", models)
	}
	withNUL, _ := variant("a\x00b", func(*model.Model) {})
	c.expect(http.StatusBadRequest, "POST models", form{{"m", string(withNUL)}})
}

// shortcut presses a key without typing it. chromedp types even when the page has prevented that, as a keyboard does not.
func shortcut(key string) chromedp.Action[chromedp.Void] {
	return chromedp.KeyEvent(key, func(p *input.DispatchKeyEventParams) { p.Text, p.UnmodifiedText = "", "" })
}

func TestInABrowser(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c, tab, dir := start(t, st), browser.Open(t), t.TempDir()
		shows := func(text string) { t.Helper(); tab.Until(fmt.Sprintf("document.body.innerText.includes(%q)", text)) }
		c.teach("Gamma", "Gamma", 20)
		c.analyse("invoice.exe", sample("Alpha", 0))

		tab.Do(chromedp.Navigate(c.URL))
		shows("Log in")
		tab.Photograph("login")
		tab.Do(chromedp.SendKeys(chromedp.CSS("[name=token]"), token+"\r"))
		shows("least certain first")

		const hostile = "<img src=x onerror=document.title='run'>.exe"
		tab.Do(chromedp.SetUploadFiles(chromedp.CSS("#files"), []string{kit.Write(sample("Gamma", 20), dir, hostile)}))
		shows("Regions, the most important first")
		tab.Until(fmt.Sprintf(`document.querySelector(".path").textContent == %q && !document.querySelector("img[src=x]")`, hostile))
		tab.Photograph("sample")

		tab.Do(chromedp.Navigate(c.URL))
		tab.Until(`document.dispatchEvent(new DragEvent("drop", {dataTransfer: (d => (d.items.add(new File(["dropped ".repeat(99)], "dropped.txt")), d))(new DataTransfer())})) || true`)
		tab.Until(`document.querySelector(".path")?.textContent == "dropped.txt" && document.querySelector("[data-key=c]")`)
		tab.Do(chromedp.Navigate(c.URL))
		shows("dropped.txt")
		tab.Photograph("review")

		tab.Do(chromedp.KeyEvent("j"), chromedp.KeyEvent("\r"))
		certainty := func(data []byte) float64 {
			f := fetch[store.Sample](c, "GET samples/"+hashOf(data), nil).Family
			return f.Confidence / f.Distance
		}
		queue := [][2]string{{"dropped.txt", "unknown"}, {hostile, "Gamma"}}
		if certainty(sample("Gamma", 20)) < certainty([]byte(strings.Repeat("dropped ", 99))) {
			slices.Reverse(queue)
		}
		for _, next := range queue {
			tab.Until(fmt.Sprintf(`document.querySelector(".path")?.textContent == %q`, next[0]))
			tab.Do(shortcut("r"), chromedp.KeyEvent(next[1]+"\r"))
		}
		shows("Nothing here")
		tab.Do(chromedp.Navigate(c.URL+"/samples/"+hashOf(sample("Alpha", 0))), chromedp.KeyEvent("c"))
		shows("Nothing here")
		for data, want := range map[*[]byte]string{new(sample("Gamma", 20)): "Gamma", new(sample("Alpha", 0)): "Alpha"} {
			if got := fetch[store.Sample](c, "GET samples/"+hashOf(*data), nil).Label; got != want {
				t.Errorf("the label is %q, want %q", got, want)
			}
		}

		tab.Do(chromedp.Navigate(c.URL+"/models"), chromedp.Click(chromedp.CSS("#retrain")))
		shows("it waits for an admin") // there is no training data to test the old families on
		tab.Photograph("models")
		tab.Do(chromedp.Click(chromedp.CSS(".waiting .promote")))
		tab.Until(`document.querySelector(".model.live").innerText.includes("Gamma")`)
		if best := c.analyse("new", sample("Gamma", 21)).Family.Best; best != "Gamma" {
			t.Errorf("the promoted model says %s", best)
		}
		tab.Do(chromedp.Click(chromedp.CSS("#rollback")))
		tab.Until(`!document.querySelector(".model.live").innerText.includes("Gamma")`)
		for _, page := range []string{"dashboard", "samples"} {
			tab.Do(chromedp.Navigate(c.URL + "/" + page))
			shows("Alpha")
			tab.Photograph(page)
		}
		tab.Do(chromedp.Click(chromedp.CSS("header button")))
		shows("Log in")
	})
}

func TestAChangeNeedsTheSessionsCSRFToken(t *testing.T) {
	c := start(t, store.Config{Dir: t.TempDir()})
	c.analyse("a", sample("Alpha", 0))
	web := &http.Client{Jar: kit.Must(cookiejar.New(nil))}
	post := func(path, site string, values url.Values) (int, []byte) {
		r := kit.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, c.URL+path, strings.NewReader(values.Encode())))
		r.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Sec-Fetch-Site": {site}}
		response, err := web.Do(r)
		kit.Check(err)
		defer response.Body.Close()
		return response.StatusCode, kit.Must(io.ReadAll(response.Body))
	}
	_, page := post("/login", "same-origin", url.Values{"token": {token}})
	_, rest, _ := bytes.Cut(page, []byte(`name="csrf" content="`))
	csrf, path := string(rest[:64]), "/samples/"+hashOf(sample("Alpha", 0))+"/release"
	for _, attempt := range []struct {
		site, csrf string
		want       int
	}{{"same-origin", "", 403}, {"same-origin", hashOf(nil), 403}, {"cross-site", csrf, 403}, {"same-origin", csrf, 200}} {
		if status, _ := post(path, attempt.site, url.Values{"csrf": {attempt.csrf}}); status != attempt.want {
			t.Errorf("%+v: status %d", attempt, status)
		}
	}
}
