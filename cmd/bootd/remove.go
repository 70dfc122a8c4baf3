package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/ops"
)

const (
	waitUsage  = "for a node, wait until the new one is Ready and etcd is healthy"
	forceUsage = "go past the refusals that protect the cluster: etcd's quorum, a check that cannot be made, a blocked drain"
)

func (a *app) removeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove HOST...",
		Short: "Take nodes out of their cluster, for good",
		Long: "Take nodes out of their cluster, one after the other: drain each, remove its etcd member, delete its Node, and take\n" +
			"its role, name and address. Its disks stay as they are. It shows the steps first, and follows them to the end.",
		Example: "  bootd remove worker-3\n  bootd remove worker-3 worker-4 --yes",
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	force := cmd.Flags().Bool("force", false, forceUsage)
	show := report(cmd, func(w io.Writer, all []ops.Progress) {
		for _, op := range all {
			say(w, "Operation %s, %s: %s", op.ID, op.Title, op.State)
		}
	})
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		var macs []boot.MAC
		for _, name := range names {
			proposal, err := a.client().PreviewRemoval(cmd.Context(), name, *force)
			if err == nil && slices.Contains(macs, proposal.Hosts[0]) {
				continue
			}
			if err == nil {
				err = presentProposal(cmd, &proposal)
			}
			if err != nil {
				return err
			}
			macs = append(macs, proposal.Hosts[0])
		}
		if !*yes && !ask(cmd, "Only a reinstall brings a removed node back.") {
			return errors.New("nothing was removed: answer yes, or pass --yes")
		}
		all, err := a.removeInTurn(cmd, macs, *force)
		return errors.Join(show(all, nil), err)
	}
	return cmd
}

// removeInTurn starts all removals first, so that they go on without the command.
func (a *app) removeInTurn(cmd *cobra.Command, macs []boot.MAC, force bool) ([]ops.Progress, error) {
	all, request := []ops.Progress{}, admin.Removal{Force: force}
	var failures []error
	for _, mac := range macs {
		op, err := a.client().Remove(cmd.Context(), mac.String(), request)
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", mac, err))
			break
		}
		all, request.After = append(all, op), op.ID
	}
	for i, op := range all {
		var err error
		all[i], err = a.follow(cmd, op, toItsEnd)
		failures = append(failures, err)
	}
	return all, errors.Join(failures...)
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
