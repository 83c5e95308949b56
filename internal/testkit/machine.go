package testkit

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Main runs a package's tests with a cache folder of their own, and returns their exit code.
func Main(m interface{ Run() int }) int {
	dir := Must(os.MkdirTemp("", "malkin-test-"))
	defer os.RemoveAll(dir)
	if os.Getenv("GOCACHE") == "" { // tests that build programs should not start from nothing
		Check(os.Setenv("GOCACHE", filepath.Join(Must(os.UserCacheDir()), "go-build")))
	}
	Check(os.Setenv("XDG_CACHE_HOME", dir))
	return m.Run()
}

// Missing skips a test for want of something on the machine. In CI, which installs everything, it fails it.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("MALKIN_TEST_STRICT") != "" {
		t.Fatalf("this test needs %s", what)
	}
	t.Skipf("this test needs %s", what)
}

// Run runs a real program in a folder, and returns its output.
func Run(t testing.TB, dir, program string, args ...string) []byte {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		Missing(t, program)
	}
	var stderr bytes.Buffer
	c := exec.CommandContext(t.Context(), program, args...)
	c.Dir, c.Stderr = dir, &stderr
	out, err := c.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s%s", program, args, err, out, &stderr)
	}
	return out
}

// Program builds a harmless real program for a system, and returns its bytes.
func Program(t testing.TB, system string) []byte {
	t.Helper()
	dir := t.TempDir()
	Write([]byte("package main\n\nfunc main() { println(\"http://example.invalid/harmless\") }\n"), dir, "main.go")
	Run(t, dir, "env", "GOOS="+system, "GOARCH=amd64", "go", "build", "-ldflags=-s -w", "-o", "program", "main.go")
	return Must(os.ReadFile(filepath.Join(dir, "program")))
}
