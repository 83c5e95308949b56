package service_test

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/service"
	"github.com/malkin-project/malkin/internal/service/store"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/testkit/browser"
)

func takingModels(c *service.Config) { c.Jobs.MaxUpload = 16 << 20 }

// addVariant uploads the trained model under another name.
func (c *client) addVariant(name string) (id string) {
	file, id := variant(name, func(*model.Model) {})
	c.expect(http.StatusOK, "POST models", form{{"m", string(file)}})
	return id
}

func (c *client) promoteVariant(name string) (id string) {
	id = c.addVariant(name)
	c.expect(http.StatusOK, "POST models/"+id+"/promote", nil)
	return id
}

// atOnce makes requests together, and returns their statuses, sorted.
func (c *client) atOnce(pattern string, bodies ...any) []int {
	statuses := make([]int, len(bodies))
	var requests sync.WaitGroup
	for i, body := range bodies {
		requests.Go(func() { statuses[i], _, _ = c.try(pattern, body) })
	}
	requests.Wait()
	slices.Sort(statuses)
	return statuses
}

func TestOfChangesMadeAtOnceOneHappens(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c := start(t, st, takingModels)
		b := c.promoteVariant("b")
		third := c.promoteVariant("c")
		want := []int{http.StatusOK, http.StatusConflict, http.StatusConflict}
		if got := c.atOnce("POST models/rollback?to="+b, nil, nil, nil); !slices.Equal(got, want) {
			t.Errorf("the rollbacks gave %v", got)
		}
		c.expect(http.StatusConflict, "POST models/rollback?to="+third, nil)
		if events := fetch[[]store.Event](c, "GET audit?event=model-rollback", nil); len(events) != 1 || events[0].Subject != b {
			t.Errorf("%+v", events)
		}
		named := func(name string) any { return store.Caller{Name: name, Role: store.Analyst} }
		if got := c.atOnce("POST tokens", named("alice"), named("Alice"), named("\u0430lice")); !slices.Equal(got, want) {
			t.Errorf("the tokens gave %v", got)
		}
	})
}

func TestHistoryStaysWhenFilesAreSentAgain(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c := start(t, st, takingModels, func(c *service.Config) { c.Jobs.Workers = 0 })
		files := [][]byte{sample("Alpha", 0), sample("Alpha", 1), sample("benign", 0)}
		for _, data := range files {
			c.expect(http.StatusAccepted, "POST samples", form{{"file", string(data)}})
		}
		c.stop()
		db := openDatabase(t, st)
		change := func(query string) { kit.Must(db.ExecContext(t.Context(), query)) }
		change(`UPDATE samples SET received = received - 2 * 3600000`)
		c = start(t, st, takingModels)
		for _, data := range files {
			c.analyse("file", data)
		}
		change(`UPDATE samples SET received = received - 5 * 3600000, analysed = analysed - 5 * 3600000`)
		change(`UPDATE verdict_counts SET period = period - 5 WHERE span = 3600000`)
		change(`UPDATE waits SET joined_hour = joined_hour - 5, left_hour = left_hour - 5`)
		// history leaves out the idle hours, and the last two, in case the clock strikes meanwhile.
		history := func() (busy []store.Period, verdicts []store.Count) {
			stats := fetch[store.Stats](c, "GET stats", nil)
			for _, p := range stats.Periods {
				if p.Analysed > 0 || p.Queued > 0 && time.Since(p.Start) > 2*time.Hour {
					busy = append(busy, p)
				}
			}
			return busy, stats.Verdicts
		}
		before, verdicts := history()
		if len(before) < 3 || before[0].Queued != 3 || !slices.Equal(verdicts, []store.Count{{Name: "Alpha", Samples: 2}, {Name: "benign", Samples: 1}}) {
			t.Fatalf("%+v, %+v", before, verdicts)
		}
		id := c.promoteVariant("b")
		for _, data := range files {
			if got := c.analyse("file", data).Family.Model; got != id {
				t.Fatalf("%s analysed it", got)
			}
		}
		if after, verdictsAfter := history(); !reflect.DeepEqual(after, before) || !slices.Equal(verdictsAfter, verdicts) {
			t.Errorf("%+v and %+v became %+v and %+v", before, verdicts, after, verdictsAfter)
		}
	})
}

func TestOperatorsPagesInABrowser(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c := start(t, st, takingModels)
		db := openDatabase(t, st)
		tab := browser.Open(t)
		shows := func(text string) { t.Helper(); tab.Until(fmt.Sprintf("document.body.innerText.includes(%q)", text)) }
		open := func(path string) { tab.Do(chromedp.Navigate(c.URL + path)) }
		click := func(selector string) { tab.Do(chromedp.Click(chromedp.CSS(selector))) }
		isLive := func(id string) {
			t.Helper()
			tab.Until(fmt.Sprintf(`document.querySelector(".model.live h2").innerText == %q`, id))
		}
		open("/login")
		tab.Do(chromedp.SendKeys(chromedp.CSS("[name=token]"), token+"\r"))
		shows("Tokens")

		open("/tokens")
		tab.Do(chromedp.SendKeys(chromedp.CSS("[name=name]"), "Gate\r"))
		shows("could be taken for the service itself")
		open("/tokens")
		tab.Do(chromedp.SendKeys(chromedp.CSS("[name=name]"), "mail <b> & co\r"))
		tab.Until(`document.querySelector("#secret").innerText.startsWith("mk_")`)
		click(".revoke")
		click("#confirm")
		tab.Until(`document.querySelector("#tokens") && !document.querySelector(".revoke")`)
		for i := range 100 {
			kit.Must(db.ExecContext(t.Context(), `INSERT INTO audit VALUES ($1, 'admin', 'token-create', 'old', '')`, i+1))
		}
		open("/audit?actor=admin&event=token")
		shows("mail <b> & co: submit")
		click("#older")
		tab.Until(`document.querySelectorAll(".events .who").length == 2 && !document.querySelector("#older")`)

		b := c.promoteVariant("b")
		rejected := c.addVariant("rejected")
		kit.Must(db.ExecContext(t.Context(), `UPDATE models SET state = 'rejected', report = $2 WHERE id = $1`,
			rejected, `["`+store.RegressionMark+`Alpha: 1 of 9, was 9."]`))
		open("/models")
		click(".rejected .promote")
		tab.Until(`document.querySelector("#regressions").innerText == "Alpha: 1 of 9, was 9."`)
		if len(fetch[[]store.Event](c, "GET audit?event=model-promote&subject="+rejected, nil)) > 0 {
			t.Error("the model went live before the confirmation")
		}
		click("#confirm")
		isLive(rejected)
		c.expect(http.StatusOK, "POST models/rollback", nil) // as from another tab
		click("#rollback")
		isLive(b)

		hour := time.Now().UnixMilli() / 3600000
		for i := range 30 {
			kit.Must(db.ExecContext(t.Context(), `INSERT INTO verdict_counts VALUES (3600000, $1, $2, 0, 10)`, hour, fmt.Sprint("family", i)))
		}
		c.analyse("stranger", sample("Gamma", 0))
		open("/dashboard")
		tab.Until(`[...document.querySelectorAll("#verdicts tbody .number")].reduce((sum, cell) => sum + +cell.innerText, 0) == 301`)
		tab.Until(`/unknown\s+1\s+10 more\s+100\s+In all\s+301/.test(document.querySelector("#verdicts").innerText)`)
	})
}
