//go:build unix

package intake_test

import (
	"bytes"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/malkin-project/malkin/internal/intake"
	kit "github.com/malkin-project/malkin/internal/testkit"
)

func TestAWalkReadsOnlyRegularFilesInOrder(t *testing.T) {
	dir := t.TempDir()
	kit.Write(content, dir, "a", "program")
	kit.Write(nil, dir, "b-empty")
	kit.Write(content[:63], dir, "c-small")
	kit.Write(content[:64], dir, "d\xff")
	kit.Check(syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	kit.Check(os.Symlink(dir, filepath.Join(dir, "loop")))
	kit.Check(os.Symlink("nowhere", filepath.Join(dir, "dangling")))
	passed := 0
	o := intake.Options{Stdin: bytes.NewReader(zipOf(content)), Passed: func(string, string) { passed++ }}
	all := walk(intake.Paths([]string{dir, filepath.Join(dir, "pipe"), filepath.Join(dir, "dangling"), "-"}, o))
	if got, want := statuses(all), "ok empty too_small ok unreadable unreadable ok ok"; got != want || passed != 3 {
		t.Errorf("got %s, want %s; %d passed over", got, want, passed)
	}
}
