package jobs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/riverqueue/river"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/malkin-project/malkin/internal/service/store"
)

type webhookArgs struct {
	SHA256 string `json:"sha256"`
	// Decision is nil for the result of an analysis.
	Decision *store.Event `json:"decision,omitempty"`
}

func (webhookArgs) Kind() string { return "webhook" }

// InsertOpts keeps trying for about three days.
func (webhookArgs) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: webhookQueue, MaxAttempts: 900}
}

var webhookClient = &http.Client{Timeout: 10 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// WebhookSigner checks a secret. One without the prefix is refused, as receivers differ on whether it is base64.
func WebhookSigner(secret string) (*standardwebhooks.Webhook, error) {
	if !strings.HasPrefix(secret, "whsec_") {
		return nil, errors.New(`MALKIN_WEBHOOK_SECRET must be whsec_ and a key in base64; ` +
			`to keep signing with the same key, set it to whsec_$(printf %s "$MALKIN_WEBHOOK_SECRET" | base64 -w0)`)
	}
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return nil, fmt.Errorf("MALKIN_WEBHOOK_SECRET must have a key in base64 after whsec_: %w", err)
	}
	return signer, nil
}

func (s *Service) queueDecisionWebhook(ctx context.Context, tx store.Tx, decision store.Event) error {
	decision.At = time.Now().UTC()
	_, err := s.queue.InsertTx(ctx, tx.Tx, webhookArgs{SHA256: decision.Subject, Decision: &decision}, nil)
	return err
}

// webhookMessage is the body of a webhook.
type webhookMessage struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	// Data is the sample as it is when the message is sent, so a late message brings no stale action.
	Data     any          `json:"data"`
	Decision *store.Event `json:"decision,omitempty"`
}

// decisionType returns the type of the message for an event of the audit log.
func decisionType(event string) string {
	switch event {
	case "label":
		return "sample.labelled"
	case "release":
		return "sample.released"
	case "allow":
		return "sample.allowed"
	}
	return "sample.decision_undone"
}

// notify posts a sample's result, or a decision on it.
func (s *Service) notify(ctx context.Context, job *river.Job[webhookArgs]) error {
	if s.Settings.Webhook == "" {
		return errors.New("this worker has no --webhook")
	}
	sha256, decision := job.Args.SHA256, job.Args.Decision
	id := fmt.Sprintf("msg_%.16s_%d", sha256, job.CreatedAt.UnixMilli())
	x, err := s.Store.SampleOrMember(ctx, sha256)
	message := webhookMessage{Data: x, Decision: decision}
	if decision != nil && errors.Is(err, store.ErrNotFound) {
		message.Data = map[string]string{"sha256": sha256} // a hash can be allowed before its file is seen
	} else if err != nil {
		return err
	}
	switch {
	case decision != nil:
		id += fmt.Sprint("_", job.ID)
		message.Type, message.Timestamp = decisionType(decision.Event), decision.At
	case x.State == store.Queued:
		return nil // it was sent again, and that analysis will be posted
	default:
		message.Type, message.Timestamp = "sample.analysed", x.Analysed
	}
	err = s.postWebhook(ctx, id, message)
	if err != nil {
		s.Log.Warn("a webhook failed, and will be sent again", "sha256", sha256, "error", err)
	}
	return err
}

func (s *Service) postWebhook(ctx context.Context, id string, message webhookMessage) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	signer, err := WebhookSigner(s.Settings.WebhookSecret)
	if err != nil {
		return err
	}
	now := time.Now()
	signature, err := signer.Sign(id, now, body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.Settings.Webhook, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, fmt.Sprint(now.Unix()))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	response, err := webhookClient.Do(request)
	if err != nil {
		return errors.Unwrap(err) // a url.Error quotes the address, which may hold a secret
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return errors.New(response.Status)
	}
	return nil
}
