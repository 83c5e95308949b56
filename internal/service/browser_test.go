package service_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/malkin-project/malkin/internal/service/store"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/testkit/browser"
)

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
		tab.Until(`document.querySelector(".path")?.textContent == "dropped.txt" && document.querySelector("[data-key=r]")`)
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
