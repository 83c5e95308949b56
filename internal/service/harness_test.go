package service_test

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"mime/multipart"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/service"
	"github.com/malkin-project/malkin/internal/service/jobs"
	"github.com/malkin-project/malkin/internal/service/store"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/train"
)

const token = "the-first-token"

func TestMain(m *testing.M) {
	if config := os.Getenv(childVariable); config != "" {
		runChild(config)
	}
	os.Exit(kit.Main(m))
}

// trained is a model of made-up families that may quarantine, and its data.
var trained = sync.OnceValues(func() (*model.Model, string) {
	data := kit.Families(filepath.Join(kit.Must(os.UserCacheDir()), "data"), 50, "Alpha", "Beta", "benign")
	set := kit.Must(dataset.Load(context.Background(), []string{data}, dataset.Options{}))
	m := kit.Must(train.Run(context.Background(), set, train.Options{Name: "made-up", Settings: map[string]string{"epochs": "10"}})).Model
	m.Quarantine = &model.Quarantine{Threshold: 0.7, CleanFiles: 300, Bound: 0.01}
	kit.Check(m.Write(io.Discard))
	return m, data
})

// modelFile encodes a model. It writes to a copy, as tests share the model.
func modelFile(m *model.Model) []byte {
	var file bytes.Buffer
	kit.Check(new(*m).Write(&file))
	return file.Bytes()
}

// sample returns a made-up sample that the model has not seen.
func sample(family string, i int) []byte {
	data, _ := kit.Sample(family, 1000+i)
	return data
}

func hashOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// onEach runs a test on SQLite with a folder and, if scripts/with-servers.sh has started them, on PostgreSQL with S3.
func onEach(t *testing.T, test func(*testing.T, store.Config)) {
	t.Run("sqlite", func(t *testing.T) { test(t, store.Config{Dir: t.TempDir()}) })
	t.Run("postgres", func(t *testing.T) { test(t, onServers(t)) })
}

func onServers(t *testing.T) store.Config {
	server, endpoint := os.Getenv("MALKIN_TEST_POSTGRES"), os.Getenv("MALKIN_TEST_S3")
	if server == "" {
		t.Skip("make test-servers starts PostgreSQL and S3")
	}
	name := "t" + strings.ToLower(rand.Text())
	db := kit.Must(sql.Open("pgx", server))
	defer db.Close()
	kit.Must(db.ExecContext(t.Context(), "CREATE DATABASE "+name))
	address := kit.Must(url.Parse(server))
	address.Path = name
	s3 := kit.Must(minio.New(strings.TrimPrefix(endpoint, "http://"), &minio.Options{Creds: credentials.NewEnvAWS()}))
	if !kit.Must(s3.BucketExists(t.Context(), "samples")) {
		kit.Check(s3.MakeBucket(t.Context(), "samples", minio.MakeBucketOptions{}))
	}
	return store.Config{Dir: t.TempDir(), Database: address.String(), Bucket: "s3://samples/" + name + "?endpoint=" + endpoint}
}

func configure(st store.Config) service.Config {
	return service.Config{
		Store: st, Jobs: jobs.Config{Workers: 4, MaxUpload: 1 << 20, MaxQueue: 100_000, LessonPause: time.Hour},
		Listen: "127.0.0.1:0", UploadTime: time.Minute, Token: token, Settle: 200 * time.Millisecond,
	}
}

// A client talks to a running service.
type client struct {
	service.Addresses
	t     testing.TB
	token string
	stop  func()
}

// start runs the service until the test ends or stop is called.
func start(t testing.TB, st store.Config, adjust ...func(*service.Config)) *client {
	c, ready := configure(st), make(chan service.Addresses, 1)
	m, _ := trained()
	c.ModelFile = modelFile(m)
	c.Log, c.Ready = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})), func(at service.Addresses) { ready <- at }
	for _, f := range adjust {
		f(&c)
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- service.Run(ctx, c) }()
	select {
	case err := <-ended:
		cancel()
		t.Fatal(err)
		return nil
	case at := <-ready:
		stop := sync.OnceFunc(func() {
			http.DefaultClient.CloseIdleConnections()
			if cancel(); <-ended != nil {
				t.Error("the service did not stop cleanly")
			}
		})
		t.Cleanup(stop)
		return &client{at, t, token, stop}
	}
}

// A form is a request's body of files.
type form [][2]string

func (c *client) try(pattern string, body any) (status int, reply []byte, err error) {
	var content bytes.Buffer
	kind := "application/json"
	if files, ok := body.(form); ok {
		w := multipart.NewWriter(&content)
		for _, file := range files {
			kit.Must(io.WriteString(kit.Must(w.CreateFormFile("file", file[0])), file[1]))
		}
		kit.Check(w.Close())
		kind = w.FormDataContentType()
	} else if body != nil {
		kit.Check(json.NewEncoder(&content).Encode(body))
	}
	method, path, _ := strings.Cut(pattern, " ")
	if !strings.HasPrefix(path, "/") {
		path = "/api/v1/" + path
	}
	r := kit.Must(http.NewRequestWithContext(c.t.Context(), method, c.URL+path, &content))
	r.Header = http.Header{"Authorization": {"Bearer " + c.token}, "Content-Type": {kind}}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	reply, err = io.ReadAll(response.Body)
	return response.StatusCode, reply, err
}

// expect makes a request, and fails the test unless the reply has the status.
func (c *client) expect(want int, pattern string, body any) []byte {
	c.t.Helper()
	status, reply, err := c.try(pattern, body)
	if err != nil || status != want {
		c.t.Fatalf("%s: status %d, want %d: %v %.500s", pattern, status, want, err, reply)
	}
	return reply
}

func fetch[T any](c *client, pattern string, body any) (v T) {
	c.t.Helper()
	kit.Check(json.Unmarshal(c.expect(http.StatusOK, pattern, body), &v))
	return v
}

func (c *client) analyse(name string, data []byte) store.Sample {
	c.t.Helper()
	return fetch[store.Sample](c, "POST samples?wait=true", form{{name, string(data)}})
}

func (c *client) label(data []byte, label string) {
	c.t.Helper()
	c.expect(http.StatusOK, "PUT samples/"+hashOf(data)+"/label", map[string]string{"label": label})
}

func eventually(t testing.TB, what string, met func() bool) {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); !met(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

// zipOf returns a zip of files, each a name and its content.
func zipOf(files ...[2]string) []byte {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, file := range files {
		kit.Must(io.WriteString(kit.Must(w.Create(file[0])), file[1]))
	}
	kit.Check(w.Close())
	return archive.Bytes()
}

// variant returns the file of a changed copy of the trained model, and its identity.
func variant(name string, change func(*model.Model)) (file []byte, id string) {
	original, _ := trained()
	var before, after bytes.Buffer
	kit.Check(original.Write(&before))
	m := kit.Must(model.Read(bytes.NewReader(before.Bytes()), int64(before.Len())))
	m.Name = name
	change(m)
	kit.Check(m.Write(&after))
	return after.Bytes(), m.ID()
}

func withClamd(c *service.Config) { c.Clamd = "127.0.0.1:0" }

// instream sends a file to the clamd port, and returns the reply without its "stream: ".
func (c *client) instream(data []byte) string {
	conn := kit.Must(new(net.Dialer).DialContext(c.t.Context(), "tcp", c.Clamd))
	defer conn.Close()
	request := []byte("nINSTREAM\n")
	if len(data) > 0 {
		request = append(binary.BigEndian.AppendUint32(request, uint32(len(data))), data...)
	}
	kit.Must(conn.Write(binary.BigEndian.AppendUint32(request, 0)))
	reply := strings.TrimSpace(string(kit.Must(io.ReadAll(conn))))
	return strings.TrimPrefix(reply, "stream: ")
}
