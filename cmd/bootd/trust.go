package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/host"
)

var subjectNames = map[host.Subject]string{
	host.SubjectTPM: "TPM key", host.SubjectSSH: "SSH host key", host.SubjectBMC: "BMC certificate", host.SubjectMachine: "Second claimant",
}

func (a *app) trustCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trust HOST",
		Short: "Accept a host's new TPM, SSH host key or BMC certificate",
		Long: "Accept a host's new TPM, SSH host key or BMC certificate, or end the problem of a second machine with its MAC.\n" +
			"It shows each change with the known and the new value, and accepts those alone.",
		Example: "  bootd trust worker-3",
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	show := report(cmd, func(w io.Writer, d admin.Detail) {
		say(w, "Trusted.")
		printState(w, d)
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		shown, err := a.client().Host(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		if len(shown.Changes) == 0 {
			return fmt.Errorf("%s is as bootd knows it, so there is nothing to trust: bootd notices a new key when it next connects", shown.MAC)
		}
		printUntrusted(cmd.ErrOrStderr(), shown)
		for _, reason := range shown.Reasons {
			if reason.Code == condition.SecondClaimant {
				say(cmd.ErrOrStderr(), "Before you go on: %s", reason.Cure)
			}
		}
		if !*yes && !ask(cmd, fmt.Sprintf("Whoever shows a new value will get what is meant for %s.", shown.MAC)) {
			return errors.New("nothing was trusted: answer yes, or pass --yes")
		}
		return show(a.client().Trust(cmd.Context(), shown))
	}
	return cmd
}

func printUntrusted(w io.Writer, d admin.Detail) {
	var rows []textLine
	for _, c := range d.Changes {
		rows = append(rows, cells(subjectNames[c.Subject], "known", c.Known), cells("", "new", c.Shown))
	}
	section(w, "Changed, and not trusted", rows)
}
