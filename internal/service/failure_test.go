package service_test

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/service"
	"github.com/malkin-project/malkin/internal/service/store"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/result"
)

const (
	childVariable = "MALKIN_TEST_CHILD"
	// fatal starts a sample on which a child process dies.
	fatal = "this sample stands for one that kills its worker"
)

// testLease is short, so that a dead worker's jobs come back in seconds.
const testLease = 1500 * time.Millisecond

// A child is the service in a process of its own, which can be killed.
type child struct {
	Store  store.Config
	Listen string
	// Hang keeps every analysis and retraining from ending.
	Hang bool
}

func (c child) command(t *testing.T) *exec.Cmd {
	command := exec.CommandContext(t.Context(), os.Args[0])
	command.Env = append(os.Environ(), childVariable+"="+string(kit.Must(json.Marshal(c))))
	return command
}

// hangingLog never returns from a message about retraining.
type hangingLog struct{ slog.Handler }

func (hangingLog) Enabled(context.Context, slog.Level) bool { return true }

func (hangingLog) Handle(_ context.Context, r slog.Record) error {
	if strings.HasPrefix(r.Message, "retraining") {
		select {}
	}
	return nil
}

func runChild(text string) {
	var given child
	kit.Check(json.Unmarshal([]byte(text), &given))
	c := configure(given.Store)
	c.Listen = given.Listen
	c.Ready = func(service.Addresses) {}
	c.Jobs.Lease = testLease
	c.Log = slog.New(slog.DiscardHandler)
	if given.Hang {
		c.Log = slog.New(hangingLog{slog.DiscardHandler})
	}
	c.Jobs.Annotate = func(_ context.Context, f *intake.File, _ *result.Result) {
		if bytes.HasPrefix(f.Start, []byte(fatal)) {
			os.Exit(3)
		}
		if given.Hang {
			select {}
		}
	}
	fmt.Fprintln(os.Stderr, service.Run(context.Background(), c))
	os.Exit(1)
}

func freeAddress(t *testing.T) string {
	free := kit.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer free.Close()
	return free.Addr().String()
}

func openDatabase(t *testing.T, st store.Config) *sql.DB {
	driver, address := "sqlite", "file:"+filepath.Join(st.Dir, "malkin.db")+"?_pragma=busy_timeout(30000)"
	if st.Database != "" {
		driver, address = "pgx", st.Database
	}
	db := kit.Must(sql.Open(driver, address))
	t.Cleanup(func() { kit.Check(db.Close()) })
	return db
}

func count(t *testing.T, db *sql.DB, rows string) (n int) {
	kit.Check(db.QueryRowContext(t.Context(), "SELECT count(*) FROM "+rows).Scan(&n))
	return n
}

// supervise keeps a child running until the test ends. Sending to the channel kills it with SIGKILL.
func supervise(t *testing.T, c child) chan<- struct{} {
	kills := make(chan struct{})
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for t.Context().Err() == nil {
			command, ended := c.command(t), make(chan struct{})
			if command.Start() != nil {
				return
			}
			go func() { _ = command.Wait(); close(ended) }()
			select {
			case <-kills:
				_ = command.Process.Kill()
				<-ended
			case <-ended:
				time.Sleep(100 * time.Millisecond)
			}
		}
	})
	return kills
}

// Workers die at random and on one sample. Under the load that MALKIN_TEST_UPLOADS sets, PostgreSQL restarts too.
func TestEveryAcknowledgedSampleGetsExactlyOneResult(t *testing.T) {
	uploads, steps, patience := 100, 5, 2*time.Minute
	if load := os.Getenv("MALKIN_TEST_UPLOADS"); load != "" {
		uploads, steps, patience = kit.Must(strconv.Atoi(load)), 20, 15*time.Minute
	}
	onEach(t, func(t *testing.T, st store.Config) {
		start(t, st).stop() // which installs the model
		address := freeAddress(t)
		c := &client{Addresses: service.Addresses{URL: "http://" + address}, t: t, token: token}
		victims := []chan<- struct{}{supervise(t, child{Store: st, Listen: address})}
		if st.Database != "" {
			victims = append(victims, supervise(t, child{Store: st}), supervise(t, child{Store: st}))
		}
		poison := append([]byte(fatal), sample("Alpha", -1)...)
		var next, sent, kills atomic.Int64
		var senders sync.WaitGroup
		deadline := time.Now().Add(patience)
		for range 8 {
			senders.Go(func() {
				for i := int(next.Add(1)); i <= uploads; i = int(next.Add(1)) {
					data := sample("Beta", i)
					if i == uploads/10 {
						data = poison
					}
					for ; time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
						if status, _, _ := c.try("POST samples", form{{"load", string(data)}}); status/100 == 2 {
							sent.Add(1)
							break
						}
					}
				}
			})
		}
		rng := rand.New(rand.NewPCG(1, 1))
		for step := 1; step < steps; step++ {
			eventually(t, "uploads went on", func() bool { return int(sent.Load()) >= step*uploads/steps })
			if restart := os.Getenv("MALKIN_TEST_POSTGRES_RESTART"); step == 10 && st.Database != "" {
				kit.Run(t, "", "sh", "-c", restart)
			}
			time.Sleep(time.Duration(rng.IntN(100)) * time.Millisecond)
			victims[rng.IntN(len(victims))] <- struct{}{}
			kills.Add(1)
		}
		senders.Wait()

		s := kit.Must(store.Open(t.Context(), st))
		defer s.Close()
		for kit.Must(s.Depth(t.Context())) > 0 && time.Now().Before(deadline) {
			time.Sleep(time.Second)
		}
		for i := 1; i <= uploads; i++ {
			data, want := sample("Beta", i), store.Done
			if i == uploads/10 {
				data, want = poison, store.Failed
			}
			x := kit.Must(s.Sample(t.Context(), hashOf(data)))
			_, closer, err := s.OpenSample(t.Context(), x)
			if err != nil || x.State != want || x.Result == nil || want == store.Failed && x.Action != result.Review {
				t.Fatalf("sample %d is %s, want %s: %v", i, x.State, want, err)
			}
			kit.Check(closer.Close())
		}
		results := count(t, openDatabase(t, st), "results")
		if results != uploads {
			t.Errorf("%d results for %d samples", results, uploads)
		}
		kit.Check(s.DeleteLooseBlobs(t.Context(), time.Now().Add(2*time.Hour)))
		if blobs := countBlobs(t, st); blobs != uploads+1 {
			t.Errorf("%d blobs for %d samples and a model", blobs, uploads)
		}
		t.Logf("%d samples acknowledged, %d results, %d kills", sent.Load(), results, kills.Load())
	})
}

func TestAFullDiskRefusesUploadsAndCorruptsNothing(t *testing.T) {
	dir := t.TempDir()
	if exec.CommandContext(t.Context(), "mount", "-t", "tmpfs", "-o", "size=18m", "tmpfs", dir).Run() != nil {
		t.Skip("this needs the right to mount a small file system")
	}
	t.Cleanup(func() { kit.Check(exec.CommandContext(context.Background(), "umount", "-l", dir).Run()) })
	ballast := kit.Write(make([]byte, 8<<20), dir, "ballast")
	c := start(t, store.Config{Dir: dir})
	var accepted [][]byte
	for i, refusals := 0, 0; refusals < 20; i++ {
		data := kit.Bytes(fmt.Sprint(i), []int{300_000, 3000}[i%2])
		switch status, reply, err := c.try("POST samples", form{{"a", string(data)}}); status {
		case http.StatusOK, http.StatusAccepted:
			accepted = append(accepted, data)
		case http.StatusInsufficientStorage:
			refusals++
		default:
			t.Fatalf("status %d: %s %v", status, reply, err)
		}
	}
	kit.Check(os.Remove(ballast))
	for _, data := range accepted {
		if x := fetch[store.Sample](c, "GET samples/"+hashOf(data)+"?wait=true", nil); x.State != store.Done {
			t.Fatalf("%+v", x)
		}
	}
	if n := len(fetch[store.Page](c, "GET samples?limit=500", nil).Samples); n != len(accepted) || n == 0 || c.analyse("later", sample("Alpha", 0)).State != store.Done {
		t.Errorf("%d samples are stored, and %d were accepted", n, len(accepted))
	}
}
