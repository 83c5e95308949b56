package behaviour

import (
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/malkin-project/malkin/internal/llm"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/result"
)

// realJury has one voter, on a server that scripts/with-llms.sh started.
func realJury(t *testing.T, c llm.Config) *Jury {
	c.URL = os.Getenv(map[string]string{"ollama": "MALKIN_TEST_OLLAMA", "openai": "MALKIN_TEST_LLAMA"}[c.API])
	if c.URL == "" {
		t.Skip("make test-llm starts ollama and llama-server")
	}
	c.Model, _, _ = strings.Cut(os.Getenv("MALKIN_TEST_MODELS"), " ")
	c.Timeout = 10 * time.Minute
	return kit.Must(NewJury([]Voter{{Config: c}}, Options{Budget: 100_000}))
}

func voteOn(t *testing.T, jury *Jury, code string) result.Vote {
	return jury.Judge(t.Context(), &Sample{Code: code}).Votes[0]
}

func TestRealServers(t *testing.T) {
	for _, api := range []string{"ollama", "openai"} {
		jury := realJury(t, llm.Config{API: api})
		if v := voteOn(t, jury, "for each file: CryptEncrypt(file); show('pay to get your files back')"); v.Status != "voted" || v.InputTokens == 0 {
			t.Errorf("%s: %+v", api, v)
		}
		if v := voteOn(t, jury, strings.Repeat("1 2 3 ", 4000)); v.Reason != string(llm.Overflow) {
			t.Errorf("%s: %+v", api, v)
		}
		if v := voteOn(t, realJury(t, llm.Config{API: api, MaxTokens: 2}), "x"); v.Reason != string(llm.CutOff) {
			t.Errorf("%s: %+v", api, v)
		}
	}
}

// Each prompt takes about 1,400 of the 2,048 tokens that llama-server's slots share.
func TestRealServersWithPromptsThatFitOnlyAlone(t *testing.T) {
	jury := realJury(t, llm.Config{API: "openai"})
	var asking sync.WaitGroup
	for _, code := range []string{"1 2 3 ", "4 5 6 "} {
		asking.Go(func() {
			if v := voteOn(t, jury, strings.Repeat(code, 180)); v.Status != "voted" {
				t.Errorf("%+v", v)
			}
		})
	}
	asking.Wait()
}

func TestRealServersWithAModelThatCannotThink(t *testing.T) {
	if v := voteOn(t, realJury(t, llm.Config{API: "ollama", Think: "false"}), "x"); v.Status != "voted" {
		t.Errorf("%+v", v)
	}
	if v := voteOn(t, realJury(t, llm.Config{API: "ollama", Think: "true"}), "x"); !strings.Contains(v.Reason, "does not support thinking") {
		t.Errorf("%+v", v)
	}
}

func TestRealServersWithNoRoomForTheAnswer(t *testing.T) {
	prompt := voteOn(t, realJury(t, llm.Config{API: "ollama"}), "y").InputTokens
	// The prompt grows until it leaves too little of the context. A digit is a token.
	const context = 512
	code := "y" + strings.Repeat("1", int(context-prompt)-20)
	jury := realJury(t, llm.Config{API: "ollama", Context: context})
	v := voteOn(t, jury, code)
	for ; v.Status == "voted"; v = voteOn(t, jury, code) {
		code += "111"
	}
	if v.Reason != string(llm.OutOfRoom) {
		t.Errorf("%+v", v)
	}
}
