package llm

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	kit "github.com/malkin-project/malkin/internal/testkit"
)

// These tests run on synctest's clock, so their times are exact and take none.

// fakeService returns a client whose requests each take a second and end as outcome says, and the count of them.
func fakeService(c Config, outcome func() error) (*Client, *atomic.Int32) {
	c.API, c.Model = "ollama", "m"
	client, calls := kit.Must(New(c)), new(atomic.Int32)
	client.send = func(ctx context.Context, _ request) (Answer, error) {
		calls.Add(1)
		select {
		case <-time.After(time.Second):
			return Answer{}, outcome()
		case <-ctx.Done():
			return Answer{}, ctx.Err()
		}
	}
	return client, calls
}

func TestWhatIsRetriedAndWhen(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		status              int
		message, retryAfter string
		calls               int32
		least, most         time.Duration
	}{
		{502, "bad gateway", "", 5, 7 * s, 10 * s},
		{500, "Context size has been exceeded.", "", 5, 7 * s, 10 * s},
		{503, "Loading model", "", 5, 65 * s, 65 * s},
		{429, "slow down", "0", 5, 7 * s, 10 * s},
		{429, "slow down", "300", 5, 1205 * s, 1205 * s},
		{429, "slow down", "Sat, 01 Jan 2000 00:01:00 GMT", 5, 64 * s, 70 * s},
		{429, "come back tomorrow", "86400", 1, s, s},
		{429, "insufficient_quota", "", 1, s, s},
		{404, "model not found", "", 1, s, s},
	} {
		synctest.Test(t, func(t *testing.T) {
			client, calls := fakeService(Config{}, func() error {
				return &statusError{c.status, http.Header{"Retry-After": {c.retryAfter}}, c.message}
			})
			began := time.Now()
			_, err := client.Ask(t.Context(), Question{})
			took := time.Since(began)
			if !strings.Contains(fmt.Sprint(err), c.message) || calls.Load() != c.calls || took < c.least || took > c.most {
				t.Errorf("%+v: %v, after %d calls and %v", c, err, calls.Load(), took)
			}
		})
	}
}

func askAtOnce(t *testing.T, client *Client, n int) {
	var asking sync.WaitGroup
	for range n {
		asking.Go(func() {
			if answer, err := client.Ask(t.Context(), Question{}); err != nil || answer.Stop != "" {
				t.Errorf("%+v, %v", answer, err)
			}
		})
	}
	asking.Wait()
}

func TestRequestsThatFillASharedContextGoAgainAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := fakeService(Config{Retries: new(1)}, nil)
		var inProgress atomic.Int32
		client.send = func(context.Context, request) (Answer, error) {
			inProgress.Add(1)
			defer inProgress.Add(-1)
			time.Sleep(time.Second)
			crowded := inProgress.Load() > 1
			time.Sleep(time.Second)
			if crowded {
				return Answer{}, &statusError{status: 500, message: "Context size has been exceeded."}
			}
			return Answer{}, nil
		}
		askAtOnce(t, client, 6)
	})
}

func TestADeadServiceIsLeftAloneAndThenTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var outage error = &statusError{status: 502, message: "down"}
		client, calls := fakeService(Config{Retries: new(0)}, func() error { return outage })
		for range 10 {
			if _, err := client.Ask(t.Context(), Question{}); fmt.Sprint(err) != "HTTP 502: down" {
				t.Error(err)
			}
		}
		if calls.Load() != failuresToOpen {
			t.Errorf("%d calls", calls.Load())
		}
		outage = nil
		time.Sleep(openFor + time.Second)
		askAtOnce(t, client, 6)
	})
}

func TestCancellingEndsAWaitAndIsNotHeldAgainstTheService(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var limit error = &statusError{status: 429, header: http.Header{"Retry-After": {"60"}}}
		client, _ := fakeService(Config{}, func() error { return limit })
		for range failuresToOpen {
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(5*time.Second, cancel)
			began := time.Now()
			_, err := client.Ask(ctx, Question{})
			if fmt.Sprint(err) != "context canceled" || time.Since(began) != 5*time.Second {
				t.Errorf("%v, after %v", err, time.Since(began))
			}
		}
		limit = nil
		askAtOnce(t, client, 1)
	})
}

func TestATimeoutNamesItsSetting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := fakeService(Config{Timeout: time.Millisecond}, nil)
		if _, err := client.Ask(t.Context(), Question{}); !strings.Contains(fmt.Sprint(err), "over 1ms; raise timeout") {
			t.Error(err)
		}
	})
}
