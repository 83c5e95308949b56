package service_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/service"
	"github.com/malkin-project/malkin/internal/service/api"
	"github.com/malkin-project/malkin/internal/service/jobs"
	"github.com/malkin-project/malkin/internal/service/store"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/testkit/browser"
)

// quickLessons turns teaching on, which the harness puts off so that a label changes no other test's verdicts.
func quickLessons(c *service.Config) { c.Jobs.LessonPause = 30 * time.Millisecond }

// waveFile returns a made-up variant. The variants of one wave share their words and most of their bytes.
func waveFile(wave string, i int) []byte {
	data := append(kit.Bytes(fmt.Sprint(wave, i), 1000), kit.Bytes(wave, 6000)...)
	for word := range 60 {
		data = fmt.Appendf(data, "\x00%s_%x\x00", wave, kit.Bytes(fmt.Sprint(wave, " word ", word), 6))
	}
	return data
}

// sendWave analyses some variants, and returns their hashes.
func (c *client) sendWave(wave string, n int) (hashes []string) {
	for i := range n {
		hashes = append(hashes, c.analyse(fmt.Sprint(wave, i), waveFile(wave, i)).SHA256)
	}
	return hashes
}

func (c *client) awaitVerdict(data []byte, verdict string) (x store.Sample) {
	c.t.Helper()
	eventually(c.t, "the verdict was "+verdict, func() bool {
		x = fetch[store.Sample](c, "GET samples/"+hashOf(data), nil)
		return x.Family.Verdict == verdict
	})
	return x
}

func (c *client) awaitLesson(label, state string, files int) {
	c.t.Helper()
	eventually(c.t, label+" was "+state, func() bool {
		return slices.ContainsFunc(fetch[[]store.LessonCount](c, "GET lessons", nil), func(l store.LessonCount) bool {
			return l.Label == label && l.State == state && l.Files == files
		})
	})
}

func TestAGroupIsLabelledInOneStep(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c := start(t, st)
		wave := c.sendWave("first", 4)
		c.sendWave("second", 2)
		c.sendWave("loner", 1)
		archive := c.analyse("mail.zip", zipOf([2]string{"a.exe", string(waveFile("first", 4))}, [2]string{"b", string(sample("benign", 0))}))
		wave = append(wave, hashOf(waveFile("first", 4)))
		all := fetch[jobs.Groups](c, "GET groups", nil)
		if len(all.Groups) != 2 || len(all.Groups[0].Files) != 5 || all.Samples != 8 || all.More {
			t.Fatalf("%+v", all)
		}
		for _, f := range all.Groups[0].Files {
			if !slices.Contains(wave, f.SHA256) {
				t.Errorf("%s is in the group", f.Name)
			}
		}
		text := string(c.expect(http.StatusOK, "POST groups/rule", map[string]any{"files": wave, "family": "First"}))
		if !strings.Contains(text, `family = "First"`) || !strings.Contains(text, `"first_`) {
			t.Errorf("the rule is %s", text)
		}

		other := &client{c.Addresses, t, fetch[api.NewToken](c, "POST tokens", store.Caller{Name: "ann", Role: store.Analyst}).Token, nil}
		other.label(waveFile("first", 1), "Hers")
		c.expect(http.StatusBadRequest, "POST groups/label", map[string]any{"files": wave, "label": "<"})
		c.expect(http.StatusNotFound, "POST groups/label", map[string]any{"files": []string{wave[0], hashOf(nil)}, "label": "First"})
		for range 2 {
			done := fetch[jobs.GroupChange](c, "POST groups/label", map[string]any{"files": wave[1:], "label": "First"})
			if !slices.Equal(done.Changed, wave[2:]) || len(done.Refused) != 1 || done.Refused[0].LabelledBy != "ann" {
				t.Errorf("%+v", done)
			}
		}
		for sha256, want := range map[string]string{wave[0]: "review", wave[2]: "quarantine", archive.SHA256: "quarantine"} {
			if x := fetch[store.Sample](c, "GET samples/"+sha256, nil); string(x.Action) != want {
				t.Errorf("%s: %s, want %s", x.Name, x.Action, want)
			}
		}
		if left := fetch[jobs.Groups](c, "GET groups", nil); len(left.Groups) != 1 {
			t.Errorf("%+v", left)
		}
	})
}

func TestALessonFollowsItsLabel(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c := start(t, st, quickLessons)
		wave := c.sendWave("first", 4)
		waiting := waveFile("first", 3)
		before := c.awaitVerdict(waiting, "unknown")
		c.expect(http.StatusOK, "POST groups/label", map[string]any{"files": wave[:3], "label": "First"})
		if x := c.awaitVerdict(waiting, "First"); x.Action != "review" || !x.Analysed.Equal(before.Analysed) {
			t.Errorf("%+v", x)
		}
		c.awaitLesson("First", store.Taught, 3)
		c.stop()

		c = start(t, st, quickLessons)
		start(t, st, quickLessons)
		// The index knows this member, and that must not hold the archive once the label has gone.
		archive := zipOf([2]string{"a.exe", string(waveFile("first", 0))})
		for _, data := range [][]byte{waveFile("first", 4), archive} {
			if got := c.analyse("next", data).Family.Verdict; got != "First" {
				t.Errorf("after a restart the verdict is %s", got)
			}
		}
		if x := c.analyse("old family", sample("Alpha", 0)); x.Action != "quarantine" {
			t.Errorf("%+v", x.Family)
		}
		for _, label := range []string{"Corrected", "unknown"} {
			for i := range 3 {
				c.label(waveFile("first", i), label)
			}
			c.awaitVerdict(waiting, label)
			c.awaitVerdict(waveFile("first", 4), label)
		}
		if x := c.awaitVerdict(archive, "unknown"); x.Action != "review" {
			t.Errorf("%+v", x)
		}
		db := openDatabase(t, st)
		if count(t, db, `models`) != 1 || count(t, db, `audit WHERE event = 'lesson-withdrawn'`) == 0 {
			t.Error("there is a further model, or no record of the withdrawal")
		}
	})
}

func TestLessonsMeetTheGateAndTheAdmin(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c := start(t, st, quickLessons, func(c *service.Config) { c.Jobs.ManualPromotion = true })
		c.teach("Alpha", "Wrong", 1)
		wave := c.sendWave("first", 3)
		c.expect(http.StatusOK, "POST groups/label", map[string]any{"files": wave[:2], "label": "First"})
		c.awaitLesson("Wrong", store.Refused, 1)
		c.awaitLesson("First", store.Waiting, 2)
		if got := c.analyse("next", waveFile("first", 3)).Family.Verdict; got != "unknown" {
			t.Errorf("before the approval the verdict is %s", got)
		}
		c.expect(http.StatusConflict, "POST lessons/approve", map[string]string{"label": "Wrong"})
		c.expect(http.StatusOK, "POST lessons/approve", map[string]string{"label": "First"})
		c.awaitVerdict(waveFile("first", 2), "First")
	})
}

func TestAModelWithNoIndexHasSimilarSamplesAndLessons(t *testing.T) {
	file, id := variant("no-index", func(m *model.Model) { m.Index, m.Fusion = nil, nil })
	c := start(t, store.Config{Dir: t.TempDir()}, quickLessons, func(c *service.Config) { c.Jobs.MaxUpload = 16 << 20 })
	loner := c.sendWave("loner", 1)[0]
	alpha := c.analyse("alpha", sample("Alpha", 0)).SHA256
	if similar := fetch[[]store.Neighbour](c, "GET samples/"+alpha+"/similar", nil); !slices.ContainsFunc(similar, func(n store.Neighbour) bool { return n.Training }) {
		t.Errorf("no training sample is among %+v", similar)
	}
	c.expect(http.StatusOK, "POST models", form{{"m", string(file)}})
	c.expect(http.StatusOK, "POST models/"+id+"/promote", nil)
	eventually(t, "the new model scored the unknown sample", func() bool { return fetch[store.Sample](c, "GET samples/"+loner, nil).Family.Model == id })
	wave := c.sendWave("first", 2)
	if similar := fetch[[]store.Neighbour](c, "GET samples/"+wave[0]+"/similar", nil); len(similar) == 0 || similar[0].SHA256 != wave[1] {
		t.Errorf("%+v", similar)
	}
	c.label(waveFile("first", 0), "First")
	c.awaitVerdict(waveFile("first", 1), "First")
}

func TestGroupsInABrowser(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c, tab := start(t, st, quickLessons), browser.Open(t)
		shows := func(text string) { t.Helper(); tab.Until(fmt.Sprintf("document.body.innerText.includes(%q)", text)) }
		for i := range 4 {
			c.analyse(fmt.Sprint("<b>", strings.Repeat("long_name_", 12), i, ".exe"), waveFile("first", i))
		}
		tab.Do(chromedp.Navigate(c.URL+"/login"), chromedp.SendKeys(chromedp.CSS("[name=token]"), token+"\r"))
		shows("Log out")
		tab.Do(chromedp.Navigate(c.URL+"/groups"), chromedp.Click(chromedp.CSS("a.row")))
		shows("A group of 4 files")
		dropped := waveFile("first", 3)
		tab.Do(chromedp.Click(chromedp.CSS(fmt.Sprintf("[value=%q]", hashOf(dropped)))))
		tab.Photograph("group")
		tab.Do(chromedp.SendKeys(chromedp.CSS("[name=label]"), "First\r"))
		shows("Files labelled First: 3")
		if x := c.awaitVerdict(dropped, "First"); x.Label != "" {
			t.Errorf("the dropped file is labelled %s", x.Label)
		}
		tab.Do(chromedp.Click(chromedp.CSS("#undo-group")))
		shows("Files no longer labelled First: 3")
		c.awaitVerdict(dropped, "unknown")
		c.sendWave("second", 1)
		c.label(waveFile("second", 0), "Second")
		c.awaitLesson("Second", store.Taught, 1)
		tab.Do(chromedp.Navigate(c.URL + "/groups"))
		tab.Until(`document.querySelector("#lessons .taught") && document.querySelector(".groups td").innerText == "4"`)
		tab.Photograph("groups")
	})
}
