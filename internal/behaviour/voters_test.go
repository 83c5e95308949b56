package behaviour

import (
	"strings"
	"testing"

	kit "github.com/malkin-project/malkin/internal/testkit"
)

func TestQuotedNumbersInAVotersFile(t *testing.T) {
	path := kit.Write([]byte("voters:\n- &first {model: '7', weight: \"0.5\", max_tokens: '20', unconstrained: 'true', think: false}\n- {<<: *first, name: b}\n"), t.TempDir(), "voters.yaml")
	for _, v := range kit.Must(LoadVoters(path)) {
		if v.Model != "7" || *v.Weight != 0.5 || v.MaxTokens != 20 || !v.Unconstrained || v.Think != "false" {
			t.Errorf("%+v", v)
		}
	}
	kit.Write(kit.Must(Reweigh(path, []float64{0.25, 0.75})), path)
	if voters := kit.Must(LoadVoters(path)); *voters[0].Weight != 0.25 || *voters[1].Weight != 0.75 {
		t.Errorf("%+v", voters)
	}
}

func TestErrorsInAVotersFileNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"voters:\n- weight: 0,5\n":             `line 2: weight is "0,5", and must be a number`,
		"voters:\n- timeout: 90\n":             "must be a time with its unit",
		"voters:\n- retries: 1.5\n":            "must be a whole number",
		"voters:\n- wieght: 1\n":               "no setting called wieght",
		"voters:\n- ollama\n":                  "a voter must be settings",
		"voters:\n  model: m\n":                "voters must be a list",
		"voters:\n- api:\u00a0x\n  model: m\n": "no-break space",
		"- model: m\n":                         `must start with "voters:"`,
		"voters:\n\t- model: m\n":              "this file has tabs",
		"voters:\n- model: [a, b]\n":           "must be one piece of text",
		"voters:\n- &a {<<: *a}\n":             "contains itself",
		"# nobody yet\nvoters:\n\n\n":          "lists no voters",
	} {
		if _, err := LoadVoters(kit.Write([]byte(text), t.TempDir(), "voters.yaml")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
