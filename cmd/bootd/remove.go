package main

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/ops"
)

const (
	waitUsage  = "for a node, wait until the new one is Ready and etcd is healthy"
	forceUsage = "go past the refusals that protect the cluster: etcd's quorum, a check that cannot be made, a blocked drain"
)

func (a *app) removeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove [HOST...]",
		Short: "Take nodes out of their cluster, for good",
		Long: "Take nodes out of their cluster, one after the other: drain each, remove its etcd member, delete its Node, and take\n" +
			"its role, name and address. Without --erase its disks stay as they are.\nIt shows the steps first, and follows them to the end." + manyHelp,
		Example: "  bootd remove worker-3\n  bootd remove worker-3 worker-4 --yes",
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	force := cmd.Flags().Bool("force", false, forceUsage)
	erase := cmd.Flags().Bool("erase", false, "erase each fixed local disk too, as bootd erase does")
	show := report(cmd, func(w io.Writer, all []ops.Progress) {
		for _, op := range all {
			say(w, "Operation %s, %s: %s", op.ID, op.Title, op.State)
		}
	})
	chosen := a.addChoice(cmd)
	showEach := reportEach(cmd, func(op ops.Progress) string {
		if *erase {
			return describeErase(op)
		}
		return "removed"
	})
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		hosts, err := chosen.hosts(names)
		if err != nil {
			return err
		}
		var results []hostResult[ops.Progress]
		if *erase {
			results, err = a.erase(cmd, hosts, admin.EraseRequest{Removal: admin.Removal{Force: *force}}, *yes)
		} else {
			results, err = a.remove(cmd, hosts, *yes, *force)
		}
		if err != nil {
			return err
		}
		if !chosen.single(names) {
			return showEach(results)
		}
		only, all := results[0], []ops.Progress{}
		if only.Result != nil {
			all = append(all, *only.Result)
		}
		return errors.Join(show(all, nil), only.err)
	}
	return cmd
}

func (a *app) remove(cmd *cobra.Command, hosts []admin.Host, yes, force bool) ([]hostResult[ops.Progress], error) {
	client := a.client()
	turns, err := lineUp(cmd.Context(), hosts, func(ctx context.Context, mac string) (admin.Plan, error) {
		proposal, err := client.PreviewRemoval(ctx, mac, force)
		return admin.Plan{Proposal: &proposal}, err
	})
	if err := cmp.Or(err, keepControlPlane(turns, force)); err != nil {
		return nil, err
	}
	for _, t := range turns {
		printProposal(cmd.ErrOrStderr(), *t.plan.Proposal)
	}
	if !yes && !ask(cmd, "Only a reinstall brings a removed node back."+sequence(turns)) {
		return nil, errors.New("nothing was removed: answer yes, or pass --yes")
	}
	results := roll[ops.Progress]{
		start: func(ctx context.Context, t turn, after string) (ops.Progress, string, error) {
			return startedOperation(client.Remove(ctx, t.MAC.String(), admin.Removal{Force: force, After: after}))
		},
		follow: func(op ops.Progress, _ bool) (ops.Progress, error) { return a.follow(cmd, op, toItsEnd) },
	}.run(cmd.Context(), turns)
	return results, interrupted(cmd)
}

// presentProposal prints the steps, or gives the refusal. p may be nil.
func presentProposal(cmd *cobra.Command, p *ops.Proposal) error {
	switch {
	case p == nil:
	case p.Refusal != "":
		return errors.New(p.Refusal)
	default:
		printProposal(cmd.ErrOrStderr(), *p)
	}
	return nil
}

// followNode follows the operation that a reinstall or a replacement has started, until
// it waits for the machine, or with wait to its end. It gives the host as it is then.
func (a *app) followNode(cmd *cobra.Command, started admin.Detail, wait bool) (admin.Detail, error) {
	// Any other host was dealt with at once.
	if started.Operation == nil {
		return started, nil
	}
	op, err := a.client().Operation(cmd.Context(), started.Operation.ID)
	if err != nil {
		return started, err
	}
	op, err = a.follow(cmd, op, func(op ops.Progress) bool {
		return op.Error == "" && op.AwaitsMachine && (!wait || op.Restart().State == ops.Failed)
	})
	if err != nil {
		return started, err
	}
	if op.Open() {
		say(cmd.ErrOrStderr(), "bootd goes on by itself, and `bootd operations %s --watch` follows it to its end.", op.ID)
	}
	d, err := a.client().Host(cmd.Context(), started.MAC.String())
	d.Operation, d.Dropped, d.DroppedTPMKey = started.Operation, started.Dropped, started.DroppedTPMKey
	d.TellRestart(op)
	return d, err
}
