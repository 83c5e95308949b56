package jobs

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/riverqueue/river"

	"github.com/malkin-project/malkin/internal/service/store"
)

type webhookArgs struct {
	SHA256 string `json:"sha256"`
}

func (webhookArgs) Kind() string { return "webhook" }

// InsertOpts keeps trying for about three days.
func (webhookArgs) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: webhookQueue, MaxAttempts: 900}
}

var webhookClient = &http.Client{Timeout: 10 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// notify posts a sample's result, signed as the Standard Webhooks specification says.
func (s *Service) notify(ctx context.Context, job *river.Job[webhookArgs]) error {
	if s.Settings.Webhook == "" {
		return errors.New("this worker has no --webhook")
	}
	x, err := s.Store.Sample(ctx, job.Args.SHA256)
	if err != nil {
		return err
	}
	if x.State == store.Queued {
		return nil // it was sent again, and that analysis will be posted
	}
	body, err := json.Marshal(map[string]any{"type": "sample.analysed", "timestamp": x.Analysed, "data": x})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.Settings.Webhook, bytes.NewReader(body))
	if err != nil {
		return err
	}
	key := []byte(s.Settings.WebhookSecret)
	if encoded, ok := strings.CutPrefix(s.Settings.WebhookSecret, "whsec_"); ok {
		if key, err = base64.StdEncoding.DecodeString(encoded); err != nil {
			return errors.New("the webhook secret starts with whsec_ but is not base64")
		}
	}
	id, now, mac := fmt.Sprintf("msg_%.16s_%d", x.SHA256, job.CreatedAt.UnixMilli()), fmt.Sprint(time.Now().Unix()), hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", id, now, body)
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "Webhook-Id": {id}, "Webhook-Timestamp": {now},
		"Webhook-Signature": {"v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	}
	response, err := webhookClient.Do(request)
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err // the address may hold a secret
	} else if _ = response.Body.Close(); response.StatusCode/100 != 2 {
		err = errors.New(response.Status)
	}
	if err != nil {
		s.Log.Warn("a webhook failed, and will be sent again", "sha256", x.SHA256, "error", err)
	}
	return err
}
