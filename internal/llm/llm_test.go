package llm_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/malkin-project/malkin/internal/llm"
	kit "github.com/malkin-project/malkin/internal/testkit"
)

type reply struct {
	status int
	body   string
}

func chat(message, finish string) reply {
	return reply{200, fmt.Sprintf(`{"choices":[{"index":0,"finish_reason":%q,"message":%s}],"usage":{"prompt_tokens":9,"completion_tokens":2}}`, finish, message)}
}

func message(content, stop string) reply {
	return reply{200, fmt.Sprintf(`{"type":"message","role":"assistant","content":[%s],"stop_reason":%q,"usage":{"input_tokens":9,"output_tokens":2}}`, content, stop)}
}

func rejection(text string) reply {
	return reply{400, fmt.Sprintf(`{"error":{"message":%q,"type":"BadRequestError"}}`, text)}
}

type request struct {
	*http.Request
	body map[string]any
}

// ask puts a question to a mock that gives the replies in turn.
func ask(t *testing.T, c llm.Config, replies ...reply) (answer llm.Answer, requests []request, err error) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next, got := replies[min(len(requests), len(replies)-1)], request{Request: r}
		kit.Check(json.Unmarshal(kit.Must(io.ReadAll(r.Body)), &got.body))
		requests = append(requests, got)
		w.Header().Set("Content-Type", "application/json")
		if w.Header().Set("Location", "/elsewhere"); next.status == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "0.6")
		}
		w.WriteHeader(next.status)
		fmt.Fprint(w, next.body)
	}))
	defer server.Close()
	if c.URL, c.Retries = server.URL+"/v1", new(1); c.Model == "" {
		c.Model = "m"
	}
	answer, err = kit.Must(llm.New(c)).Ask(t.Context(), llm.Question{System: "s", User: "u", Choices: []string{"Worm"}})
	return answer, requests, err
}

var (
	good = map[string]reply{
		"openai":    chat(`{"content":"Worm"}`, "stop"),
		"anthropic": message(`{"type":"thinking","thinking":"Bot?"},{"type":"text","text":"Worm"}`, "end_turn"),
		"ollama":    {200, `{"message":{"content":"Worm"},"done_reason":"stop","prompt_eval_count":9,"eval_count":2}`},
	}
	paths = map[string]string{"openai": "/v1/chat/completions", "anthropic": "/v1/messages", "ollama": "/api/chat"}
)

func TestAnswersThatFallShortAreNotAskedAgain(t *testing.T) {
	for _, c := range []struct {
		api string
		reply
		want llm.Stop
	}{
		{"openai", chat(`{"content":null}`, "stop"), ""},
		{"openai", chat(`{"content":null}`, "length"), llm.CutOff},
		{"openai", chat(`{"content":null,"refusal":"No."}`, "stop"), llm.Refused},
		{"openai", chat(`{"content":""}`, "content_filter"), llm.Refused},
		{"openai", reply{400, `{"error":{"code":"invalid_prompt","message":"flagged"}}`}, llm.Refused},
		{"openai", reply{400, `{"error":{"code":"context_length_exceeded","message":"too long"}}`}, llm.Overflow},
		{"openai", reply{400, `{"error":{"message":"request (9 tokens) exceeds the available context size (8 tokens)","type":"exceed_context_size_error"}}`}, llm.Overflow},
		{"openai", reply{500, `{"error":{"message":"the request exceeds the available context size","type":"exceed_context_size_error"}}`}, llm.Overflow},
		{"openai", rejection("This model's maximum context length is 8 tokens. However, your request has 9 input tokens."), llm.Overflow},
		{"openai", rejection("This model's maximum context length is 8 tokens. However, you requested 0 output tokens and your prompt contains 9"), llm.Overflow},
		{"anthropic", message("", "end_turn"), ""},
		{"anthropic", message("", "refusal"), llm.Refused},
		{"anthropic", message("", "max_tokens"), llm.CutOff},
		{"anthropic", reply{400, `{"type":"error","error":{"type":"invalid_request_error","message":"prompt is too long: 9 tokens > 8 maximum"}}`}, llm.Overflow},
		{"ollama", reply{200, `{"message":{"content":""},"done_reason":"length"}`}, llm.CutOff},
		{"ollama", reply{200, `{"message":{"content":"","thinking":"Hm"},"done_reason":"length","eval_count":2}`}, llm.Overthought},
		{"ollama", reply{200, `{"message":{"content":""},"done_reason":"length","eval_count":1}`}, llm.OutOfRoom},
		{"ollama", reply{400, `{"error":"the input length exceeds the context length"}`}, llm.Overflow},
	} {
		if answer, requests, err := ask(t, llm.Config{API: c.api, MaxTokens: 2}, c.reply); err != nil || answer.Stop != c.want || answer.Text != "" || len(requests) != 1 {
			t.Errorf("%s %s: %+v, %v, after %d requests", c.api, c.body, answer, err, len(requests))
		}
	}
}

func TestARateLimitIsWaitedOut(t *testing.T) {
	for api, ok := range good {
		began := time.Now()
		answer, requests, err := ask(t, llm.Config{API: api}, reply{429, `{"error":{"message":"slow down"}}`}, ok)
		if err != nil || answer != (llm.Answer{Text: "Worm", InputTokens: 9, OutputTokens: 2}) || requests[1].URL.Path != paths[api] || time.Since(began) < 600*time.Millisecond {
			t.Errorf("%s: %+v, %v, after %v", api, answer, err, time.Since(began))
		}
	}
}

func TestAKeyGoesOnlyToTheVoterThatNamesIt(t *testing.T) {
	for _, name := range []string{"OPENAI_API_KEY", "OPENAI_ORG_ID", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OWN_KEY"} {
		t.Setenv(name, "secret-"+name)
	}
	for api, ok := range good {
		if _, requests, err := ask(t, llm.Config{API: api}, ok); err != nil || strings.Contains(fmt.Sprint(requests[0].Header), "secret") {
			t.Errorf("%s: %v, with %v", api, err, requests[0].Header)
		}
		_, requests, err := ask(t, llm.Config{API: api, KeyEnv: "OWN_KEY"}, reply{401, `{"error":{"message":"secret-OWN_KEY is wrong"}}`})
		if len(requests) != 1 || strings.Count(fmt.Sprint(requests[0].Header), "secret-OWN_KEY") != 1 || !strings.Contains(fmt.Sprint(err), "[key] is wrong") {
			t.Errorf("%s: %v, with %v", api, err, requests[0].Header)
		}
		if _, requests, err := ask(t, llm.Config{API: api, KeyEnv: "OWN_KEY"}, reply{307, ""}); err == nil || len(requests) != 1 {
			t.Errorf("%s followed a redirect", api)
		}
	}
}

func TestEachServiceGetsTheSettingsThatItNeeds(t *testing.T) {
	for _, c := range []struct {
		llm.Config
		has, lacks string
	}{
		{llm.Config{API: "openai"}, "temperature:0 max_completion_tokens:4096 enum:[Worm] strict:true", "max_tokens"},
		{llm.Config{API: "openai", Model: "gpt-5.1"}, "json_schema", "temperature"},
		{llm.Config{API: "openai", Model: "gpt-5.1", ReasoningEffort: "none", Unconstrained: true}, "temperature:0 reasoning_effort:none", "response_format"},
		{llm.Config{API: "anthropic"}, "output_config enum:[Worm]", "temperature"},
		{llm.Config{API: "ollama"}, "num_ctx:8192 truncate:false shift:false temperature:0 enum:[Worm]", "stream:true"},
		{llm.Config{API: "ollama"}, "num_predict:4096", "think"},
	} {
		_, requests, _ := ask(t, c.Config, good[c.API])
		sent := fmt.Sprint(requests[0].body)
		for want := range strings.FieldsSeq(c.has) {
			if !strings.Contains(sent, want) || strings.Contains(sent, c.lacks) {
				t.Errorf("%s should have %s and no %s", sent, want, c.lacks)
			}
		}
	}
}

func TestAMaxTokensThatDoesNotFit(t *testing.T) {
	for text, api := range map[string]string{
		"'max_tokens' or 'max_completion_tokens' is too large: 4096. This model's maximum context length is 4096 tokens and your request has 37 input tokens": "openai",
		"This model's maximum context length is 4096 tokens. However, you requested 4133 tokens (37 in the messages, 4096 in the completion).":                "openai",
		"This model's maximum context length is 4096 tokens. However, you requested 4096 output tokens and your prompt contains at least 1 input tokens":      "openai",
		"max_completion_tokens=4096 cannot be greater than max_model_len=2048. Please request fewer output tokens.":                                           "openai",
		"input length and `max_tokens` exceed context limit: 199000 + 4096 > 200000":                                                                          "anthropic",
	} {
		answer, requests, err := ask(t, llm.Config{API: api}, rejection(text), good[api])
		if err != nil || answer.Text != "Worm" || strings.Contains(fmt.Sprint(requests[1].body), "4096") {
			t.Errorf("with the default, %s: %+v, %v", text, answer, err)
		}
		answer, requests, err = ask(t, llm.Config{API: api}, rejection(text))
		if err != nil || answer.Stop != llm.Overflow || len(requests) != 2 {
			t.Errorf("with a prompt that never fits, %s: %+v, %v", text, answer, err)
		}
		_, requests, err = ask(t, llm.Config{API: api, MaxTokens: 4096}, rejection(text))
		if !strings.Contains(fmt.Sprint(err), "lower max_tokens") || len(requests) != 1 {
			t.Errorf("with the user's own, %s: %v", text, err)
		}
	}
}

func TestATemperatureThatIsRejectedIsLeftOut(t *testing.T) {
	rejected := rejection("Unsupported value: 'temperature' does not support 0 with this model.")
	answer, requests, err := ask(t, llm.Config{API: "openai"}, rejected, good["openai"])
	if err != nil || answer.Text != "Worm" || requests[1].body["temperature"] != nil {
		t.Errorf("%+v, %v", answer, err)
	}
}

func TestThink(t *testing.T) {
	for setting, want := range map[string]any{"false": false, "True": true, "no": false, "low": "low"} {
		_, requests, _ := ask(t, llm.Config{API: "ollama", Think: setting}, good["ollama"])
		if got := requests[0].body["think"]; got != want {
			t.Errorf("%s was sent as %#v", setting, got)
		}
	}
	for _, c := range []llm.Config{{API: "ollama", Model: "m", Think: "hard"}, {API: "anthropic", Model: "m", Think: "true"}} {
		if _, err := llm.New(c); !strings.Contains(fmt.Sprint(err), "think is") {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
