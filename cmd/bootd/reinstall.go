package main

import (
	"bufio"
	"errors"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/admin"
)

func (a *app) reinstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reinstall HOST",
		Short: "Order one more install of a host, which wipes it",
		Long: "Order one more install of a host, and restart it unless install.reboot is manual. The disk that its profile\n" +
			"names is overwritten, and CoreOS is wiped from its other disks. An order that is not spent lapses after 24 hours.",
		Example: "  bootd reinstall worker-3\n  bootd reinstall worker-3 --cancel",
		Args:    takes(1, 1),
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	cancel := cmd.Flags().Bool("cancel", false, "withdraw the open order")
	show := report(cmd, printState)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, name := a.client(), args[0]
		if *cancel {
			return show(client.Cancel(cmd.Context(), name))
		}
		if !*yes {
			d, err := client.Host(cmd.Context(), name)
			if err != nil {
				return err
			}
			if err := confirm(cmd, d); err != nil {
				return err
			}
			name = d.MAC.String() // a name could have moved to another host meanwhile
		}
		return show(client.Reinstall(cmd.Context(), name))
	}
	return cmd
}

func confirm(cmd *cobra.Command, d admin.Detail) error {
	w := cmd.ErrOrStderr()
	say(w, "%s (%s) is %s.", d.MAC, orDash(d.Hostname), d.State)
	if d.Inventory != nil {
		table(w, "  ", diskRows(d.Inventory.Disks))
	}
	if d.Script {
		return ask(cmd, "It gets its own script, which has no guard and may write any of its disks.")
	}
	return ask(cmd, "A reinstall destroys all on its install disk, and CoreOS on any other.")
}

// ask takes its answer from a pipe too.
func ask(cmd *cobra.Command, warning string) error {
	q := &interview{bufio.NewReader(cmd.InOrStdin()), cmd.ErrOrStderr()}
	if yes, _ := q.confirm(cmd.Context(), warning+" Go on?"); !yes {
		return errors.New("nothing was ordered: answer yes, or pass --yes")
	}
	return nil
}
