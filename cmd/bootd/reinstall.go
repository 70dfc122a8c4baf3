package main

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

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
	return ask(cmd, "A reinstall destroys all on its install disk, and CoreOS on any other.")
}

func ask(cmd *cobra.Command, warning string) error {
	fmt.Fprint(cmd.ErrOrStderr(), warning, " Go on? [y/N] ")

	// A read from the terminal cannot be interrupted; it ends with the process.
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case word := <-answer:
		if word == "y" || word == "yes" {
			return nil
		}
	case <-cmd.Context().Done():
	}
	return errors.New("nothing was ordered: answer yes, or pass --yes")
}
