// Package cli is the malkin command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/malkin-project/malkin/internal/safetext"
)

// Exit codes, which follow ClamAV's.
const (
	exitClean = 0
	exitNamed = 1
	exitError = 2
)

// An app is one run of the command.
type app struct {
	stdin  io.Reader
	stdout io.Writer
	*console
	exit int
}

// Run executes a command line, and returns its exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, console: &console{w: stderr}}
	root := &cobra.Command{
		Use:           "malkin",
		Short:         "Name a file's malware family, without running it",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().BoolVarP(&a.quiet, "quiet", "q", false, "print no progress or notes")
	root.AddCommand(a.scanCommand(), a.explainCommand(), a.similarCommand(), a.renderCommand(), a.dataCommand(), a.trainCommand(), a.teachCommand(), a.ruleCommand(), a.clusterCommand(), a.evalCommand(), a.modelCommand(), a.behaviourCommand(), a.serveCommand(), a.workerCommand(), a.versionCommand())
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error { return fmt.Errorf("%w; see %s --help", err, c.CommandPath()) })
	err := root.ExecuteContext(ctx)
	a.endBar()
	if errors.Is(err, context.Canceled) {
		err = errors.New(strings.Replace(err.Error(), context.Canceled.Error(), "interrupted", 1))
	}
	if err != nil {
		fmt.Fprintln(stderr, "malkin:", safetext.Line(strings.Join(strings.Fields(err.Error()), " ")))
		return exitError
	}
	return a.exit
}

// needs requires at least one argument, and says what of.
func needs(what string) cobra.PositionalArgs {
	return func(c *cobra.Command, args []string) error {
		if len(args) == 0 {
			return fmt.Errorf("%s needs %s; see %s --help", c.Name(), what, c.CommandPath())
		}
		return nil
	}
}

// group returns a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	c := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(c *cobra.Command, _ []string) error { return c.Help() }}
	c.AddCommand(commands...)
	return c
}
