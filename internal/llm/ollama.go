package llm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
)

// thinkValues maps the think setting, in YAML's spellings, to what Ollama takes.
var thinkValues = map[string]any{
	"true": true, "yes": true, "on": true,
	"false": false, "no": false, "off": false,
	"low": "low", "medium": "medium", "high": "high", "max": "max",
}

// newOllama speaks Ollama's own API, the only one that can set the context
// length, and can refuse a long prompt where the default is to drop its start.
func newOllama(c Config, key string, client *http.Client) adapter {
	endpoint := strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(c.URL, "/"), "/v1"), "/api") + "/api/chat"
	return func(ctx context.Context, q request) (Answer, error) {
		params := map[string]any{
			"model": c.Model, "stream": false, "truncate": false, "shift": false,
			"messages": []map[string]string{{"role": "system", "content": q.System}, {"role": "user", "content": q.User}},
			"options":  map[string]any{"num_ctx": cmp.Or(c.Context, 8192), "num_predict": c.MaxTokens, "temperature": 0},
		}
		if !c.Unconstrained {
			params["format"] = q.schema()
		}
		// There is no default. Given false, a model that always thinks does so in
		// its answer, and Ollama holds some models to the schema only after they think.
		if c.Think != "" {
			params["think"] = thinkValues[c.Think]
		}
		body, _ := json.Marshal(params) // plain data
		post, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, bytes.NewReader(body))
		if err != nil {
			return Answer{}, err
		}
		post.Header.Set("Content-Type", "application/json")
		if key != "" {
			post.Header.Set("Authorization", "Bearer "+key)
		}
		response, err := client.Do(post)
		if err != nil {
			return Answer{}, err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return Answer{}, failure(response)
		}
		var reply struct {
			Message *struct{ Content, Thinking string }
			Reason  string `json:"done_reason"`
			Input   int64  `json:"prompt_eval_count"`
			Output  int64  `json:"eval_count"`
		}
		if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || reply.Message == nil {
			return Answer{}, errors.Join(errors.New("the reply is not Ollama's"), err)
		}
		answer := Answer{Text: reply.Message.Content, InputTokens: reply.Input, OutputTokens: reply.Output}
		if reply.Reason == "length" {
			answer.Stop = CutOff
			if answer.Text == "" && reply.Message.Thinking != "" {
				answer.Stop = Overthought
			}
		}
		return answer, nil
	}
}
