package malkin_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/malkin-project/malkin"
	kit "github.com/malkin-project/malkin/internal/testkit"
)

func TestRulesFromNestedArchives(t *testing.T) {
	dir := t.TempDir()
	kit.Families(filepath.Join(dir, "data"), 5, "Alpha", "Beta")
	kit.Run(t, filepath.Join(dir, "data", "Beta"), "zip", "-qrm", "in!ner.zip", ".")
	kit.Run(t, dir, "zip", "-qrm", "-P", "secret", "da!ta.zip", "data")
	data, output := []string{filepath.Join(dir, "da!ta.zip")}, filepath.Join(dir, "rules.yar")

	report := kit.Must(malkin.WriteRules(t.Context(), data, output, &malkin.RuleOptions{Passwords: []string{"secret"}}))
	if len(report.Rules) != 2 || report.Rules[1].HeldOut != (malkin.RuleHits{Matched: 1, Files: 1}) {
		t.Fatalf("got %+v", report)
	}
	later, _ := kit.Sample("Beta", 100)
	kit.Write(later, dir, "later")
	if out := kit.Run(t, dir, "yara", output, "later"); string(out) != "Malkin_Beta later\n" {
		t.Errorf("yara prints %q", out)
	}

	options := &malkin.RuleOptions{Family: "Beta", Clean: data, Passwords: []string{"secret"}}
	report, err := malkin.WriteRules(t.Context(), data, output, options)
	if !errors.Is(err, malkin.ErrNoRule) || !strings.Contains(report.Skipped[0].Reason, "in!ner.zip!") {
		t.Errorf("got %+v, %v", report, err)
	}
}
