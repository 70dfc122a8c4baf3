package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/admin"
)

func (a *app) reinstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reinstall [HOST...]",
		Short: "Order one more install of a host, which wipes it",
		Long: "Order one more install of a host, and restart it unless install.reboot is manual. It shows the plan first. The order\n" +
			"is for that machine and those disks alone, and lapses after 24 hours. --yes agrees to the plan as it stands.\n" +
			"A node is drained first, and its old Node and etcd member are removed once the write has begun." + manyHelp,
		Example: "  bootd reinstall worker-3\n  bootd reinstall worker-3 --cancel\n  bootd reinstall --role worker",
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
	chosen := a.addChoice(cmd)
	showEach := reportEach(cmd, func(d admin.Detail) string { return joinKnown([]string{string(d.State), d.Restart}, ": ") })
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !chosen.single(args) {
			hosts, err := chosen.hosts(args)
			if err != nil {
				return err
			}
			if *cancel {
				return showEach(forEach(cmd.Context(), hosts, a.client().Cancel))
			}
			results, err := a.reinstallMany(cmd, hosts, *yes, *force, *wait)
			if err != nil {
				return err
			}
			return showEach(results)
		}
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
		if err != nil {
			return cmp.Or(interrupted(cmd), err)
		}
		if plan.Proposal == nil && d.Restart != "" {
			return show(d, nil)
		}
		return show(a.followNode(cmd, d, *wait))
	}
	return cmd
}

func (a *app) reinstallMany(cmd *cobra.Command, hosts []admin.Host, yes, force, wait bool) ([]hostResult[admin.Detail], error) {
	client, w := a.client(), cmd.ErrOrStderr()
	turns, err := lineUp(cmd.Context(), hosts, func(ctx context.Context, mac string) (admin.Plan, error) {
		return client.PreviewReinstall(ctx, mac, force)
	})
	if err != nil {
		return nil, err
	}
	for _, t := range turns {
		say(w, "%s is %s. A reinstall does this:", planTitle(t.plan), t.plan.State)
		printChanges(w, t.plan.Plan)
		if t.plan.Proposal != nil {
			printProposal(w, *t.plan.Proposal)
		}
	}
	if !yes && !ask(cmd, fmt.Sprintf("That reinstalls %s, and what is on those disks is given up.%s", amount(len(turns), "host"), sequence(turns))) {
		return nil, errNotOrdered
	}
	results := roll[admin.Detail]{
		start: func(ctx context.Context, t turn, after string) (admin.Detail, string, error) {
			d, err := client.Order(ctx, t.MAC.String(), admin.Agreement{Plan: t.plan.ID, Force: force, After: after})
			// A host that is no node may be in an operation that this has not started.
			if t.node() == "" {
				d.Operation = nil
			}
			if d.Operation == nil {
				return d, "", err
			}
			return d, d.Operation.ID, err
		},
		follow: func(started admin.Detail, last bool) (admin.Detail, error) {
			d, err := a.followNode(cmd, started, wait || !last)
			return d, cmp.Or(err, restartFailure(d))
		},
	}.run(cmd.Context(), turns)
	return results, interrupted(cmd)
}

var errNotOrdered = errors.New("nothing was ordered: answer yes, or pass --yes")
