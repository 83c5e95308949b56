package service_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/malkin-project/malkin/internal/service"
	"github.com/malkin-project/malkin/internal/service/clamd"
	"github.com/malkin-project/malkin/internal/service/store"
	kit "github.com/malkin-project/malkin/internal/testkit"
)

// startDaemon runs a real program until the test ends, and waits until it listens.
func startDaemon(t *testing.T, network, address, program string, args ...string) {
	if _, err := exec.LookPath(program); err != nil {
		kit.Missing(t, program)
	}
	var output bytes.Buffer
	daemon := exec.Command(program, args...) //nolint:noctx // it must outlast the services that the test's cleanup stops
	daemon.Stdout, daemon.Stderr = &output, &output
	kit.Check(daemon.Start())
	t.Cleanup(func() {
		_ = daemon.Process.Kill()
		_ = daemon.Wait()
		if t.Failed() {
			t.Logf("%s said:\n%s", program, &output)
		}
	})
	eventually(t, program+" listened", func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), network, address)
		return err == nil && conn.Close() == nil
	})
}

// socketFolder is shorter than t.TempDir, as a socket's path may take only about 100 bytes.
func socketFolder(t *testing.T) string {
	dir := kit.Must(os.MkdirTemp("", "malkin"))
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func brokenZip() []byte { return []byte("PK\x03\x04" + strings.Repeat("cut short", 20)) }

// milterScript plays a mail server that hands one message to a milter, and prints what it is told to do.
const milterScript = `
conn = mt.connect("unix:milter.sock")
mt.conninfo(conn, "mail.example.org", "192.0.2.1")
mt.mailfrom(conn, "sender@example.org")
mt.rcptto(conn, "reader@example.com")
mt.header(conn, "From", "sender@example.org")
mt.header(conn, "Subject", "The invoice")
mt.header(conn, "MIME-Version", "1.0")
mt.header(conn, "Content-Type", "multipart/mixed; boundary=part")
mt.bodyfile(conn, "body")
mt.eom(conn)
replies = {[SMFIR_ACCEPT] = "accepted", [SMFIR_TEMPFAIL] = "deferred"}
if mt.getreply(conn) == SMFIR_REPLYCODE and mt.eom_check(conn, MT_SMTPREPLY, "550", "5.7.1", "Refused: Malkin.Alpha") then
	mt.echo("refused")
else
	mt.echo(replies[mt.getreply(conn)])
end
mt.disconnect(conn)
`

func mailBody(attachment []byte) []byte {
	body := []byte("--part\r\nContent-Type: text/plain\r\n\r\nHere is the invoice that you asked for.\r\n")
	if attachment != nil {
		body = append(body, "--part\r\nContent-Disposition: attachment; filename=invoice.exe\r\nContent-Transfer-Encoding: base64\r\n\r\n"...)
		for line := range slices.Chunk(attachment, 57) {
			body = append(base64.StdEncoding.AppendEncode(body, line), "\r\n"...)
		}
	}
	return append(body, "--part--\r\n"...)
}

// The milter passes a descriptor over a Unix socket, and streams over TCP.
func TestTheRealClamavMilter(t *testing.T) {
	for _, network := range []string{"unix", "tcp"} {
		t.Run(network, func(t *testing.T) {
			dir := socketFolder(t)
			address := map[string]string{"unix": filepath.Join(dir, "clamd.sock"), "tcp": "127.0.0.1:0"}[network]
			c := start(t, store.Config{Dir: t.TempDir()}, func(c *service.Config) { c.Clamd = address })
			milter := filepath.Join(dir, "milter.sock")
			config := fmt.Appendf(nil, "Foreground yes\nMilterSocket %s\nTemporaryDirectory %s\nClamdSocket %s:%s\n", milter, dir, network, c.Clamd)
			config = append(config, "OnInfected Reject\nRejectMsg Refused: %v\nOnFail Defer\n"...)
			startDaemon(t, "unix", milter, "clamav-milter", "-c", kit.Write(config, dir, "milter.conf"))
			kit.Write([]byte(milterScript), dir, "send.lua")
			send := func(what string, attachment []byte, want string) {
				t.Helper()
				kit.Write(mailBody(attachment), dir, "body")
				if got := strings.TrimSpace(string(kit.Run(t, dir, "miltertest", "-s", "send.lua"))); got != want {
					t.Errorf("a message with %s was %s, not %s", what, got, want)
				}
			}
			send("a named attachment", sample("Alpha", 0), "refused")
			send("no attachment", nil, "accepted")
			send("a benign attachment", sample("benign", 0), "accepted")
			send("a broken archive", brokenZip(), "deferred")
			c.label(sample("Alpha", 0), "benign")
			send("an attachment that an analyst has passed", sample("Alpha", 0), "accepted")
		})
	}
}

func TestClamdscanPassesDescriptorsAndParsesRefusals(t *testing.T) {
	if _, err := exec.LookPath("clamdscan"); err != nil {
		kit.Missing(t, "clamdscan")
	}
	dir := socketFolder(t)
	c := start(t, store.Config{Dir: t.TempDir()}, func(c *service.Config) { c.Clamd = filepath.Join(dir, "clamd.sock") })
	config := kit.Write([]byte("LocalSocket "+c.Clamd+"\n"), dir, "clamd.conf")
	kit.Write(sample("Alpha", 0), dir, "in", "alpha")
	kit.Write(sample("benign", 0), dir, "in", "fine")
	kit.Write(kit.Bytes("large", 4<<20), dir, "in", "large")
	for args, says := range map[string]string{
		"--fdpass in/alpha":       "alpha: Malkin.Alpha FOUND",
		"--fdpass in/fine":        "fine: OK",
		"--fdpass in/large":       "large: FILDES size limit exceeded. ERROR",
		"--stream in/large":       "large: INSTREAM size limit exceeded. ERROR",
		"--fdpass --multiscan in": "Infected files: 1\nTotal errors: 1",
		"--stream --multiscan in": "Infected files: 1\nTotal errors: 1",
		"in/alpha":                "alpha: Malkin reads no paths",
	} {
		command := exec.CommandContext(t.Context(), "clamdscan", append([]string{"-c", config}, strings.Fields(args)...)...)
		command.Dir = dir
		if out, _ := command.CombinedOutput(); !bytes.Contains(out, []byte(says)) || bytes.Contains(out, []byte("Failed to parse")) {
			t.Errorf("clamdscan %s: want %q:\n%s", args, says, out)
		}
	}
}

func TestTheReplyForAFileNotFullyScanned(t *testing.T) {
	for choice, want := range map[string]string{clamd.ReplyOK: "OK", clamd.ReplyFound: "Heuristics.Malkin.NotFullyScanned FOUND"} {
		c := start(t, store.Config{Dir: t.TempDir()}, withClamd, func(c *service.Config) { c.ClamdIncomplete = choice })
		if got := c.instream(brokenZip()); got != want {
			t.Errorf("%s: %q", choice, got)
		}
		named := zipOf([2]string{"broken.zip", string(brokenZip())}, [2]string{"a", string(sample("Alpha", 0))})
		if got := c.instream(named); got != "Malkin.Alpha FOUND" {
			t.Errorf("%s, with a named member: %q", choice, got)
		}
	}
}
