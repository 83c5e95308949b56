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
		{"anthropic", message("", "end_turn"), ""},
		{"anthropic", message("", "refusal"), llm.Refused},
		{"anthropic", message("", "max_tokens"), llm.CutOff},
		{"anthropic", reply{400, `{"type":"error","error":{"type":"invalid_request_error","message":"prompt is too long: 9 tokens > 8 maximum"}}`}, llm.Overflow},
		{"ollama", reply{200, `{"message":{"content":""},"done_reason":"length"}`}, llm.CutOff},
		{"ollama", reply{400, `{"error":"the input length exceeds the context length"}`}, llm.Overflow},
	} {
		if answer, requests, err := ask(t, llm.Config{API: c.api}, c.reply); err != nil || answer.Stop != c.want || answer.Text != "" || len(requests) != 1 {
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
