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
		Use:   "check",
		Short: "Validate the site's files, and exit 1 on a fault",
		Long: "Validate the site's files, and exit 1 on a fault. It needs no running bootd and writes nothing. On the site's own box it\n" +
			"also looks for other devices on the hosts' addresses. It says what it could not check.",
		Example: "  bootd check\n  bootd check --dir ./site --strict --no-secrets --json",
	}
	var scope doctor.Scope
	strict := cmd.Flags().Bool("strict", false, "exit 1 on a warning too")
	cmd.Flags().BoolVar(&scope.NoSecrets, "no-secrets", false, "do not look for the files that hold secrets, which a Git checkout lacks")
	cmd.Flags().BoolVar(&scope.NoProbe, "no-probe", false, "send no ARP request for the hosts' addresses")
	show := report(cmd, printCheck)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if _, err := os.Stat(a.dir); err != nil {
			return fmt.Errorf("there is no site to check: %w: name one with --dir, or run `bootd init`", err)
		}
		result := doctor.Validate(cmd.Context(), a.dir, scope)
		passed := len(result.Problems) == 0 && (!*strict || len(result.Warnings) == 0)
		if err := show(result, nil); err != nil || passed {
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
	for _, what := range result.Unchecked {
		say(w, "not checked: %s", what)
	}
	warnings := ""
	if len(result.Warnings) > 0 {
		warnings = fmt.Sprintf(" Warnings: %d.", len(result.Warnings))
	}
	say(w, "Profiles: %d. Problems: %d.%s", len(result.Profiles), len(result.Problems), warnings)
}
