package service_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/service"
	"github.com/malkin-project/malkin/internal/service/store"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/result"
)

func (c *client) get(data []byte) store.Sample {
	c.t.Helper()
	return fetch[store.Sample](c, "GET samples/"+hashOf(data), nil)
}

func TestAMemberCountsWhateverItsName(t *testing.T) {
	c := start(t, store.Config{Dir: t.TempDir()})
	for _, name := range []string{"..", ".", `\`, "", "fine.bin"} {
		archive := zipOf([2]string{"fine.bin", string(sample("benign", 0))}, [2]string{name, string(sample("Alpha", 0))})
		x := c.analyse("a.zip", archive)
		if x.Action != result.Quarantine || x.MemberCount != 2 || x.Members[0].SHA256 != hashOf(sample("Alpha", 0)) {
			t.Errorf("with a member called %q: %s, and %d members", name, x.Action, x.MemberCount)
		}
		if e := fetch[result.Explanation](c, "GET samples/"+x.SHA256+"/explanation", nil); e.Class != "Alpha" {
			t.Errorf("with a member called %q, the evidence is for %s", name, e.Class)
		}
	}
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	kit.Must(w.Write(sample("Beta", 0)))
	kit.Check(w.Close())
	if x := c.analyse(".cache", compressed.Bytes()); x.Action != result.Quarantine {
		t.Errorf("a gzip called .cache: %s", x.Action)
	}
}

func TestADecisionReachesAMemberThatIsNotListed(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c := start(t, st)
		var files [][2]string
		for i := range 1100 {
			files = append(files, [2]string{fmt.Sprint(i), fmt.Sprint(i)})
		}
		archive := zipOf(files...)
		if x := c.analyse("many.zip", archive); len(x.Members) != 1000 || x.MemberCount != 1100 || x.Action != result.Review {
			t.Fatalf("%s, with %d of %d members", x.Action, len(x.Members), x.MemberCount)
		}
		member := fetch[store.Sample](c, "PUT samples/"+hashOf([]byte("1099"))+"/label", map[string]string{"label": "Gamma"})
		if member.Action != result.Quarantine || member.Path != "many.zip!1099" || member.Label != "Gamma" {
			t.Errorf("the member: %+v", member)
		}
		if x := c.get(archive); x.Action != result.Quarantine || x.Lead != member.Path || x.Members[0].Path != member.Path {
			t.Errorf("the archive is %s, led by %s", x.Action, x.Lead)
		}
	})
}

func TestAnIncompleteResultIsAnalysedAgain(t *testing.T) {
	dir := t.TempDir()
	kit.Write(sample("Beta", 0), dir, "beta.bin")
	locked := kit.Run(t, dir, "zip", "-q", "-P", "secret", "-", "beta.bin")
	onEach(t, func(t *testing.T, st store.Config) {
		for i, run := range []struct {
			passwords []string
			action    result.Action
			status    result.Status
		}{
			{nil, result.Review, result.Partial},
			{[]string{"secret"}, result.Quarantine, result.OK},
			{nil, result.Quarantine, result.OK},
		} {
			c := start(t, st, func(c *service.Config) { c.Jobs.Intake.Passwords = run.passwords })
			if x := c.analyse("locked.zip", locked); x.Action != run.action || x.Status != run.status {
				t.Errorf("start %d: %s and %s", i, x.Action, x.Status)
			}
			c.stop()
		}

		// A new model that lacks the password does not take the archive out of quarantine.
		file, _ := variant("next", func(*model.Model) {})
		c := start(t, st, func(c *service.Config) { c.ModelFile = file })
		for range 2 {
			if x := c.analyse("locked.zip", locked); x.Action != result.Quarantine || x.Status != result.Partial || x.MemberCount != 2 {
				t.Errorf("under a new model: %s and %s, with %d members", x.Action, x.Status, x.MemberCount)
			}
		}
	})
}

func TestAQueuedFileShowsNoOldPass(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		fine := sample("benign", 0)
		fineZip := zipOf([2]string{"a", string(fine)})
		badZip := zipOf([2]string{"a", string(sample("Alpha", 0))})
		want := map[string]result.Action{string(fine): "", string(fineZip): "", string(badZip): result.Quarantine}
		c := start(t, st)
		for data := range want {
			c.analyse("a", []byte(data))
		}
		c.stop()
		file, _ := variant("next", func(*model.Model) {})
		c = start(t, st, func(c *service.Config) {
			c.Jobs.Workers = 0
			c.ModelFile = file
		})
		for data, action := range want {
			c.expect(http.StatusAccepted, "POST samples", form{{"a", data}})
			if x := c.get([]byte(data)); x.Action != action || x.Result != nil || x.Members != nil {
				t.Errorf("queued: %+v, want the action %q", x, action)
			}
		}
		if passed := fetch[store.Page](c, "GET samples?action=pass", nil).Samples; len(passed) > 0 {
			t.Errorf("a search finds %d samples that pass", len(passed))
		}
	})
}

func TestAReleasedArchiveKeepsItsLeadAndCanGoBack(t *testing.T) {
	c := start(t, store.Config{Dir: t.TempDir()})
	archive := zipOf([2]string{"alpha", string(sample("Alpha", 0))})
	release := " samples/" + c.analyse("a.zip", archive).SHA256 + "/release"
	x := fetch[store.Sample](c, "POST"+release, nil)
	if x.Action != result.Pass || x.ReleasedBy != "admin" || x.Lead != "a.zip!alpha" || len(x.Members[0].Family.Probabilities) != 3 {
		t.Errorf("released: %+v", x)
	}
	if x := fetch[store.Sample](c, "DELETE"+release, nil); x.Action != result.Quarantine || x.ReleasedBy != "" {
		t.Errorf("undone: %+v", x)
	}
	if e := fetch[[]store.Event](c, "GET audit?limit=1", nil)[0]; e.Event != "release-undo" || e.Actor != "admin" || e.Subject != x.SHA256 {
		t.Errorf("the audit log ends with %+v", e)
	}
}

func TestClamdOnSmallFilesAndLabels(t *testing.T) {
	c := start(t, store.Config{Dir: t.TempDir()}, withClamd)
	for _, data := range [][]byte{nil, []byte("hi"), zipOf([2]string{"empty", ""}, [2]string{"fine", string(sample("benign", 0))})} {
		if reply := c.instream(data); reply != "OK" {
			t.Errorf("%.20q: %s", data, reply)
		}
	}
	c.label(sample("benign", 0), "Agent Tesla")
	if reply := c.instream(sample("benign", 0)); reply != "Malkin.Agent_Tesla FOUND" {
		t.Errorf("labelled: %s", reply)
	}
}

func TestNothingDependsOnTheFirstName(t *testing.T) {
	apk := zipOf([2]string{"AndroidManifest.xml", string(sample("benign", 0))}, [2]string{"classes.dex", string(sample("benign", 1))})
	var answers []string
	for _, name := range []string{"stream", "app.apk", "app.zip"} {
		c := start(t, store.Config{Dir: t.TempDir()})
		x := c.analyse(name, apk)
		answer := fmt.Sprintf("%s %s %s", x.Action, x.ActionReason, kit.Must(json.Marshal(x.Family)))
		answers = append(answers, strings.ReplaceAll(answer, name, "NAME"))
		c.stop()
	}
	if len(slices.Compact(slices.Clone(answers))) > 1 {
		t.Errorf("the answers differ: %q", answers)
	}
}

// Each archive arrives at the moment when its members are decided on, alone and in other archives.
func TestTheIndexSurvivesRaces(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c := start(t, st)
		const rounds = 25
		for i := range rounds {
			a, b := fmt.Sprint("a", i), fmt.Sprint("b", i)
			var all sync.WaitGroup
			call := func(want int, pattern string, body any) {
				all.Go(func() {
					if status, reply, err := c.try(pattern, body); status != want {
						t.Errorf("%s: status %d: %v %s", pattern, status, err, reply)
					}
				})
			}
			call(http.StatusOK, "POST samples?wait=true", form{{"ab", string(zipOf([2]string{"a", a}, [2]string{"b", b}))}})
			call(http.StatusOK, "POST samples?wait=true", form{{"ba", string(zipOf([2]string{"b", b}, [2]string{"a", a}))}})
			call(http.StatusOK, "POST samples?wait=true", form{{"a", a}})
			time.Sleep(time.Duration(i) * time.Millisecond)
			call(http.StatusNoContent, "PUT allowed/"+hashOf([]byte(a)), nil)
			call(http.StatusNoContent, "PUT allowed/"+hashOf([]byte(b)), nil)
			all.Wait()
		}
		if n := len(fetch[store.Page](c, "GET samples?action=pass&limit=500", nil).Samples); n != 3*rounds {
			t.Errorf("%d samples pass, want %d", n, 3*rounds)
		}
	})
}
