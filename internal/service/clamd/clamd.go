// Package clamd answers the commands with which mail gateways hand files to ClamAV.
//
// The protocol has no login, so the commands that name a path on this machine, or stop the daemon, are refused.
package clamd

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/malkin-project/malkin/internal/service/jobs"
	"github.com/malkin-project/malkin/internal/service/store"
)

// Server speaks clamd's protocol.
type Server struct {
	// Scan takes a file in, and waits for its result.
	Scan    func(context.Context, io.Reader) (*store.Sample, error)
	Version string
	// Timeout bounds the wait for a command, and the sending of a file.
	Timeout time.Duration
	Log     *slog.Logger
}

const (
	maxConnections = 256
	maxCommand     = 4096
)

// Serve answers connections until ctx is done.
func (s *Server) Serve(ctx context.Context, l net.Listener) {
	var connections sync.WaitGroup
	defer connections.Wait()
	defer context.AfterFunc(ctx, func() { _ = l.Close() })()
	for slots := make(chan struct{}, maxConnections); ctx.Err() == nil; {
		slots <- struct{}{}
		c, err := l.Accept()
		if err != nil {
			if <-slots; ctx.Err() == nil {
				s.Log.Warn("clamd cannot accept a connection", "error", err)
				time.Sleep(time.Second)
			}
			continue
		}
		connections.Go(func() {
			defer func() { _, _ = c.Close(), <-slots }()
			defer context.AfterFunc(ctx, func() { _ = c.SetReadDeadline(time.Now()) })()
			s.Converse(ctx, c, func() { _ = c.SetDeadline(time.Now().Add(s.Timeout)) })
		})
	}
}

// Converse answers one command or, after IDSESSION, several. It calls extend before each wait on the client.
func (s *Server) Converse(ctx context.Context, c io.ReadWriter, extend func()) {
	r := bufio.NewReaderSize(c, maxCommand)
	for id, session := 1, false; ctx.Err() == nil; {
		extend()
		command, end, err := readCommand(r)
		if err != nil || command == "END" {
			return
		} else if command == "IDSESSION" && !session {
			session = true
			continue
		}
		reply, inStep := s.answer(ctx, command, r)
		if session {
			reply, id = fmt.Sprint(id, ": ", reply), id+1
		}
		extend()
		if _, err := io.WriteString(c, reply+string(end)); err != nil || !session || !inStep {
			return
		}
	}
}

// readCommand reads zCOMMAND\0, nCOMMAND\n, or the old bare COMMAND\n. The reply ends as the command did.
func readCommand(r *bufio.Reader) (command string, end byte, err error) {
	first, err := r.Peek(1)
	if err != nil {
		return "", 0, err
	}
	if end = '\n'; first[0] == 'z' {
		end = 0
	}
	line, err := r.ReadSlice(end)
	if errors.Is(err, io.EOF) && len(line) > 0 {
		err = nil
	}
	if command = strings.TrimRight(string(line), "\x00\r\n"); strings.HasPrefix(command, "z") || strings.HasPrefix(command, "n") {
		command = command[1:]
	}
	return command, end, err
}

// answer also reports whether the next byte from the client starts a command.
func (s *Server) answer(ctx context.Context, command string, r io.Reader) (reply string, inStep bool) {
	version := "ClamAV 1.0.0/Malkin " + s.Version // clients look for ClamAV's name and a version that has INSTREAM
	switch name, _, _ := strings.Cut(command, " "); name {
	case "PING":
		return "PONG", true
	case "VERSION":
		return version, true
	case "VERSIONCOMMANDS":
		return version + "| COMMANDS: PING VERSION VERSIONCOMMANDS INSTREAM IDSESSION END", true
	case "INSTREAM":
		x, err := s.Scan(ctx, &stream{r: r})
		switch {
		case errors.Is(err, jobs.ErrTooLarge):
			return "INSTREAM size limit exceeded. ERROR", false
		case errors.Is(err, jobs.ErrQueueFull):
			return "stream: the queue is full ERROR", false
		case err != nil:
			s.Log.Warn("a clamd stream was not accepted", "error", err)
			return "stream: the file was not accepted ERROR", false
		}
		return "stream: " + verdict(x), true
	case "SCAN", "CONTSCAN", "MULTISCAN", "ALLMATCHSCAN", "FILDES":
		return "Malkin reads no paths; send the file with INSTREAM (clamdscan --stream). ERROR", false
	}
	return "UNKNOWN COMMAND", false
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9._!-]+`)

// verdict words a sample's outcome. As in ClamAV, a name wins over a part that was not scanned.
func verdict(x *store.Sample) string {
	switch {
	case x.Outcome.Named():
		return "Malkin." + notInName.ReplaceAllString(x.Outcome.Family, "_") + " FOUND"
	case !x.Outcome.Incomplete:
		return "OK"
	case x.State == store.Queued:
		return "the file is queued, and has no result yet ERROR"
	}
	return "not fully scanned (" + string(x.Status) + ") ERROR"
}

// stream reads INSTREAM's chunks: each a 32-bit length and that many bytes, up to one of length 0.
type stream struct {
	r     io.Reader
	left  uint32
	ended bool
}

func (s *stream) Read(p []byte) (n int, err error) {
	if s.left == 0 && !s.ended {
		err = binary.Read(s.r, binary.BigEndian, &s.left)
		s.ended = err == nil && s.left == 0
	}
	if s.ended {
		return 0, io.EOF
	} else if err == nil {
		n, err = s.r.Read(p[:min(int64(len(p)), int64(s.left))])
		s.left -= uint32(n)
	}
	if errors.Is(err, io.EOF) { // a file cut short must not pass for a whole one
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// Listen opens a TCP address or, if the address has a slash, a Unix socket.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	if !strings.Contains(address, "/") {
		return new(net.ListenConfig).Listen(ctx, "tcp", address)
	}
	if c, err := new(net.Dialer).DialContext(ctx, "unix", address); err == nil {
		_ = c.Close()
	} else if info, err := os.Lstat(address); err == nil && info.Mode().Type() == os.ModeSocket {
		_ = os.Remove(address) // left by a process that was killed
	}
	return new(net.ListenConfig).Listen(ctx, "unix", address)
}
