package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/testkit/browser"
)

func TestTheGroupsPageInABrowser(t *testing.T) {
	const markup = `<img src=x onerror="document.title='run'">`
	dir, tab := t.TempDir(), browser.Open(t)
	for i := range 9 {
		data := append(kit.Bytes(fmt.Sprint(min(i/3, 1)), 4000), byte(i))
		kit.Write(data, dir, "heap", fmt.Sprint(markup, strings.Repeat("long", 45), i))
	}
	kit.Write(kit.Bytes("loner", 4000), dir, "heap", "loner")
	kit.Run(t, dir, "malkin", "cluster", "heap", "--report", "groups.html")
	for _, width := range []int64{390, 1280} {
		tab.Do(chromedp.EmulateViewport(width, 900), chromedp.Navigate("file://"+filepath.Join(dir, "groups.html")))
		tab.Until(`[...document.querySelectorAll("details")].every(d => d.open = true)`)
		tab.Until(fmt.Sprintf(`document.body.innerText.includes(%q) && document.images.length == 0`, markup))
		tab.Until(`[...document.querySelectorAll(".discs svg")].map(s => s.children.length - 1).join() == "6,3,1"`)
		tab.Until(`document.documentElement.scrollWidth <= document.documentElement.clientWidth`)
		tab.Photograph(fmt.Sprint("groups-", width))
	}
}
