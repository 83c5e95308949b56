// Malkin tells which malware family a file belongs to, how sure it is, and why, without running the file.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/malkin-project/malkin/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once
	os.Exit(cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
