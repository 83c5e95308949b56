package service_test

import (
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/malkin-project/malkin/internal/service"
	"github.com/malkin-project/malkin/internal/service/store"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/starter"
)

// uploader starts the service on SQLite with the starter model. It returns a function that sends
// the i-th of many different 200 KB programs and waits for its result. The client shares the cores.
func uploader(b *testing.B) func(i int) {
	program := kit.Program(b, "windows")[:200_000]
	transport := http.DefaultTransport.(*http.Transport)
	transport.MaxIdleConnsPerHost = 64
	c := start(b, store.Config{Dir: b.TempDir()}, func(c *service.Config) {
		c.ModelFile, c.Jobs.Workers = starter.File(), 4*runtime.GOMAXPROCS(0)
	})
	return func(i int) {
		if status, reply, err := c.try("POST samples?wait=true", form{{"load", fmt.Sprintf("%s%d", program, i)}}); status != http.StatusOK {
			b.Errorf("status %d: %v %.200s", status, err, reply)
		}
	}
}

func BenchmarkThroughput(b *testing.B) {
	upload := uploader(b)
	var next atomic.Int64
	b.SetParallelism(16)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			upload(int(next.Add(1)))
		}
	})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "samples/s")
}

// BenchmarkWaitAt100PerSecond counts each wait from when the call was due, so a stall counts for every call that it holds up.
func BenchmarkWaitAt100PerSecond(b *testing.B) {
	upload, waits := uploader(b), make([]time.Duration, b.N)
	upload(-1)
	var calls sync.WaitGroup
	b.ResetTimer()
	for i, first := 0, time.Now(); i < b.N; i++ {
		due := first.Add(time.Duration(i) * 10 * time.Millisecond)
		time.Sleep(time.Until(due))
		calls.Go(func() {
			upload(i)
			waits[i] = time.Since(due)
		})
	}
	calls.Wait()
	slices.Sort(waits)
	b.ReportMetric(waits[b.N/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(waits[b.N*99/100].Seconds()*1000, "p99-ms")
}
