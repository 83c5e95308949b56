package service_test

import (
	"bufio"
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/malkin-project/malkin/internal/service"
	"github.com/malkin-project/malkin/internal/service/api"
	"github.com/malkin-project/malkin/internal/service/store"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/result"
)

func TestPolicy(t *testing.T) {
	dir := t.TempDir()
	kit.Write(sample("Beta", 0), dir, "beta.bin")
	kit.Write(sample("benign", 0), dir, "fine.bin")
	zipped := func(password string, names ...string) []byte {
		return kit.Run(t, dir, "zip", append([]string{"-q", "-P", password, "-"}, names...)...)
	}
	onEach(t, func(t *testing.T, st store.Config) {
		c := start(t, st)
		for name, want := range map[string]struct {
			data   []byte
			action result.Action
			status result.Status
		}{
			"a family": {sample("Alpha", 0), result.Quarantine, result.OK}, "benign": {sample("benign", 0), result.Pass, result.OK},
			"a stranger\x80": {bytes.Repeat([]byte("plain text "), 500), result.Review, result.OK}, "empty": {nil, result.Review, result.Empty},
			"mixed.zip": {zipped("infected", "fine.bin", "beta.bin"), result.Quarantine, result.OK}, "fine.zip": {zipped("infected", "fine.bin"), result.Pass, result.OK},
			"locked.zip": {zipped("secret", "fine.bin"), result.Review, result.Partial},
		} {
			if x := c.analyse(name, want.data); x.Action != want.action || x.Status != want.status || x.SHA256 != hashOf(want.data) || x.ActionReason == "" {
				t.Errorf("%s: %s and %s (%s), want %s and %s", name, x.Action, x.Status, x.ActionReason, want.action, want.status)
			}
		}

		alpha := "samples/" + hashOf(sample("Alpha", 0))
		c.expect(http.StatusNoContent, "PUT allowed/"+strings.ToUpper(hashOf(sample("Alpha", 0))), nil)
		allowed := fetch[store.Sample](c, "GET "+alpha, nil).Action
		c.expect(http.StatusNoContent, "DELETE allowed/"+hashOf(sample("Alpha", 0)), nil)
		again := fetch[store.Sample](c, "GET "+alpha, nil).Action
		if released := fetch[store.Sample](c, "POST "+alpha+"/release", nil).Action; allowed != result.Pass || again != result.Quarantine || released != result.Pass {
			t.Errorf("allowed: %s, disallowed: %s, released: %s", allowed, again, released)
		}
		c.expect(http.StatusConflict, "POST "+alpha+"/release", nil)
		c.label(sample("Alpha", 0), "Alpha")
		var events []string
		for _, e := range fetch[[]store.Event](c, "GET audit?limit=4", nil) {
			events = append(events, e.Actor+" "+e.Event)
		}
		if want := []string{"admin label", "admin release", "admin disallow", "admin allow"}; !slices.Equal(events, want) {
			t.Errorf("the audit log has %q, want %q", events, want)
		}
	})
}

func TestStoredSamplesAreEncodedAndComeBackZipped(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c, data := start(t, st), sample("Alpha", 1)
		c.analyse("a.exe", data)
		kit.Check(filepath.WalkDir(st.Dir, func(path string, d fs.DirEntry, err error) error {
			if content, _ := os.ReadFile(path); bytes.Contains(content, data[100:132]) || bytes.Contains(content, []byte(token)) {
				t.Errorf("%s holds the sample or the token as it is", path)
			}
			return err
		}))
		zipped := kit.Write(c.expect(http.StatusOK, "GET samples/"+hashOf(data)+"/download", nil), t.TempDir(), "a.zip")
		if !bytes.Equal(kit.Run(t, "", "unzip", "-p", "-P", "infected", zipped), data) || !bytes.Equal(kit.Run(t, "", "7z", "x", "-so", "-pinfected", zipped), data) {
			t.Error("the download is not the sample")
		}
	})
}

func TestARepeatIsNotAnalysedAgainAndSurvivesARestart(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c := start(t, st, func(c *service.Config) { c.Jobs.Workers = 0 })
		c.expect(http.StatusAccepted, "POST samples", form{{"a", string(sample("Alpha", 2))}})
		c.stop()
		c = start(t, st)
		first, second := c.analyse("b", sample("Alpha", 2)), c.analyse("c", sample("Alpha", 2))
		if first.Name != "a" || !first.Analysed.Equal(second.Analysed) {
			t.Errorf("%+v, and then %+v", first, second)
		}
		eventually(t, "one analysis was counted", func() bool {
			return bytes.Contains(c.expect(http.StatusOK, "GET /metrics", nil), []byte("malkin_analysis_seconds_count 1\n"))
		})
	})
}

func TestSearchExplainAndSimilar(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c := start(t, st)
		for i := range 7 {
			c.analyse(fmt.Sprint("alpha_", i), sample("Alpha", i))
			c.analyse(fmt.Sprint("100% Gamma ", i), sample("Gamma", i))
		}
		all := func(query string) (found []store.Sample) {
			for page := (store.Page{}); found == nil || page.Next != ""; found = append(append([]store.Sample{}, found...), page.Samples...) {
				page = fetch[store.Page](c, "GET samples?limit=3&"+query+"&cursor="+page.Next, nil)
			}
			return found
		}
		for query, want := range map[string]int{"": 14, "q=GAMMA": 7, "q=%25": 7, "q=_": 7, "q='%00": 0, "q=" + hashOf(sample("Alpha", 3))[:9]: 1, "state=queued": 0} {
			if got := len(all(query)); got != want {
				t.Errorf("%q finds %d, want %d", query, got, want)
			}
		}
		review := all("review=true")
		certainty := func(x store.Sample) float64 { return x.Family.Confidence / max(1, x.Family.Distance) }
		if len(review) < 7 || len(review) != len(all("action=review")) || !slices.IsSortedFunc(review, func(a, b store.Sample) int { return int(1e9 * (certainty(a) - certainty(b))) }) {
			t.Errorf("the review queue has %d samples, or is out of order", len(review))
		}
		if stats := fetch[store.Stats](c, "GET stats", nil); stats.ToReview != len(review) || stats.Periods[22].Analysed+stats.Periods[23].Analysed != 14 || stats.Periods[23].Queued != 0 {
			t.Errorf("stats: %+v", stats)
		}
		data, offset := kit.Sample("Alpha", 1000)
		top := fetch[result.Explanation](c, "GET samples/"+hashOf(data)+"/explanation", nil).Regions[0]
		if top.Offset > int64(offset+kit.BlockSize) || top.Offset+top.Length < int64(offset) {
			t.Errorf("the top region is %+v, and the block at %d", top, offset)
		}
		if similar := fetch[[]store.Neighbour](c, "GET samples/"+hashOf(data)+"/similar", nil); len(similar) == 0 || similar[0].Verdict != "Alpha" {
			t.Errorf("similar: %+v", similar)
		}
	})
}

// leastRole is the manual's table of roles.
var leastRole = map[string]string{
	"POST samples":                     "submit",
	"GET samples/{sha256}":             "submit",
	"GET /metrics":                     "submit",
	"GET samples":                      "analyst",
	"GET samples/{sha256}/explanation": "analyst",
	"GET samples/{sha256}/similar":     "analyst",
	"GET samples/{sha256}/sightings":   "analyst",
	"GET samples/{sha256}/members":     "analyst",
	"POST samples/{sha256}/label/undo": "analyst",
	"GET samples/{sha256}/download":    "analyst",
	"PUT samples/{sha256}/label":       "analyst",
	"POST samples/{sha256}/release":    "analyst",
	"DELETE samples/{sha256}/release":  "analyst",
	"GET groups":                       "analyst",
	"POST groups/label":                "analyst",
	"POST groups/label/undo":           "analyst",
	"POST groups/rule":                 "analyst",
	"GET lessons":                      "analyst",
	"POST lessons/approve":             "admin",
	"GET models/retrain":               "analyst",
	"GET stats":                        "analyst",
	"GET models":                       "analyst",
	"GET allowed":                      "analyst",
	"POST models":                      "admin",
	"POST models/retrain":              "admin",
	"POST models/rollback":             "admin",
	"POST models/{id}/promote":         "admin",
	"GET models/{id}/download":         "admin",
	"PUT allowed/{sha256}":             "admin",
	"DELETE allowed/{sha256}":          "admin",
	"GET tokens":                       "admin",
	"POST tokens":                      "admin",
	"DELETE tokens/{name}":             "admin",
	"GET audit":                        "admin",
}

func TestEveryOperationNeedsItsRole(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c := start(t, st, func(c *service.Config) { c.Token = "" })
		c.token = c.NewToken
		roles := []string{"submit", "analyst", "admin"}
		holders := map[string]string{"admin": c.token}
		for _, role := range roles[:2] {
			holders[role] = fetch[api.NewToken](c, "POST tokens", store.Caller{Name: role, Role: store.Role(role)}).Token
		}
		var served []string
		for path, methods := range fetch[struct{ Paths map[string]map[string]any }](c, "GET /openapi.json", nil).Paths {
			for method := range methods {
				served = append(served, strings.ToUpper(method)+" "+strings.TrimPrefix(path, "/api/v1/"))
			}
		}
		slices.Sort(served)
		if listed := slices.Sorted(maps.Keys(leastRole)); !slices.Equal(served, listed) {
			t.Errorf("the service has %q, and the table %q", served, listed)
		}
		for operation, least := range leastRole {
			pattern := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(operation, hashOf(nil))
			(&client{c.Addresses, t, "wrong", nil}).expect(http.StatusUnauthorized, pattern, nil)
			for rank, role := range roles {
				status, _, err := (&client{c.Addresses, t, holders[role], nil}).try(pattern, nil)
				forbidden := rank < slices.Index(roles, least)
				if err != nil || status == http.StatusUnauthorized || forbidden != (status == http.StatusForbidden) {
					t.Errorf("%s as %s: status %d, %v", operation, role, status, err)
				}
			}
		}
		analyst := &client{c.Addresses, t, holders["analyst"], nil}
		analyst.expect(http.StatusOK, "GET models", nil)
		c.expect(http.StatusNoContent, "DELETE tokens/analyst", nil)
		analyst.expect(http.StatusUnauthorized, "GET models", nil)
		analyst.expect(http.StatusOK, "GET /healthz", nil)
		c.stop()
		if again := start(t, st, func(c *service.Config) { c.Token = "" }); again.NewToken != "" {
			t.Error("a second token was made")
		}
	})
}

func TestLimits(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c := start(t, st, func(c *service.Config) {
			c.Jobs.Workers, c.Jobs.MaxQueue, c.Jobs.MaxUpload, c.UploadTime = 0, 2, 1000, time.Second
		})
		c.expect(http.StatusRequestEntityTooLarge, "POST samples", form{{"a", strings.Repeat("a", 1001)}})
		c.expect(http.StatusBadRequest, "POST samples", form{{"a", "one"}, {"b", "two"}})
		c.expect(http.StatusBadRequest, "POST samples", "no form")
		if reply := string(c.expect(http.StatusBadRequest, "POST samples", form{})); !strings.Contains(reply, "no field called file") {
			t.Errorf("a form without a file is answered with %s", reply)
		}
		for ending, want := range map[string]string{"stalls": " 408 ", "breaks off": " 400 "} {
			conn := kit.Must(new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(c.URL, "http://")))
			fmt.Fprintf(conn, "POST /api/v1/samples HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: 900\r\nContent-Type: multipart/form-data; boundary=b\r\n\r\n"+
				"--b\r\nContent-Disposition: form-data; name=file; filename=a\r\n\r\nthe start", token)
			if ending == "breaks off" {
				kit.Check(conn.(*net.TCPConn).CloseWrite())
			}
			if reply, _ := io.ReadAll(conn); !bytes.Contains(reply, []byte(want)) {
				t.Errorf("an upload that %s: %s", ending, reply)
			}
			kit.Check(conn.Close())
		}
		c.expect(http.StatusAccepted, "POST samples", form{{"a", strings.Repeat("a", 1000)}})
		c.expect(http.StatusAccepted, "POST samples", form{{"b", "b"}})
		c.expect(http.StatusTooManyRequests, "POST samples", form{{"c", "c"}})
		if n := len(fetch[store.Page](c, "GET samples", nil).Samples); n != 2 || len(kit.Must(os.ReadDir(filepath.Join(st.Dir, "incoming", "0")))) > 0 {
			t.Errorf("%d samples were kept, or a temporary file", n)
		}
	})
}

func TestAStrangerCannotMakeTheServiceHoldMuch(t *testing.T) {
	c := start(t, store.Config{Dir: t.TempDir()})
	const unfinished = " HTTP/1.1\r\nHost: x\r\nContent-Length: 10000000\r\nContent-Type: application/x-www-form-urlencoded\r\n\r\ntoken="
	for start, want := range map[string]string{
		"POST /login" + unfinished:         " 400 ",
		"POST /logout" + unfinished:        " 400 ",
		"POST /api/v1/tokens" + unfinished: " 401 ",
		"GET /login HTTP/1.1\r\nCookie: ":  " 431 ",
	} {
		conn := kit.Must(new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(c.URL, "http://")))
		kit.Must(io.WriteString(conn, start+strings.Repeat("a", 50_000)))
		if status, err := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(status, want) {
			t.Errorf("%.20q: %q, %v", start, status, err)
		}
		kit.Check(conn.Close())
	}
}

func TestWebhooksAreSignedAndSentAgain(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		var calls atomic.Int32
		delivered := make(chan store.Sample, 1)
		hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, mac := kit.Must(io.ReadAll(r.Body)), hmac.New(sha256.New, []byte("key"))
			fmt.Fprintf(mac, "%s.%s.%s", r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp"), body)
			if calls.Add(1) == 1 || r.Header.Get("Webhook-Signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			var message struct{ Data store.Sample }
			kit.Check(json.Unmarshal(body, &message))
			delivered <- message.Data
		}))
		defer hook.Close()
		start(t, st, func(c *service.Config) { c.Jobs.Webhook, c.Jobs.WebhookSecret = hook.URL, "whsec_a2V5" }).analyse("a", sample("Alpha", 0))
		eventually(t, "the webhook arrived", func() bool { return len(delivered) > 0 })
		if x := <-delivered; x.Family.Verdict != "Alpha" {
			t.Errorf("%+v", x)
		}
	})
}

func TestRetentionSparesWhatIsQuarantinedOrLabelled(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c := start(t, st)
		quarantined, labelled, passed := sample("Alpha", 0), sample("benign", 0), sample("benign", 1)
		for _, data := range [][]byte{quarantined, labelled, passed} {
			c.analyse("a", data)
		}
		c.label(labelled, "benign")
		c.stop()
		s := kit.Must(store.Open(t.Context(), st))
		defer s.Close()
		if n := kit.Must(s.Expire(t.Context(), time.Now())); n != 1 {
			t.Errorf("%d samples expired", n)
		}
		c = start(t, st)
		download := func(data []byte) string { return "GET samples/" + hashOf(data) + "/download" }
		c.expect(http.StatusOK, download(quarantined), nil)
		c.expect(http.StatusOK, download(labelled), nil)
		c.expect(http.StatusNotFound, download(passed), nil)
		c.analyse("again", passed)
		c.expect(http.StatusOK, download(passed), nil)
	})
}
