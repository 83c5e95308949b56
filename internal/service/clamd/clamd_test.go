package clamd_test

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/malkin-project/malkin/internal/policy"
	"github.com/malkin-project/malkin/internal/service/clamd"
	"github.com/malkin-project/malkin/internal/service/store"
	"github.com/malkin-project/malkin/result"
)

// newServer returns a server whose verdict on a file is its content.
func newServer() *clamd.Server {
	return &clamd.Server{Timeout: 10 * time.Minute, Log: slog.New(slog.DiscardHandler), Scan: func(_ context.Context, r io.Reader) (*store.Sample, error) {
		data, err := io.ReadAll(r)
		score := result.New("", 0)
		score.Family = &result.Family{Verdict: string(data)}
		x := &store.Sample{State: store.Done, Result: score, Outcome: policy.Decide([]policy.File{{Result: score}})[0]}
		return x, err
	}}
}

func converse(input string) string {
	var out bytes.Buffer
	newServer().Converse(context.Background(), struct {
		io.Reader
		io.Writer
	}{strings.NewReader(input), &out}, func() {})
	return out.String()
}

var conversations = map[string]string{
	"PING": "PONG\n", "zPING\x00zPING\x00": "PONG\x00", "nSHUTDOWN\n": "UNKNOWN COMMAND\n",

	"nFILDES\n":          "FILDES: a descriptor can be passed only over a Unix socket. ERROR\n",
	"zSCAN /a: OK\n\x00": "/a_ OK: Malkin reads no paths; send the file with clamdscan --fdpass or --stream. ERROR\x00",

	"nINSTREAM\n\x00\x00\x00\x03unk\x00\x00\x00\x04nown\x00\x00\x00\x00":                    "stream: OK\n",
	"nINSTREAM\n\x00\x00\x00\x07unknown":                                                    "stream: the file was not accepted ERROR\n",
	"zIDSESSION\x00zPING\x00zINSTREAM\x00\x00\x00\x00\x04a\nOK\x00\x00\x00\x00zEND\x00PING": "1: PONG\x002: stream: Malkin.a_OK FOUND\x00",
}

func TestConversations(t *testing.T) {
	for input, want := range conversations {
		if got := converse(input); got != want {
			t.Errorf("%q: got %q, want %q", input, got, want)
		}
	}
}

func FuzzConverse(f *testing.F) {
	for input := range conversations {
		f.Add(input)
	}
	f.Fuzz(func(t *testing.T, input string) {
		ends := func(s string) int { return strings.Count(s, "\n") + strings.Count(s, "\x00") }
		if out := converse(input); ends(out) > ends(input)+1 {
			t.Errorf("more replies than commands: %q", out)
		}
	})
}
