//go:build gpu

package engine

import (
	"os"
	"strings"
	"testing"
)

func TestOpenGPUSaysWhyItFailed(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("text.so", []byte("not a library"), 0o600); err != nil {
		t.Fatal(err)
	}
	for plugin, want := range map[string]string{
		"missing.so": "MALKIN_XLA_PLUGIN names no file: stat missing.so",
		"text.so":    "does not load",
		".":          "is a directory",
	} {
		t.Setenv(pluginVariable, plugin)
		_, err := openGPU()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with the plugin %q the error is %v, and should say %q", plugin, err, want)
		}
	}
}
