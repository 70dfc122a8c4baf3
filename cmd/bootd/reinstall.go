package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/admin"
)

func (a *app) reinstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reinstall HOST",
		Short: "Order one more install of a host, which wipes it",
		Long: "Order one more install of a host, and restart it unless install.reboot is manual. It shows the plan first. The order\n" +
			"is for that machine and those disks alone, and lapses after 24 hours. --yes agrees to the plan as it stands.\n" +
			"A node is drained first, and its old Node and etcd member are removed once the write has begun.",
		Example: "  bootd reinstall worker-3\n  bootd reinstall worker-3 --cancel",
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	cancel := cmd.Flags().Bool("cancel", false, "withdraw the open order, and uncordon a node")
	force := cmd.Flags().Bool("force", false, forceUsage)
	wait := cmd.Flags().Bool("wait", false, waitUsage)
	show := reportRestart(cmd, func(w io.Writer, d admin.Detail) {
		if *yes && d.Order != nil {
			say(w, "Ordered:")
			printChanges(w, d.Order.Plan)
		}
		printState(w, d)
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, name := a.client(), args[0]
		if *cancel {
			return show(client.Cancel(cmd.Context(), name))
		}
		plan, err := client.PreviewReinstall(cmd.Context(), name, *force)
		if err == nil {
			err = presentProposal(cmd, plan.Proposal)
		}
		if err != nil {
			return err
		}
		agreement := admin.Agreement{Force: *force}
		if !*yes {
			say(cmd.ErrOrStderr(), "%s is %s. A reinstall does this:", planTitle(plan), plan.State)
			printChanges(cmd.ErrOrStderr(), plan.Plan)
			if !ask(cmd, losses(plan.Plan)) {
				return errNotOrdered
			}
			agreement.Plan = plan.ID
		}
		d, err := client.Order(cmd.Context(), plan.MAC.String(), agreement)
		if err != nil || plan.Proposal == nil && d.Restart != "" {
			return show(d, err)
		}
		return show(a.followNode(cmd, d, *wait))
	}
	return cmd
}

var errNotOrdered = errors.New("nothing was ordered: answer yes, or pass --yes")
