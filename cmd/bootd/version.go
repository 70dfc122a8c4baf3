package main

import (
	"fmt"
	"io"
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
	show := report(cmd, func(w io.Writer, v versionInfo) {
		say(w, "bootd %s (%s, %s)", v.Version, v.Go, v.Arch)
		if v.Licences != "" {
			fmt.Fprint(w, "\n", v.Licences)
		}
	})
	cmd.RunE = func(*cobra.Command, []string) error {
		v := versionInfo{Version: buildVersion(), Go: runtime.Version(), Arch: runtime.GOARCH}
		if *licences {
			v.Licences = loader.Notice
		}
		return show(v, nil)
	}
	return cmd
}

type versionInfo struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Arch     string `json:"arch"`
	Licences string `json:"licences,omitempty"`
}
