package scan

import (
	"strings"
	"testing"

	kit "github.com/malkin-project/malkin/internal/testkit"
)

func TestCommentsInAnAllowList(t *testing.T) {
	hash, other := strings.Repeat("a", 64), strings.Repeat("b", 64)
	for line, want := range map[string]bool{
		"SHA256 (C#tool.bin) = HASH": true, "SHA2-256(build #2.exe)= HASH": true, "HASH  C#tool.bin": true, "HASH# ours": true,
		"C#tool.bin,HASH": true, `"build #2",HASH`: true,
		"#HASH": false, "  # HASH": false, "withdrawn # HASH": false, `"# HASH"`: false, "# SHA256 (a) = HASH": false, ",#HASH": false,
	} {
		text := other + "\n" + strings.ReplaceAll(line, "HASH", hash)
		if got := kit.Must(LoadAllowList(kit.Write([]byte(text), t.TempDir(), "allow.txt")))[hash]; got != want {
			t.Errorf("%s: allowed is %v", line, got)
		}
	}
}
