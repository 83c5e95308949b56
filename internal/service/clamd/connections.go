package clamd

import (
	"context"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// MaxConnections is how many connections stay open. One more closes the one whose client has been silent longest.
const MaxConnections = 1024

// Serve answers connections until ctx is done.
func (s *Server) Serve(ctx context.Context, l net.Listener) {
	var running sync.WaitGroup
	defer running.Wait()
	defer context.AfterFunc(ctx, func() { _ = l.Close() })()
	var open connections
	for ctx.Err() == nil {
		accepted, err := l.Accept()
		if err != nil {
			if ctx.Err() == nil {
				s.Log.Warn("clamd cannot accept a connection", "error", err)
				time.Sleep(time.Second)
			}
			continue
		}
		c := &connection{Conn: accepted}
		for !open.add(c) {
			time.Sleep(10 * time.Millisecond) // every client is waiting for a verdict
		}
		running.Go(func() {
			defer open.remove(c)
			defer context.AfterFunc(ctx, func() { _ = c.SetReadDeadline(time.Now()) })()
			s.Converse(ctx, c, func() { _ = c.SetDeadline(time.Now().Add(s.Timeout)) })
		})
	}
}

// A connection knows how long it has waited for its client, and keeps the files that the client has passed.
type connection struct {
	net.Conn
	// waitingSince is nil unless a read or a write is under way.
	waitingSince atomic.Pointer[time.Time]
	files        []*os.File
}

func (c *connection) passesFiles() bool {
	_, ok := c.Conn.(*net.UnixConn)
	return ok
}

func (c *connection) Read(p []byte) (int, error) {
	c.waitingSince.Store(new(time.Now()))
	defer c.waitingSince.Store(nil)
	return c.readWithFiles(p)
}

func (c *connection) Write(p []byte) (int, error) {
	c.waitingSince.Store(new(time.Now()))
	defer c.waitingSince.Store(nil)
	return c.Conn.Write(p)
}

// connections is those that are open.
type connections struct {
	mu  sync.Mutex
	all []*connection
}

// add reports whether there was room for c, or room could be made.
func (o *connections) add(c *connection) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.all) < MaxConnections {
		o.all = append(o.all, c)
		return true
	}
	idlest, earliest := -1, time.Now()
	for i, other := range o.all {
		if since := other.waitingSince.Load(); since != nil && since.Before(earliest) {
			idlest, earliest = i, *since
		}
	}
	if idlest < 0 {
		return false
	}
	_ = o.all[idlest].Close()
	o.all[idlest] = c
	return true
}

func (o *connections) remove(c *connection) {
	_ = c.Close()
	for _, file := range c.files {
		_ = file.Close()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.all = slices.DeleteFunc(o.all, func(other *connection) bool { return other == c })
}
