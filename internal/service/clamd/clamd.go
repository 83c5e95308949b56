// Package clamd answers the commands with which mail gateways hand files to ClamAV.
//
// The protocol has no login, so the commands that name a path on this machine, or stop the daemon, are refused.
package clamd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"regexp"
	"strings"
	"time"

	"github.com/malkin-project/malkin/internal/service/jobs"
	"github.com/malkin-project/malkin/internal/service/store"
)

// Server speaks clamd's protocol.
type Server struct {
	// Scan takes a file in, and waits for its result.
	Scan    func(context.Context, io.Reader) (*store.Sample, error)
	Version string
	// Incomplete is the reply for a file that was not fully scanned. If empty, it is ReplyError.
	Incomplete string
	// Timeout bounds the wait for a command, and the sending of a file.
	Timeout time.Duration
	Log     *slog.Logger
}

// The replies that a file which was not fully scanned may get.
const (
	ReplyError = "error"
	ReplyOK    = "ok"
	ReplyFound = "found"
)

const maxCommand = 4096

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
		reply, finish := s.answer(ctx, command, r, c)
		if session {
			reply, id = fmt.Sprint(id, ": ", reply), id+1
		}
		extend()
		if _, err := io.WriteString(c, reply+string(end)); err != nil {
			return
		}
		// Most clients send a whole file before they read, and would miss a refusal if the connection closed under them.
		if ctx.Err() != nil || finish() != nil || !session {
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
	end = '\n'
	if first[0] == 'z' {
		end = 0
	}
	line, err := r.ReadSlice(end)
	if errors.Is(err, io.EOF) && len(line) > 0 {
		err = nil
	}
	command = strings.TrimRight(string(line), "\x00\r\n")
	if strings.HasPrefix(command, "z") || strings.HasPrefix(command, "n") {
		command = command[1:]
	}
	return command, end, err
}

// answer also returns a function that reads what is left of the command, up to where the next one starts.
func (s *Server) answer(ctx context.Context, command string, r *bufio.Reader, c io.Reader) (reply string, finish func() error) {
	version := "ClamAV 1.0.0/Malkin " + s.Version // clients look for ClamAV's name and a version that has INSTREAM
	nothingLeft := func() error { return nil }
	name, path, _ := strings.Cut(command, " ")
	switch name {
	case "PING":
		return "PONG", nothingLeft
	case "VERSION":
		return version, nothingLeft
	case "VERSIONCOMMANDS":
		return version + "| COMMANDS: PING VERSION VERSIONCOMMANDS INSTREAM FILDES IDSESSION END", nothingLeft
	case "INSTREAM":
		content := &stream{r: r}
		return "stream: " + s.scan(ctx, name, content), content.discard
	case "FILDES":
		return s.scanDescriptor(ctx, r, c), nothingLeft
	case "SCAN", "CONTSCAN", "MULTISCAN", "ALLMATCHSCAN":
		// Clients split a reply at a colon, and some take the first.
		return notInPath.ReplaceAllString(path, "_") + ": Malkin reads no paths; send the file with clamdscan --fdpass or --stream. ERROR", nothingLeft
	}
	return "UNKNOWN COMMAND", func() error { return errors.ErrUnsupported }
}

// scanDescriptor answers FILDES. The descriptor comes with the command or, more often, with one spare byte after it.
func (s *Server) scanDescriptor(ctx context.Context, r *bufio.Reader, c io.Reader) string {
	socket, ok := c.(*connection)
	if !ok || !socket.passesFiles() {
		return "FILDES: a descriptor can be passed only over a Unix socket. ERROR"
	}
	if len(socket.files) == 0 {
		_, _ = r.Peek(1) // on a failure there is still no file
	}
	if len(socket.files) == 0 {
		return "FILDES: no file descriptor was received. ERROR"
	}
	if next, _ := r.Peek(min(1, r.Buffered())); string(next) != "z" && string(next) != "n" {
		_, _ = r.Discard(len(next)) // it is buffered
	}
	file := socket.files[0]
	socket.files = socket.files[1:]
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return file.Name() + ": not a regular file. ERROR"
	}
	// The offset is shared with the client, so it is neither trusted nor moved.
	return file.Name() + ": " + s.scan(ctx, "FILDES", io.NewSectionReader(file, 0, info.Size()))
}

// scan returns the part of a reply that follows the file's name.
func (s *Server) scan(ctx context.Context, command string, content io.Reader) string {
	x, err := s.Scan(ctx, content)
	switch {
	case errors.Is(err, jobs.ErrTooLarge):
		return command + " size limit exceeded. ERROR"
	case errors.Is(err, jobs.ErrQueueFull):
		return "the queue is full ERROR"
	case err != nil:
		s.Log.Warn("a file sent to clamd was not accepted", "error", err)
		return "the file was not accepted ERROR"
	}
	return s.verdict(x)
}

var (
	notInName = regexp.MustCompile(`[^A-Za-z0-9._!-]+`)
	notInPath = regexp.MustCompile(`[:[:cntrl:]]`)
)

// verdict words a sample's outcome. As in ClamAV, a name wins over a part that was not scanned.
func (s *Server) verdict(x *store.Sample) string {
	switch {
	case x.Outcome.Named():
		return "Malkin." + notInName.ReplaceAllString(x.Outcome.Family, "_") + " FOUND"
	case !x.Outcome.Incomplete:
		return "OK"
	case x.State == store.Queued:
		return "the file is queued, and has no result yet ERROR"
	case s.Incomplete == ReplyOK:
		return "OK"
	case s.Incomplete == ReplyFound:
		return "Heuristics.Malkin.NotFullyScanned FOUND"
	}
	return "not fully scanned (" + string(x.Status) + ") ERROR"
}
