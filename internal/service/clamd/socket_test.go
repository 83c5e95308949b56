//go:build unix

package clamd_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/malkin-project/malkin/internal/service/clamd"
	kit "github.com/malkin-project/malkin/internal/testkit"
)

// serve starts a server on a socket, and returns a function that connects to it.
func serve(t *testing.T) func() *net.UnixConn {
	path := filepath.Join(t.TempDir(), "s")
	listener := kit.Must(clamd.Listen(t.Context(), path, clamd.Access{}))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		newServer().Serve(t.Context(), listener)
	}()
	t.Cleanup(func() { <-stopped })
	return func() *net.UnixConn {
		c := kit.Must(net.DialUnix("unix", nil, &net.UnixAddr{Name: path}))
		kit.Check(c.SetDeadline(time.Now().Add(time.Minute)))
		t.Cleanup(func() { _ = c.Close() })
		return c
	}
}

func TestPassedDescriptors(t *testing.T) {
	c := serve(t)()
	replies := bufio.NewReader(c)
	file := kit.Must(os.Open(kit.Write([]byte("Alpha"), t.TempDir(), "file")))
	defer file.Close()
	kit.Must(file.Seek(3, io.SeekStart))
	pipe, pipeWriter, err := os.Pipe()
	kit.Check(err)
	defer pipe.Close()
	defer pipeWriter.Close()

	kit.Must(io.WriteString(c, "zIDSESSION\x00"))
	for i, step := range []struct {
		before, with string
		files        []int
		want         string
	}{
		{"zFILDES\x00", "\x00", []int{int(file.Fd())}, "]: Malkin.Alpha FOUND"},
		{"", "zFILDES\x00", []int{int(file.Fd()), int(file.Fd())}, "]: Malkin.Alpha FOUND"},
		{"zFILDES\x00", "\x00", []int{int(pipe.Fd())}, "]: not a regular file. ERROR"},
		{"zFILDES\x00", "\x00", nil, ": no file descriptor was received. ERROR"},
	} {
		kit.Must(io.WriteString(c, step.before))
		_, _, err := c.WriteMsgUnix([]byte(step.with), syscall.UnixRights(step.files...), nil)
		kit.Check(err)
		reply := kit.Must(replies.ReadString(0))
		if !strings.HasPrefix(reply, fmt.Sprint(i+1, ": ")) || !strings.HasSuffix(reply, step.want+"\x00") {
			t.Errorf("step %d: %q, want %q", i+1, reply, step.want)
		}
	}
	if offset := kit.Must(file.Seek(0, io.SeekCurrent)); offset != 3 {
		t.Errorf("the client's offset moved to %d", offset)
	}
}

func TestSilentClientsBlockNoOne(t *testing.T) {
	dial := serve(t)
	for i := range clamd.MaxConnections + 50 {
		c := dial()
		kit.Must(io.WriteString(c, "nIDSESSION\nnPING\n"+[]string{"", "nINSTREAM\n\x00\x00"}[i%2]))
		kit.Must(bufio.NewReader(c).ReadString('\n'))
	}
	c := dial()
	kit.Must(io.WriteString(c, "nINSTREAM\n\x00\x00\x00\x05Alpha\x00\x00\x00\x00"))
	if reply, err := io.ReadAll(c); string(reply) != "stream: Malkin.Alpha FOUND\n" {
		t.Errorf("%q, %v", reply, err)
	}
}

func TestTheSocketsGroupAndMode(t *testing.T) {
	group := os.Getgid()
	if os.Getuid() == 0 {
		group = 4321
	}
	path := filepath.Join(t.TempDir(), "s")
	for mode, want := range map[os.FileMode]os.FileMode{0: 0o660, 0o666: 0o666} {
		listener := kit.Must(clamd.Listen(context.Background(), path, clamd.Access{Group: fmt.Sprint(group), Mode: mode}))
		info := kit.Must(os.Stat(path))
		if got := int(info.Sys().(*syscall.Stat_t).Gid); got != group || info.Mode().Perm() != want {
			t.Errorf("group %d and mode %v, want %d and %v", got, info.Mode(), group, want)
		}
		kit.Check(listener.Close())
	}
	if _, err := clamd.Listen(t.Context(), path, clamd.Access{Group: "no-such-group"}); err == nil || !strings.Contains(err.Error(), "no-such-group") {
		t.Errorf("an unknown group: %v", err)
	}
}
