package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/loader"
)

// version is set by the Makefile. `go install` leaves it to the build info.
var version string

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print bootd's version",
		Example: "  bootd version\n  bootd version --licences",
	}
	licences := cmd.Flags().Bool("licences", false, "also print the licence notice of the iPXE loaders inside")
	cmd.Run = func(cmd *cobra.Command, _ []string) {
		say(cmd.OutOrStdout(), "bootd %s (%s, %s)", buildVersion(), runtime.Version(), runtime.GOARCH)
		if *licences {
			fmt.Fprint(cmd.OutOrStdout(), "\n", loader.Notice)
		}
	}
	return cmd
}
