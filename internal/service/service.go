// Package service puts the triage service together, and runs it as a server or as a worker.
package service

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/malkin-project/malkin/internal/service/clamd"
	"github.com/malkin-project/malkin/internal/service/jobs"
	"github.com/malkin-project/malkin/internal/service/store"
	"github.com/malkin-project/malkin/internal/service/watch"
	"github.com/malkin-project/malkin/starter"
)

// Config is all that one process is told.
type Config struct {
	Store store.Config
	Jobs  jobs.Config
	// ModelFile is the content of a model's file, which goes live if the service has never had it.
	ModelFile []byte
	Log       *slog.Logger

	// Listen is the HTTP address. Without one, the process is only a worker.
	Listen          string
	TLSCert, TLSKey string
	UploadTime      time.Duration
	// Token becomes the first admin token.
	Token string
	// Clamd is a TCP address, or the path of a socket.
	Clamd string
	// ClamdAccess says who may use that socket.
	ClamdAccess clamd.Access
	// ClamdIncomplete is the reply for a file that was not fully scanned.
	ClamdIncomplete string

	Watch   []string
	Settle  time.Duration
	Version string

	// Ready is told the server's addresses, and the first token if one was just made.
	Ready func(Addresses)
}

// Addresses is how to reach a server that has started.
type Addresses struct{ URL, Clamd, NewToken string }

// drainTime is how long running requests and jobs get at a shutdown.
const drainTime = 20 * time.Second

func (c *Config) check() (err error) {
	hook, hookErr := url.Parse(c.Jobs.Webhook)
	switch {
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case c.Jobs.Webhook != "" && (hookErr != nil || hook.Host == "" || !strings.HasPrefix(hook.Scheme, "http")):
		return errors.New("--webhook must be an http or https URL")
	case c.Jobs.Webhook != "" && c.Jobs.WebhookSecret == "":
		return errors.New("webhooks are signed, so --webhook needs MALKIN_WEBHOOK_SECRET")
	case c.ClamdAccess != clamd.Access{} && !clamd.IsSocket(c.Clamd):
		return errors.New("--clamd-group and --clamd-mode need --clamd to be the path of a socket")
	case c.Jobs.Workers < 0 || c.Listen == "" && c.Jobs.Workers == 0 || c.Listen != "" && (c.Jobs.MaxQueue < 1 || c.UploadTime <= 0):
		return errors.New("--workers, --max-queue and --upload-timeout must be above 0, though a server may have no workers")
	}
	if c.Jobs.Webhook != "" {
		if _, err := jobs.WebhookSigner(c.Jobs.WebhookSecret); err != nil {
			return err
		}
	}
	for _, path := range c.Jobs.TrainingData {
		if _, err := os.Stat(path); err != nil {
			return fmt.Errorf("--training-data: %w", err)
		}
	}
	for i, dir := range c.Watch {
		c.Watch[i], err = watchedFolder(dir, c.Store)
		if err != nil {
			return fmt.Errorf("--watch: %w", err)
		}
	}
	return nil
}

// Run serves and works until ctx is done, and then lets what is under way finish.
func Run(ctx context.Context, c Config) error {
	if err := c.check(); err != nil {
		return err
	}
	st, err := store.Open(ctx, c.Store)
	if err != nil {
		return err
	}
	defer st.Close()
	s, err := jobs.New(st, c.Jobs, c.Log)
	if err != nil {
		return err
	}
	if c.Listen != "" { // a worker waits for a server to say which model it is
		err = s.Install(ctx, c.ModelFile, starter.File)
	}
	if err == nil {
		err = s.Start(ctx)
	}
	if err != nil {
		return err
	}
	if c.Listen != "" {
		err = c.serve(ctx, s)
	} else {
		c.Log.Info("working", "workers", c.Jobs.Workers)
		<-ctx.Done()
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	return cmp.Or(err, s.Stop(drain))
}

func (c *Config) listen(ctx context.Context) (web, scanner net.Listener, at Addresses, err error) {
	if web, err = new(net.ListenConfig).Listen(ctx, "tcp", c.Listen); err != nil {
		return nil, nil, at, err
	}
	at.URL = "http://" + web.Addr().String()
	if c.TLSCert != "" {
		var certificate tls.Certificate
		certificate, err = tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
		web = tls.NewListener(web, &tls.Config{Certificates: []tls.Certificate{certificate}})
		at.URL = "https://" + web.Addr().String()
	}
	if err == nil && c.Clamd != "" {
		if scanner, err = clamd.Listen(ctx, c.Clamd, c.ClamdAccess); err == nil {
			at.Clamd = scanner.Addr().String()
		}
	}
	if err != nil {
		_ = web.Close()
	}
	return web, scanner, at, err
}

func (c *Config) serve(ctx context.Context, s *jobs.Service) error {
	httpListener, clamdListener, at, err := c.listen(ctx)
	if err != nil {
		return err
	}
	// Last of all that can fail, since a token that is made is shown only this once.
	if at.NewToken, err = s.Store.FirstToken(ctx, c.Token); err != nil {
		return errors.Join(err, httpListener.Close())
	}
	// Requests outlive the signal to stop by the time that they are given to drain.
	requests, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()

	if clamdListener != nil {
		server := &clamd.Server{Version: c.Version, Incomplete: c.ClamdIncomplete, Timeout: c.UploadTime, Log: c.Log}
		server.Scan = func(_ context.Context, content io.Reader) (*store.Sample, error) {
			x, err := s.Submit(requests, "stream", "clamd", content)
			if err != nil {
				return nil, err
			}
			return s.Wait(requests, x), nil
		}
		running.Go(func() { server.Serve(ctx, clamdListener) })
	}
	for _, dir := range c.Watch {
		folder := &watch.Folder{Path: dir, Settle: c.Settle, Submit: s.Submit, Records: s.Store, Log: c.Log}
		running.Go(func() { folder.Run(ctx) })
	}
	server := &http.Server{
		Handler: c.handler(s), MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, WriteTimeout: 2*c.UploadTime + jobs.MaxWait,
		BaseContext: func(net.Listener) context.Context { return requests }, ErrorLog: slog.NewLogLogger(c.Log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(httpListener) }()
	c.Log.Info("listening", "url", at.URL, "clamd", at.Clamd, "workers", c.Jobs.Workers)
	c.Ready(at)
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	c.Log.Info("stopping")
	time.AfterFunc(drainTime/2, abandon) // calls that wait then answer that their sample is queued
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	if server.Shutdown(drain) != nil {
		return server.Close()
	}
	return nil
}
