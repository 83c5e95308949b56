// Package llm asks language models to pick one of a few labels. It has one
// adapter for each kind of service, and one place for timeouts, rates and retries.
package llm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"
	"golang.org/x/sync/semaphore"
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
	// Think is passed to Ollama: true, false or a level. If it is empty, a model thinks if it can.
	Think string `yaml:"think"`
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
	// Overthought is CutOff before the answer began.
	Overthought Stop = "the model was still thinking at max_tokens; raise max_tokens, set think: false, or use a model that does not think"
	// OutOfRoom is CutOff before max_tokens was reached.
	OutOfRoom Stop = "the server cut the answer off before max_tokens; give the model a longer context, or lower --budget"
)

// DependsOnServer reports whether the same question could be answered once the server has other limits.
func (s Stop) DependsOnServer() bool { return s == Overflow || s == OutOfRoom }

// Answer is what a model said.
type Answer struct {
	Text                      string
	Stop                      Stop
	InputTokens, OutputTokens int64
}

// defaultMaxTokens leaves room for reasoning, and bounds what a model that never stops can cost.
const defaultMaxTokens = 4096

// A request is a question, with the settings that are given up if a service rejects them.
type request struct {
	Question
	// maxTokens is 0 to ask for as many as the model has room for.
	maxTokens     int64
	noTemperature bool
}

type adapter func(context.Context, request) (Answer, error)

// services holds each API's adapter and default address. The openai API has no
// default: a forgotten url must not send samples away from a local server.
var services = map[string]struct {
	url        string
	newAdapter func(c Config, key string, client *http.Client) adapter
}{
	"openai":    {"", newOpenAI},
	"anthropic": {"https://api.anthropic.com", newAnthropic},
	"ollama":    {"http://127.0.0.1:11434", newOllama},
}

// Client asks one model. It is safe for concurrent use.
type Client struct {
	// Config has its defaults filled in.
	Config
	send         adapter
	key          string
	ownMaxTokens bool // the user set it

	limiter *rate.Limiter
	// A question holds a place in questions until it is answered, and one in requests while it is with the service.
	questions, requests *semaphore.Weighted
	breaker             *gobreaker.CircuitBreaker[Answer]
	lastFailure         atomic.Pointer[error]
}

// New checks a configuration. It contacts no one.
func New(c Config) (*Client, error) {
	service, ok := services[strings.ToLower(c.API)]
	if !ok {
		return nil, fmt.Errorf("its api is %q, and must be openai, ollama or anthropic", c.API)
	}
	client := &Client{key: strings.TrimSpace(os.Getenv(c.KeyEnv)), ownMaxTokens: c.MaxTokens != 0}
	c.URL = cmp.Or(c.URL, service.url)
	c.MaxTokens = cmp.Or(c.MaxTokens, defaultMaxTokens)
	c.Timeout = cmp.Or(c.Timeout, 2*time.Minute)
	c.Concurrency = cmp.Or(c.Concurrency, 2)
	c.Retries = cmp.Or(c.Retries, new(4))
	c.Think = strings.ToLower(strings.TrimSpace(c.Think))
	if err := c.check(client.key); err != nil {
		return nil, err
	}
	client.Config = c
	client.limiter = rate.NewLimiter(cmp.Or(rate.Limit(c.RequestsPerMinute/60), rate.Inf), 1)
	client.questions = semaphore.NewWeighted(int64(c.Concurrency))
	client.requests = semaphore.NewWeighted(int64(c.Concurrency))
	client.breaker = newBreaker()
	client.send = service.newAdapter(c, client.key, &http.Client{
		Transport: bounded{},
		// A redirect would carry the key and the sample to an address that the user did not name.
		CheckRedirect: func(*http.Request, []*http.Request) error { return errRedirect },
	})
	return client, nil
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func (c Config) check(key string) error {
	u, err := url.Parse(c.URL)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil:
		return errors.New("its url must be a base address without a password, such as http://127.0.0.1:8080/v1 or https://api.openai.com/v1")
	case c.Model == "":
		return errors.New("it has no model")
	case c.KeyEnv != "" && !variableName.MatchString(c.KeyEnv):
		return errors.New("its key_env must be the name of an environment variable, not the key itself")
	case c.KeyEnv != "" && key == "":
		return fmt.Errorf("its key_env names %s, which is not set", c.KeyEnv)
	case c.MaxTokens < 0 || c.Context < 0 || c.Timeout < 0 || c.RequestsPerMinute < 0 || c.Concurrency < 0:
		return errors.New("one of its limits is negative")
	case c.Think != "" && !strings.EqualFold(c.API, "ollama"):
		return errors.New("think is a setting of ollama voters; an openai voter has reasoning_effort")
	case c.Think != "" && thinkValues[c.Think] == nil:
		return fmt.Errorf("its think is %q, and must be true, false, low, medium, high or max", c.Think)
	}
	return nil
}

// bounded cuts a response off at a size that no answer has.
type bounded struct{}

func (bounded) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, 8<<20)
	}
	return response, err
}
