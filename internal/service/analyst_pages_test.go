package service_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/malkin-project/malkin/internal/service"
	"github.com/malkin-project/malkin/internal/service/store"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/testkit/browser"
)

// A desk is a browser in front of the service.
type desk struct {
	*browser.Tab
	url string
}

func (d desk) open(path string) { d.Do(chromedp.Navigate(d.url + path)) }

func (d desk) sees(text string) {
	d.Until(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

func (d desk) click(selector string) {
	d.Until(fmt.Sprintf("(document.querySelector(%q).click(), true)", selector))
}

func (d desk) logIn(token string) {
	d.sees("Log in")
	d.Do(chromedp.SendKeys(chromedp.CSS("[name=token]"), token+"\r"))
}

// fits checks that the page is no wider than a phone's screen or a laptop's, and that names have room.
func (d desk) fits(name string) {
	for _, width := range []int64{390, 1280} {
		d.Do(chromedp.EmulateViewport(width, 900))
		d.Photograph(fmt.Sprint(name, "-", width))
		d.Until(`document.documentElement.scrollWidth <= innerWidth && [...document.querySelectorAll(".files .name")].every(n => n.offsetWidth > 120)`)
	}
}

func TestAnAnalystsPages(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c := start(t, st)
		d := desk{browser.Open(t), c.URL}
		longName := strings.Repeat("Счёт_за_услуги_", 8) + ".pdf.exe"
		named := c.analyse(longName, sample("Alpha", 0))
		d.open("/samples/" + named.SHA256)
		d.logIn("wrong")
		d.sees("That is not the token")
		d.logIn(token)
		d.sees("Confirm Alpha")

		t.Log("a second press labels nothing, and the label is undone")
		c.analyse("first", sample("Gamma", 0))
		c.analyse("second", sample("Gamma", 1))
		d.Do(shortcut("c"))
		d.sees("You labelled " + longName + " as Alpha.")
		d.Until(`!document.querySelector("[data-key=c]") && document.querySelector("#labels [value=Beta]")`)
		d.Until(`performance.now = () => 500`)
		d.Do(shortcut("b"))
		d.sees("That press was ignored")
		d.fits("unknown")
		d.Do(shortcut("u"))
		d.sees("Confirm Alpha")
		if labelled := fetch[store.Page](c, "GET samples?labelled=true", nil); labelled.Total != 0 {
			t.Errorf("%q have labels", names(labelled))
		}

		t.Log("a stale label is refused")
		bob := c.asAnalyst("bob")
		bob.label(sample("Alpha", 0), "Bobs-family")
		d.Do(shortcut("c"))
		d.sees("Your label, Alpha, was not saved. The label has changed: bob has labelled the file Bobs-family.")
		d.Until(`document.querySelector("#labels [value=Bobs-family]")`)

		for _, step := range [][2]string{{"#release", "Released by admin"}, {"#undo-release", "Release from quarantine"}, {"#allow", "On the allow-list"}, {"#undo-allow", "Release from quarantine"}} {
			d.click(step[0])
			d.sees(step[1])
		}

		t.Log("an archive and its members")
		files := [][2]string{{"same.exe", string(sample("Beta", 0))}, {"same.exe", string(sample("benign", 0))}}
		for i := range 100 {
			files = append(files, [2]string{fmt.Sprint("folder/", i), ""})
		}
		archive := c.analyse("box.zip", zipOf(files...))
		c.analyse("holiday.jpg", zipOf(files...))
		d.open("/samples/" + archive.SHA256)
		d.Until(fmt.Sprintf(`document.querySelector(".verdict").innerText.includes(%q)`, archive.SHA256))
		d.sees("Its name ends in .jpg, but it is an archive.")
		d.sees("1 to 100 of 102.")
		d.click("#members [rel=next]")
		d.sees("101 to 102 of 102.")
		d.fits("archive")
		d.click(fmt.Sprintf("#members [href$='%s']", hashOf(sample("benign", 0))))
		d.sees("It is inside box.zip.")
		d.Do(shortcut("c"))
		d.sees("You labelled box.zip!same.exe as benign.")

		t.Log("the list puts decisions first")
		c.label(sample("Gamma", 0), "unknown")
		d.open("/samples?q=first")
		d.Until(`document.querySelector(".decision").innerText.trim() == "cleared" && total.innerText == "1 sample."`)
		d.open("/samples")
		d.sees("labelled Bobs-family")
		d.fits("list")

		t.Log("an analyst cannot allow, and errors are sentences")
		d.click("header button")
		d.logIn(bob.token)
		d.sees("least certain first")
		d.open("/samples/" + named.SHA256)
		d.Until(`document.querySelector("#release") && !document.querySelector("#allow")`)
		d.open("/samples/" + hashOf([]byte("never sent")))
		d.sees("There is no such sample.")
	})
}

func TestUploadsOutlastAClickAndTheirRowsUpdate(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c := start(t, st, func(c *service.Config) { c.Jobs.Workers = 0 })
		d := desk{browser.Open(t), c.URL}
		d.open("/")
		d.logIn(token)
		d.sees("least certain first")
		dir := t.TempDir()
		paths := []string{kit.Write(sample("Alpha", 0), dir, "a"), kit.Write(make([]byte, 1<<20+1), dir, "large"), kit.Write(sample("Beta", 0), dir, "b")}
		// The second upload is held back until the first file has been opened.
		d.Until(`(original => send = (file, progress) => file.name != "large" ? original(file, progress) :
			new Promise(resolve => window.goOn = resolve).then(() => original(file, progress)))(send)`)
		d.Do(chromedp.SetUploadFiles(chromedp.CSS("#files"), paths))
		d.sees("1 of 3 files stored")
		d.click("#uploads a.row")
		d.Until(`(goOn(), true)`)
		d.sees("2 of 3 files stored, 1 not accepted")
		d.sees("The file is too large: the limit is 1.0 MiB.")
		start(t, st) // which has workers
		d.Until(`document.querySelectorAll("#uploads .pill.quarantine").length == 2`)
	})
}

func TestLoginReturnsOnlyToThisSite(t *testing.T) {
	c := start(t, store.Config{Dir: t.TempDir()})
	for next, want := range map[string]string{
		"/samples?q=a": "/samples?q=a", "": "/", "//example.invalid": "/", `/./\example.invalid`: "/", "/\t/example.invalid": "/", "https://example.invalid": "/",
	} {
		form := url.Values{"token": {token}, "next": {next}}
		r := kit.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, c.URL+"/login", strings.NewReader(form.Encode())))
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		response, err := http.DefaultTransport.RoundTrip(r) // which follows no redirect
		kit.Check(err)
		kit.Check(response.Body.Close())
		if got := response.Header.Get("Location"); got != want {
			t.Errorf("%q leads to %q, want %q", next, got, want)
		}
	}
}
