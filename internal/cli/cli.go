// Package cli is the malkin command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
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

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "malkin",
		Short:         "Name a file's malware family, without running it",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().BoolVarP(&a.quiet, "quiet", "q", false, "print no progress or notes")
	root.AddCommand(
		a.scanCommand(), a.explainCommand(), a.renderCommand(), a.behaviourCommand(),
		a.clusterCommand(), a.similarCommand(), a.ruleCommand(),
		a.dataCommand(), a.trainCommand(), a.teachCommand(), a.evalCommand(), a.modelCommand(),
		a.serveCommand(), a.workerCommand(), a.versionCommand(),
	)
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error { return fmt.Errorf("%w; see %s --help", err, c.CommandPath()) })
	return root
}

// Run executes a command line, and returns its exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, console: &console{w: stderr}}
	root := a.rootCommand()
	root.PersistentPreRunE = func(c *cobra.Command, _ []string) error { return checkDetachedValues(c, args) }
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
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

// usageError says what is wrong with a command line, and where to read more.
func usageError(c *cobra.Command, problem string) error {
	return fmt.Errorf("%s %s; see %s --help", c.Name(), problem, c.CommandPath())
}

// needs requires at least one argument, and says what of.
func needs(what string) cobra.PositionalArgs {
	return func(c *cobra.Command, args []string) error {
		if len(args) == 0 {
			return usageError(c, "needs "+what)
		}
		return nil
	}
}

// takesAtMost limits the arguments to n, which what puts in words.
func takesAtMost(n int, what string) cobra.PositionalArgs {
	return func(c *cobra.Command, args []string) error {
		if len(args) > n {
			return usageError(c, "takes at most "+what)
		}
		return nil
	}
}

// needsOutput requires the -o flag, and says what it names.
func needsOutput(what string) cobra.PositionalArgs {
	return func(c *cobra.Command, _ []string) error {
		if !c.Flags().Changed("output") {
			return usageError(c, "needs -o and "+what)
		}
		return nil
	}
}

// checkDetachedValues refuses a command line such as "--facts false". A flag whose value is optional takes it
// only after "=", so the next word would be read as a path, and reported as a missing file.
func checkDetachedValues(c *cobra.Command, args []string) error {
	for i := 1; i < len(args); i++ {
		name, isFlag := strings.CutPrefix(args[i-1], "--")
		flag := c.Flags().Lookup(name)
		if !isFlag || flag == nil || flag.NoOptDefVal == "" {
			continue
		}
		word := args[i]
		looksLikeValue := word == "true" || word == "false" || flag.Value.Type() != "bool" && !strings.HasPrefix(word, "-")
		if _, err := os.Stat(word); looksLikeValue && err != nil {
			return fmt.Errorf("there is no file called %s; if that is the value of --%s, write --%[2]s=%[1]s", word, name)
		}
	}
	return nil
}

// group returns a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	c := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(c *cobra.Command, _ []string) error { return c.Help() }}
	c.AddCommand(commands...)
	return c
}
