package service_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/malkin-project/malkin/internal/service"
	"github.com/malkin-project/malkin/internal/service/store"
	kit "github.com/malkin-project/malkin/internal/testkit"
)

func TestDecisionsAreSentAsWebhooks(t *testing.T) {
	const secret = "whsec_c2VjcmV0IG9mIHRoZSByZWNlaXZlcg=="
	type message struct {
		Type     string
		Data     struct{ SHA256, Action string }
		Decision store.Event
	}
	onEach(t, func(t *testing.T, st store.Config) {
		delivered := make(chan message, 10)
		hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body := kit.Must(io.ReadAll(r.Body))
			if err := kit.Must(standardwebhooks.NewWebhook(secret)).Verify(body, r.Header); err != nil {
				t.Error(err)
			}
			var m message
			kit.Check(json.Unmarshal(body, &m))
			delivered <- m
		}))
		defer hook.Close()
		c := start(t, st, func(c *service.Config) { c.Jobs.Webhook, c.Jobs.WebhookSecret = hook.URL, secret })
		expect := func(kind, sha256, action, actor string) {
			t.Helper()
			eventually(t, kind+" arrived", func() bool { return len(delivered) > 0 })
			if m := <-delivered; m.Type != kind || m.Data.SHA256 != sha256 || m.Data.Action != action || m.Decision.Actor != actor {
				t.Errorf("want %s and %q: %+v", kind, action, m)
			}
		}
		data := sample("Alpha", 0)
		archive := c.analyse("a.zip", zipOf([2]string{"a", string(data)}))
		expect("sample.analysed", archive.SHA256, "quarantine", "")
		c.expect(http.StatusOK, "POST samples/"+archive.SHA256+"/release", nil)
		expect("sample.released", archive.SHA256, "pass", "admin")
		c.expect(http.StatusConflict, "POST samples/"+archive.SHA256+"/release", nil)
		c.expect(http.StatusOK, "DELETE samples/"+archive.SHA256+"/release", nil)
		expect("sample.decision_undone", archive.SHA256, "quarantine", "admin")
		c.label(data, "benign")
		expect("sample.labelled", hashOf(data), "pass", "admin")
		c.expect(http.StatusNoContent, "PUT allowed/"+hashOf(nil), map[string]string{"note": "not yet seen"})
		expect("sample.allowed", hashOf(nil), "", "admin")
	})
}

func TestABadWebhookSecretStopsTheStart(t *testing.T) {
	for secret, says := range map[string]string{"hunter22": "to keep signing with the same key", "whsec_hunter2!": "base64", "whsec_": "empty"} {
		c := configure(store.Config{Dir: t.TempDir()})
		c.Jobs.Webhook, c.Jobs.WebhookSecret = "http://127.0.0.1/", secret
		if err := service.Run(t.Context(), c); err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q: %v", secret, err)
		}
	}
}
