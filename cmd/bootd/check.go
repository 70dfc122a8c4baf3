package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/doctor"
)

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "check",
		Short:   "Validate the site's files, and exit 1 on a fault",
		Long:    "Validate the site's files, and exit 1 on a fault. It needs no running bootd and writes nothing.",
		Example: "  bootd check\n  bootd check --dir ./site --json",
	}
	show := report(cmd, printCheck)
	cmd.RunE = func(*cobra.Command, []string) error {
		if _, err := os.Stat(a.dir); err != nil {
			return fmt.Errorf("there is no site to check: %w: name one with --dir, or run `bootd init`", err)
		}
		result := doctor.Validate(a.dir)
		if err := show(result, nil); err != nil || len(result.Problems) == 0 {
			return err
		}
		return errReported
	}
	return cmd
}

func printCheck(w io.Writer, result doctor.Validation) {
	for _, warning := range result.Warnings {
		warn(w, "%s", warning)
	}
	for _, problem := range result.Problems {
		printLines(w, tinted(tintRed, problem.String()))
	}
	say(w, "Profiles: %d. Problems: %d.", len(result.Profiles), len(result.Problems))
}
