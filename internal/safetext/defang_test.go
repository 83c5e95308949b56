package safetext_test

import (
	"testing"

	"github.com/malkin-project/malkin/internal/safetext"
)

func TestDefang(t *testing.T) {
	for text, want := range map[string]string{
		"iwr('HTTPS://a.example/b.exe')":         "iwr('hxxpS://a[.]example/b.exe')",
		"http://a.example,http://b.example:80/":  "hxxp://a[.]example,hxxp://b[.]example:80/",
		"ftp://me:secret@a.example/x":            "ftp[://]me:secret@a[.]example/x",
		"http://a.example/?to=http://192.0.2.1/": "hxxp://a[.]example/?to=hxxp://192[.]0[.]2[.]1/",
		`ping 192.0.2.1 & www.a.example`:         `ping 192[.]0[.]2[.]1 & www[.]a[.]example`,
		`\\a.example\share\b.dll`:                `\\a[.]example\share\b.dll`,
		"cmd.exe v1.2.3.4, 99.9%":                "cmd.exe v1.2.3.4, 99.9%",
	} {
		got := safetext.Defang(text)
		if got != want || safetext.Defang(got) != got {
			t.Errorf("%s: got %s and then %s, want %s", text, got, safetext.Defang(got), want)
		}
	}
}
