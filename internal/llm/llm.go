// Package llm asks language models to pick one of a few labels. It has one
// adapter for each kind of service, and one place for timeouts, rates and retries.
package llm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Config describes one model on one service.
type Config struct {
	API   string `yaml:"api"`
	URL   string `yaml:"url"`
	Model string `yaml:"model"`
	// KeyEnv names the environment variable that holds the key. No other is ever read.
	KeyEnv string `yaml:"key_env"`
	// MaxTokens bounds an answer, reasoning included.
	MaxTokens int64 `yaml:"max_tokens"`
	// Context is the context length that Ollama is asked for.
	Context int `yaml:"context"`
	// ReasoningEffort is passed to an OpenAI service.
	ReasoningEffort string `yaml:"reasoning_effort"`
	// Unconstrained leaves out the answer's schema, for a service that rejects one.
	Unconstrained bool `yaml:"unconstrained"`

	Timeout           time.Duration `yaml:"timeout"`
	Retries           *int          `yaml:"retries"`
	RequestsPerMinute float64       `yaml:"requests_per_minute"`
	Concurrency       int           `yaml:"concurrency"`
}

// Question is a prompt whose answer is one of Choices, as {"label": choice}.
type Question struct {
	System, User string
	Choices      []string
}

func (q Question) schema() map[string]any {
	return map[string]any{
		"type": "object", "required": []string{"label"}, "additionalProperties": false,
		"properties": map[string]any{"label": map[string]any{"type": "string", "enum": q.Choices}},
	}
}

// Stop is why a model gave no whole answer.
type Stop string

// The ways that an answer can fall short. Asking again would not change them.
const (
	CutOff   Stop = "the answer was cut off; raise max_tokens"
	Refused  Stop = "the model refused"
	Overflow Stop = "the prompt does not fit the model's context; lower --budget"
)

// Answer is what a model said.
type Answer struct {
	Text                      string
	Stop                      Stop
	InputTokens, OutputTokens int64
}

type adapter func(context.Context, Question) (Answer, error)

// A statusError is an HTTP error from a service.
type statusError struct {
	status  int
	header  http.Header
	message string
}

func (e *statusError) Error() string { return fmt.Sprintf("HTTP %d: %.300s", e.status, e.message) }

// Client asks one model. It is safe for concurrent use.
type Client struct {
	Config
	ask     adapter
	key     string
	limiter *rate.Limiter
	slots   chan struct{}

	mu       sync.Mutex
	failures int // in a row
	lastErr  error
	lastAt   time.Time
}

// New checks a configuration. It contacts no one.
func New(c Config) (*Client, error) {
	service, ok := map[string]struct {
		url string
		new func(Config, string, *http.Client) adapter
	}{
		"openai": {"", newOpenAI}, "anthropic": {"https://api.anthropic.com", newAnthropic}, "ollama": {"http://127.0.0.1:11434", newOllama},
	}[strings.ToLower(c.API)]
	// The openai API has no default address: a forgotten url must not send samples away from a local server.
	c.URL, c.MaxTokens, c.Timeout = cmp.Or(c.URL, service.url), cmp.Or(c.MaxTokens, 4096), cmp.Or(c.Timeout, 2*time.Minute)
	client := &Client{Config: c, key: strings.TrimSpace(os.Getenv(c.KeyEnv)), limiter: rate.NewLimiter(rate.Inf, 1)}
	u, err := url.Parse(c.URL)
	switch {
	case !ok:
		return nil, fmt.Errorf("its api is %q, and must be openai, ollama or anthropic", c.API)
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil:
		return nil, errors.New("its url must be a base address without a password, such as http://127.0.0.1:8080/v1 or https://api.openai.com/v1")
	case c.Model == "":
		return nil, errors.New("it has no model")
	case c.KeyEnv != "" && !variableName.MatchString(c.KeyEnv):
		return nil, errors.New("its key_env must be the name of an environment variable, not the key itself")
	case c.KeyEnv != "" && client.key == "":
		return nil, fmt.Errorf("its key_env names %s, which is not set", c.KeyEnv)
	case c.MaxTokens < 0 || c.Context < 0 || c.Timeout < 0 || c.RequestsPerMinute < 0 || c.Concurrency < 0:
		return nil, errors.New("one of its limits is negative")
	case c.RequestsPerMinute > 0:
		client.limiter = rate.NewLimiter(rate.Limit(c.RequestsPerMinute/60), 1)
	}
	client.slots = make(chan struct{}, cmp.Or(c.Concurrency, 2))
	// A redirect would carry the key and the sample to an address that the user did not name.
	client.ask = service.new(c, client.key, &http.Client{Transport: bounded{}, CheckRedirect: func(*http.Request, []*http.Request) error {
		return errRedirect
	}})
	return client, nil
}

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	errRedirect  = errors.New("the service redirects, which is not followed; give the final url")
	overflowText = regexp.MustCompile(`(?i)context[ _](length|size|window)|prompt is too long`)
	policyText   = regexp.MustCompile(`(?i)content[_ ](policy|filter)|invalid_prompt|usage polic|cyber_policy`)
)

// bounded cuts a response off at a size that no answer has.
type bounded struct{}

func (bounded) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, 8<<20)
	}
	return response, err
}

// A service that fails this many questions in a row is left alone for a while, so that a dead one does not stall a long run.
const (
	patience = 3
	rest     = 30 * time.Second
)

// Ask puts a question, and tries again where that can help. An error means that the service gave no answer.
func (c *Client) Ask(ctx context.Context, q Question) (Answer, error) {
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return Answer{}, ctx.Err()
	}
	c.mu.Lock()
	resting, lastErr := c.failures >= patience && time.Since(c.lastAt) < rest, c.lastErr
	c.mu.Unlock()
	if resting {
		return Answer{}, lastErr
	}
	answer, err := c.retry(ctx, q)
	answer.Text = c.redact(answer.Text)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.failures = 0
		return answer, nil
	}
	c.failures, c.lastErr, c.lastAt = c.failures+1, errors.New(c.redact(err.Error())), time.Now()
	return answer, c.lastErr
}

// redact removes the key, which some services quote back.
func (c *Client) redact(text string) string {
	if c.key == "" {
		return text
	}
	return strings.ReplaceAll(text, c.key, "[key]")
}

func (c *Client) retry(ctx context.Context, q Question) (Answer, error) {
	retries := 4
	if c.Retries != nil {
		retries = *c.Retries
	}
	for attempt := 0; ; attempt++ {
		if err := c.limiter.Wait(ctx); err != nil {
			return Answer{}, err
		}
		timed, cancel := context.WithTimeout(ctx, c.Timeout)
		answer, err := c.ask(timed, q)
		cancel()
		wait := time.Duration((0.75 + rand.Float64()/2) * float64(time.Second/4<<min(attempt, 7)))
		if e, ok := errors.AsType[*statusError](err); ok {
			switch e.message = c.redact(e.message); {
			case e.status == http.StatusRequestTimeout || e.status == http.StatusTooManyRequests || e.status >= 500 && !overflowText.MatchString(e.message):
				wait = max(wait, retryAfter(e.header))
			case overflowText.MatchString(e.message) || e.status == http.StatusRequestEntityTooLarge:
				return Answer{Stop: Overflow}, nil
			case e.status == http.StatusBadRequest && policyText.MatchString(e.message):
				return Answer{Stop: Refused}, nil
			default:
				return answer, err
			}
		}
		if err == nil || attempt >= retries || wait > 5*time.Minute || errors.Is(err, errRedirect) {
			return answer, err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return Answer{}, ctx.Err()
		}
	}
}

func retryAfter(h http.Header) time.Duration {
	if seconds, err := strconv.ParseFloat(h.Get("Retry-After"), 64); err == nil {
		return time.Duration(min(seconds, 1e6) * float64(time.Second))
	} else if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return time.Until(at)
	}
	return 0
}
