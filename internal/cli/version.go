package cli

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/malkin-project/malkin/internal/engine"
	"github.com/malkin-project/malkin/internal/present"
)

// release is set by the linker in a release build.
var release string

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(release, info.Main.Version)
	}
	return release
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Show the version, the backend, and whether vector instructions are in use",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			e, err := engine.Open(engine.Auto)
			if err != nil {
				return err
			}
			return present.Document{{Rows: [][]string{
				{"malkin", version()},
				{"built with", runtime.Version() + " for " + runtime.GOOS + "/" + runtime.GOARCH},
				{"backend", e.String()},
				{"vector instructions", engine.Vectors()},
			}}}.Text(a.stdout)
		},
	}
}
