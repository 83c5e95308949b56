package service_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/malkin-project/malkin/internal/service"
	"github.com/malkin-project/malkin/internal/service/store"
	kit "github.com/malkin-project/malkin/internal/testkit"
)

func TestTheRealClamdscan(t *testing.T) {
	if _, err := exec.LookPath("clamdscan"); err != nil {
		kit.Missing(t, "clamdscan")
	}
	onEach(t, func(t *testing.T, st store.Config) {
		c, dir := start(t, st, func(c *service.Config) { c.Clamd = "127.0.0.1:0" }), t.TempDir()
		host, port, _ := strings.Cut(c.Clamd, ":")
		config := kit.Write(fmt.Appendf(nil, "TCPAddr %s\nTCPSocket %s\n", host, port), dir, "clamd.conf")
		alpha, fine := kit.Write(sample("Alpha", 0), dir, "in", "alpha"), kit.Write(sample("benign", 0), dir, "in", "fine")
		for _, run := range []struct {
			args string
			exit int
			says string
		}{
			{"--stream " + alpha, 1, "alpha: Malkin.Alpha FOUND"}, {"--stream " + fine, 0, "fine: OK"}, {"--ping 1", 0, "PONG"}, {"--version", 0, "Malkin"},
			{"--stream --multiscan " + filepath.Dir(alpha), 1, "Infected files: 1"},
			{"--stream " + kit.Write([]byte("PK\x03\x04"+strings.Repeat("cut short", 20)), dir, "broken.zip"), 2, "not fully scanned (partial) ERROR"},
			{"--stream " + kit.Write(kit.Bytes("large", 1<<20+1), dir, "large"), 2, "Total errors: 1"},
		} {
			command := exec.CommandContext(t.Context(), "clamdscan", append([]string{"-c", config}, strings.Fields(run.args)...)...)
			if out, _ := command.CombinedOutput(); command.ProcessState.ExitCode() != run.exit || !bytes.Contains(out, []byte(run.says)) {
				t.Errorf("clamdscan %s: exit %d, want %d and %q:\n%s", run.args, command.ProcessState.ExitCode(), run.exit, run.says, out)
			}
		}
		unseen := kit.Write(sample("Beta", 0), dir, "unseen")
		conn := kit.Must(new(net.Dialer).DialContext(t.Context(), "tcp", c.Clamd))
		defer conn.Close()
		fmt.Fprintf(conn, "nSCAN %s\n", unseen)
		if reply := kit.Must(io.ReadAll(conn)); !bytes.HasSuffix(reply, []byte(" ERROR\n")) {
			t.Errorf("SCAN: %q", reply)
		}
		c.expect(http.StatusNotFound, "GET samples/"+hashOf(sample("Beta", 0)), nil)
	})
}

func TestAWatchedFolder(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		dir, data := t.TempDir(), sample("Alpha", 0)
		c := start(t, st, func(c *service.Config) { c.Watch = []string{dir} })
		fine, path := kit.Write(sample("benign", 0), dir, "fine"), kit.Write(nil, dir, "mail", "slow \xff.exe")
		slow := kit.Must(os.OpenFile(path, os.O_WRONLY, 0))
		kit.Check(slow.Chmod(0o640))
		if kit.Must(slow.Write(data[:5000])); runtime.GOOS == "linux" {
			time.Sleep(time.Second) // far longer than a file needs to settle
		}
		kit.Must(slow.Write(data[5000:]))
		kit.Check(slow.Close())
		eventually(t, "the sample was quarantined", func() bool {
			_, err := os.Stat(path)
			return errors.Is(err, os.ErrNotExist)
		})
		if n := len(fetch[store.Page](c, "GET samples", nil).Samples); n != 2 {
			t.Errorf("%d samples came in, not the two whole ones", n)
		}
		c.expect(http.StatusOK, "POST samples/"+hashOf(data)+"/release", nil)
		eventually(t, "the sample came back", func() bool {
			back, _ := os.ReadFile(path)
			return bytes.Equal(back, data)
		})
		time.Sleep(time.Second)
		if mode := kit.Must(os.Stat(path)).Mode(); mode != 0o640 || !kit.Must(os.Stat(fine)).Mode().IsRegular() {
			t.Errorf("it came back with mode %v", mode)
		}
	})
}
