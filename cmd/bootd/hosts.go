package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/admin"
)

func (a *app) hostsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "hosts", Short: "List every host and its state", Args: takes(0, 0)}
	show := report(cmd, printHosts)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return show(a.client().Hosts(cmd.Context())) }
	return cmd
}

func printHosts(w io.Writer, hosts []admin.Host) {
	if len(hosts) == 0 {
		say(w, "No hosts yet. Start a machine from the network, or write a profile.")
		return
	}
	rows := [][]string{{"MAC", "STATE", "ROLE", "HOSTNAME", "IP", "REASON"}}
	for _, h := range hosts {
		rows = append(rows, []string{h.MAC.String(), string(h.State), orDash(h.Role), orDash(h.Hostname), orDash(ipText(h.IP)), h.Reason})
	}
	table(w, "", rows)
}

func (a *app) forgetCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "forget HOST",
		Short: "Drop a host with its timeline, lease and order",
		Long: "Drop a host with its timeline, lease and order. Its disks and its profile stay as they are.\n" +
			"If the machine boots from the network again, its stamp keeps it from being reinstalled.",
		Example: "  bootd forget worker-3",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			was, err := a.client().Forget(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			say(cmd.OutOrStdout(), "Forgot %s.", was.MAC)
			if was.Profile != "" {
				say(cmd.OutOrStdout(), "It stays in the list until you remove %s.", was.Profile)
			}
			return nil
		},
	}
}
