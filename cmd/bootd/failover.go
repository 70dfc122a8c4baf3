package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/failover"
)

func (a *app) failoverCommand() *cobra.Command {
	return group("failover", "See and steer a group of boxes", a.failoverStatusCommand(), a.failoverAcceptCommand(), a.failoverCheckCommand())
}

func (a *app) failoverStatusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Say which box is active, and whether the others could take over", Example: "  bootd failover status"}
	show := report(cmd, printGroup)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return show(a.client().Failover(cmd.Context())) }
	return cmd
}

func printGroup(w io.Writer, s failover.Status) {
	switch {
	case s.Role == failover.Active:
		say(w, "This box, %s, is active on %s.", s.Self, s.Address)
	case s.Active != nil:
		say(w, "This box, %s, is a standby. %s is active.", s.Self, s.Active)
	case s.Role == failover.Retired:
		say(w, "This box, %s, is in no group any more.", s.Self)
	default:
		say(w, "This box, %s, is a standby, and knows of no active box.", s.Self)
	}
	if s.Unfit != "" {
		warn(w, "it is not fit to hold the address: %s", s.Unfit)
	}
	rows := []textLine{cells("BOX", "ADDRESS", "ROLE", "VERSION", "FILES")}
	for _, box := range s.Boxes {
		role, files := string(failover.Standby), "same"
		if s.Active != nil && s.Active.Address == box.Address {
			role = string(failover.Active)
		} else if box.HoldsAddress {
			role += ", with the address"
		}
		if box.FilesDiffer {
			files = "differ"
		}
		rows = append(rows, cells(box.Hostname, box.Address.String(), role, box.Version, files))
	}
	if len(s.Boxes) > 0 {
		fmt.Fprintln(w)
		table(w, "", rows)
	}
	printDiffering(w, s)
}

func printDiffering(w io.Writer, s failover.Status) {
	var rows []textLine
	for _, file := range s.DifferingFiles {
		rows = append(rows, cells(file))
	}
	section(w, "Not as on another box that has been active", rows)
}

func (a *app) failoverAcceptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "accept",
		Short: "Go on with this box's files, though they differ from the last active box's",
		Long: "Go on with this box's files, though they differ from the last active box's. Installs that were held then\n" +
			"start, so look at `bootd plan` first. Run it on the active box.",
		Example: "  bootd failover accept",
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	show := report(cmd, func(w io.Writer, _ failover.Status) {
		say(w, "This box's files are now the site's. Copy them to the other boxes.")
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		status, err := a.client().Failover(cmd.Context())
		if err != nil {
			return err
		}
		// On a standby, the request is refused with the reason.
		if status.Role == failover.Active && len(status.DifferingFiles) > 0 {
			printDiffering(cmd.ErrOrStderr(), status)
			if !*yes && !ask(cmd, "Hosts will be installed from this box's files, as `bootd plan` shows.") {
				return errors.New("nothing was accepted: answer yes, or pass --yes")
			}
		}
		return show(a.client().AcceptFiles(cmd.Context()))
	}
	return cmd
}

func (a *app) failoverCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "check",
		Short:   "Exit 0 if this box is fit to hold the address, for keepalived",
		Example: "  bootd failover check\n  bootd failover check --running",
	}
	running := cmd.Flags().Bool("running", false, "check only that bootd answers and is in a group, with or without etcd")
	active := cmd.Flags().Bool("active", false, "check also that this box is active and its files are the site's, before you copy them")
	cmd.MarkFlagsMutuallyExclusive("running", "active")
	fault := func(s failover.Status) string {
		switch {
		case *running && s.Role != failover.Retired:
			return ""
		case *active && s.Role != failover.Active:
			return "is a standby, so its files may be old: copy from the box that holds " + s.Address.String()
		case *active && len(s.DifferingFiles) > 0:
			return "may have old files, as they differ from the last active box's: see `bootd failover status`"
		case s.Unfit != "":
			return fmt.Sprintf("is not fit to hold %s: %s", s.Address, s.Unfit)
		}
		return ""
	}
	show := report(cmd, func(w io.Writer, s failover.Status) {
		if fault := fault(s); fault != "" {
			say(w, "bootd runs, but this box %s", fault)
		} else if s.Unfit == "" {
			say(w, "This box is fit to hold %s.", s.Address)
		} else {
			say(w, "bootd runs.")
		}
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		status, err := a.client().Failover(cmd.Context())
		if err := show(status, err); err != nil || fault(status) == "" {
			return err
		}
		return errReported
	}
	return cmd
}
