package model

import (
	"strings"
	"testing"

	kit "github.com/malkin-project/malkin/internal/testkit"
)

func TestThreatTypesThatSayNothingAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"family,type\n,Backdoor\n":              `line 2: it has the type "Backdoor" but no family`,
		"family,type\n":                         "gives no family a type",
		"family,type\nGbot,\n":                  "gives no family a type",
		"family,type\nGbot,Worm\ngbot,Trojan\n": `line 3: gbot is "Trojan" here, but "Worm" above`,
	} {
		if _, err := LoadThreats(kit.Write([]byte(text), t.TempDir(), "types.csv")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
