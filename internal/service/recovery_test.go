package service_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/service"
	"github.com/malkin-project/malkin/internal/service/store"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/result"
)

func withoutWorkers(c *service.Config) { c.Jobs.Workers = 0 }

func (c *client) queue(data []byte) {
	c.t.Helper()
	c.expect(http.StatusAccepted, "POST samples", form{{"queued", string(data)}})
}

func countFiles(dir string) (n int) {
	_ = filepath.WalkDir(dir, func(_ string, d fs.DirEntry, err error) error { // files may come and go
		if err == nil && !d.IsDir() {
			n++
		}
		return nil
	})
	return n
}

func countBlobs(t *testing.T, st store.Config) (n int) {
	if st.Bucket == "" {
		return countFiles(filepath.Join(st.Dir, "blobs"))
	}
	u := kit.Must(url.Parse(st.Bucket))
	s3 := kit.Must(minio.New(strings.TrimPrefix(u.Query().Get("endpoint"), "http://"), &minio.Options{Creds: credentials.NewEnvAWS()}))
	for object := range s3.ListObjects(t.Context(), u.Host, minio.ListObjectsOptions{Prefix: u.Path[1:] + "/", Recursive: true}) {
		kit.Check(object.Err)
		n++
	}
	return n
}

func TestLongJobsAreRescuedFromADeadWorkerAndNotFromALiveOne(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c, db := start(t, st, withoutWorkers), openDatabase(t, st)
		slow, quick := sample("Alpha", 0), sample("Alpha", 1)
		c.queue(slow)
		kit.Must(db.ExecContext(t.Context(), fmt.Sprintf(`UPDATE river_job SET queue = 'slow', args = '{"sha256": "%s", "slow": true}'`, hashOf(slow))))
		c.queue(quick)
		c.label(quick, "Alpha")
		c.expect(http.StatusAccepted, "POST models/retrain", nil)
		firstTries := func() int { return count(t, db, `river_job WHERE state = 'running' AND attempt = 1`) }

		address := freeAddress(t)
		victim := child{Store: st, Listen: address, Hang: true}.command(t)
		kit.Check(victim.Start())
		eventually(t, "the worker had all three jobs", func() bool { return firstTries() == 3 })
		var upload net.Conn
		eventually(t, "it listened", func() bool {
			upload, _ = new(net.Dialer).DialContext(t.Context(), "tcp", address)
			return upload != nil
		})
		defer upload.Close()
		incoming := filepath.Join(st.Dir, "incoming")
		fmt.Fprintf(upload, "POST /api/v1/samples HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer %s\r\nContent-Length: 999999\r\n"+
			"Content-Type: multipart/form-data; boundary=b\r\n\r\n--b\r\nContent-Disposition: form-data; name=file; filename=a\r\n\r\n%s", token, slow)
		eventually(t, "an upload was under way", func() bool { return countFiles(incoming) > 0 })

		start(t, st, func(c *service.Config) { c.Jobs.Lease = testLease })
		time.Sleep(2 * testLease)
		if firstTries() != 3 || countFiles(incoming) == 0 {
			t.Fatalf("a live process has %d jobs left, and %d files", firstTries(), countFiles(incoming))
		}

		kit.Check(victim.Process.Kill())
		_ = victim.Wait() // which reports the kill
		eventually(t, "all was done", func() bool {
			return c.get(slow).State == store.Done && c.get(quick).State == store.Done && count(t, db, `audit WHERE subject = 'ended'`) == 1
		})
		start(t, st, withoutWorkers)
		eventually(t, "the killed upload was gone", func() bool { return countFiles(incoming) == 0 })
	})
}

func TestARetriedSampleHoldsUpNoOther(t *testing.T) {
	st := store.Config{Dir: t.TempDir()}
	stuck, suspect, retried := sample("Alpha", 0), sample("Alpha", 1), sample("Alpha", 2)
	entered, finish := make(chan struct{}, 10), make(chan struct{})
	c, db := start(t, st, withoutWorkers), openDatabase(t, st)
	for _, data := range [][]byte{stuck, suspect, retried} {
		c.queue(data)
	}
	kit.Must(db.ExecContext(t.Context(), `UPDATE samples SET crashes = 1 WHERE sha256 = $1`, hashOf(suspect)))
	kit.Must(db.ExecContext(t.Context(), `UPDATE river_job SET attempt = 1 WHERE id > 1`))
	start(t, st, func(c *service.Config) {
		c.Jobs.Annotate = func(_ context.Context, f *intake.File, _ *result.Result) {
			if bytes.HasPrefix(stuck, f.Start) || bytes.HasPrefix(suspect, f.Start) {
				entered <- struct{}{}
				<-finish
			}
		}
	})
	defer close(finish)
	eventually(t, "two analyses were stuck", func() bool { return len(entered) == 2 })
	c.queue(sample("Beta", 0))
	eventually(t, "the others were analysed", func() bool {
		return c.get(retried).State == store.Done && c.get(sample("Beta", 0)).State == store.Done
	})
}

func TestNoBlobOutlivesItsRecord(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c := start(t, st, func(c *service.Config) { c.Jobs.MaxUpload = 16 << 20 })
		db := openDatabase(t, st)
		s := kit.Must(store.Open(t.Context(), st))
		defer s.Close()
		expect := func(want int, after time.Duration, when string) {
			t.Helper()
			kit.Check(s.DeleteLooseBlobs(t.Context(), time.Now().Add(after)))
			if n := countBlobs(t, st) - 1; n != want { // one is the model's
				t.Fatalf("%s there are %d blobs, want %d", when, n, want)
			}
		}
		data := sample("benign", 0)
		c.analyse("kept", data)

		// A process dies between storing a blob and recording it.
		staged := kit.Must(s.Stage(func(w io.Writer) error {
			_, err := w.Write(sample("benign", 1))
			return err
		}))
		defer staged.Discard()
		late := &store.Sample{SHA256: staged.SHA256, Blob: kit.Must(s.PutSample(t.Context(), staged))}
		expect(2, 0, "while an upload may be alive")
		expect(1, 2*time.Hour, "after a dead upload")
		err := s.Tx(t.Context(), func(tx store.Tx) error {
			_, _, err := tx.Admit(t.Context(), late, "")
			return err
		})
		if err == nil {
			t.Error("a sample was admitted without its bytes")
		}

		kit.Must(db.ExecContext(t.Context(), `UPDATE samples SET state = 'failed'`))
		kit.Must(db.ExecContext(t.Context(), `UPDATE results SET final = 0`))
		c.analyse("again", data)
		m, _ := trained()
		c.expect(http.StatusConflict, "POST models", form{{"m", string(modelFile(m))}})
		expect(1, 2*time.Hour, "after a failed sample and a model were sent again")
		if !bytes.Equal(c.download(t, hashOf(data)), data) {
			t.Error("the wrong copy was kept")
		}
		kit.Must(s.Expire(t.Context(), time.Now()))
		expect(0, 0, "after retention")
		if n := count(t, db, "loose_blobs"); n != 0 {
			t.Errorf("%d keys are still listed", n)
		}
	})
}

func TestRetentionFinishesADeletionThatFailed(t *testing.T) {
	st := store.Config{Dir: t.TempDir()}
	c := start(t, st)
	x := c.analyse("old", sample("benign", 0))
	c.stop()
	s := kit.Must(store.Open(t.Context(), st))
	defer s.Close()
	blob := filepath.Join(st.Dir, "blobs", kit.Must(s.Sample(t.Context(), x.SHA256)).Blob)
	kit.Check(os.Remove(blob))
	obstacle := kit.Write(nil, blob, "a folder that is not empty cannot be deleted")
	if _, err := s.Expire(t.Context(), time.Now()); err == nil {
		t.Fatal("the deletion did not fail")
	}
	kit.Check(os.Remove(obstacle))
	start(t, st)
	eventually(t, "the blob was gone", func() bool {
		_, err := os.Stat(blob)
		return os.IsNotExist(err)
	})
}
