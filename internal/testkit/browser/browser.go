// Package browser drives a real, headless Chromium in tests.
package browser

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	kit "github.com/malkin-project/malkin/internal/testkit"
)

// Tab is a browser tab.
type Tab struct {
	t   *testing.T
	ctx context.Context
}

// Open starts Chromium, which ends with the test.
func Open(t *testing.T) *Tab {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		kit.Missing(t, "chromium")
	}
	ctx, stop := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.WindowSize(1100, 900),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.DisableGPU)...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	return &Tab{t, ctx}
}

// Do runs steps, and fails the test on an error.
func (tab *Tab) Do(steps ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	if err := chromedp.Do(tab.ctx, steps...); err != nil {
		tab.t.Fatal(err)
	}
}

// Until waits, across page loads, for a JavaScript condition.
func (tab *Tab) Until(condition string) {
	tab.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if met, _ := chromedp.Run(tab.ctx, chromedp.Evaluate[bool](`document.readyState == "complete" && !!(`+condition+`)`)); met {
			return
		}
	}
	text, _ := chromedp.Run(tab.ctx, chromedp.Evaluate[string]("location.href + ' ' + document.body.innerText"))
	tab.t.Fatalf("never true: %s\n%s", condition, text)
}

// Photograph saves the page in the folder that MALKIN_TEST_PICTURES names, if it names one.
func (tab *Tab) Photograph(name string) {
	if dir := os.Getenv("MALKIN_TEST_PICTURES"); dir != "" {
		kit.Write(kit.Must(chromedp.Run(tab.ctx, chromedp.FullScreenshot(100))), dir, name+".png")
	}
}
