package llm

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
)

// shortAnswer is the max_tokens of a request without one, since this API needs a number.
const shortAnswer = 256

// newAnthropic speaks the Messages API. It sends no temperature, which newer models reject.
func newAnthropic(c Config, key string, client *http.Client) adapter {
	base := strings.TrimSuffix(strings.TrimSuffix(c.URL, "/"), "/v1") // which the SDK adds
	options := []option.RequestOption{option.WithBaseURL(base), option.WithHTTPClient(client), option.WithMaxRetries(0), option.WithRequestTimeout(c.Timeout)}
	if key != "" {
		options = append(options, option.WithAPIKey(key))
	}
	// Not anthropic.NewClient, which reads ANTHROPIC_API_KEY and would send it to any server.
	service := anthropic.NewMessageService(options...)
	return func(ctx context.Context, q request) (Answer, error) {
		params := anthropic.MessageNewParams{
			Model: c.Model, MaxTokens: cmp.Or(q.maxTokens, shortAnswer), System: []anthropic.TextBlockParam{{Text: q.System}},
			Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(q.User))},
		}
		if !c.Unconstrained {
			params.OutputConfig.Format.Schema = q.schema()
		}
		message, err := service.New(ctx, params)
		if e, ok := errors.AsType[*anthropic.Error](err); ok {
			return Answer{}, &statusError{e.StatusCode, e.Response.Header, e.RawJSON()}
		} else if err != nil {
			return Answer{}, err
		}
		answer := Answer{InputTokens: message.Usage.InputTokens, OutputTokens: message.Usage.OutputTokens, Stop: map[anthropic.StopReason]Stop{
			anthropic.StopReasonRefusal: Refused, anthropic.StopReasonMaxTokens: CutOff, anthropic.StopReasonModelContextWindowExceeded: Overflow,
		}[message.StopReason]}
		for _, block := range message.Content {
			answer.Text += block.Text
		}
		return answer, nil
	}
}
