package llm

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"time"
)

var errRedirect = errors.New("the service redirects, which is not followed; give the final url")

// A statusError is an HTTP error from a service.
type statusError struct {
	status  int
	header  http.Header
	message string
}

func (e *statusError) Error() string { return fmt.Sprintf("HTTP %d: %.300s", e.status, e.message) }

// failure reads an error response, whose body the SDKs leave readable.
func failure(r *http.Response) error {
	body, _ := io.ReadAll(r.Body) // the status says enough without it
	return &statusError{r.StatusCode, r.Header, string(body)}
}

// A cause is why a request failed, as far as that decides what to do next.
type cause int

const (
	noFailure cause = iota
	transient
	permanent
	modelLoading
	sharedContextFull
	promptTooLong
	maxTokensTooLarge
	temperatureRejected
	againstPolicy
)

// Services share statuses between causes, and tell them apart only in words.
var (
	// llama.cpp, when requests that each fit do not fit together.
	sharedContextText = regexp.MustCompile(`(?i)context size has been exceeded`)
	loadingText       = regexp.MustCompile(`(?i)loading model`)
	// OpenAI, with the status of a rate limit, where no wait helps.
	quotaText = regexp.MustCompile(`(?i)insufficient_quota|request too large for`)
	// Four versions of vLLM, and Anthropic. Most also name the context length.
	maxTokensText = regexp.MustCompile(`(?i)max_(completion_)?tokens'? is too large|\d+ in the completion|requested [1-9]\d* output tokens|` +
		`cannot be greater than max_model_len|max_tokens. exceed context limit|maximum allowed number of output tokens`)
	overflowText    = regexp.MustCompile(`(?i)context[ _](length|size|window)|prompt is too long|longer than the maximum model length`)
	temperatureText = regexp.MustCompile(`(?i)unsupported (value|parameter): 'temperature'`)
	policyText      = regexp.MustCompile(`(?i)content[_ ](policy|filter)|invalid_prompt|usage polic|cyber_policy`)
)

func causeOf(err error) cause {
	e, hasStatus := errors.AsType[*statusError](err)
	switch {
	case err == nil:
		return noFailure
	case errors.Is(err, errRedirect):
		return permanent
	case !hasStatus:
		return transient
	case quotaText.MatchString(e.message):
		return permanent
	case e.status == http.StatusRequestTimeout || e.status == http.StatusTooManyRequests:
		return transient
	case e.status == http.StatusServiceUnavailable && loadingText.MatchString(e.message):
		return modelLoading
	case sharedContextText.MatchString(e.message):
		return sharedContextFull
	case maxTokensText.MatchString(e.message):
		return maxTokensTooLarge
	case e.status == http.StatusRequestEntityTooLarge || overflowText.MatchString(e.message):
		return promptTooLong
	case e.status >= http.StatusInternalServerError:
		return transient
	case temperatureText.MatchString(e.message):
		return temperatureRejected
	case e.status == http.StatusBadRequest && policyText.MatchString(e.message):
		return againstPolicy
	}
	return permanent
}

// retryAfter returns the wait that a service asked for with an error, or 0.
func retryAfter(err error) time.Duration {
	e, ok := errors.AsType[*statusError](err)
	if !ok {
		return 0
	}
	value := e.header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil {
		return time.Duration(min(seconds, 1e6) * float64(time.Second))
	}
	if at, err := http.ParseTime(value); err == nil {
		return time.Until(at)
	}
	return 0
}
