package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/admin"
)

func (a *app) replaceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replace HOST NEW",
		Short: "Move a host's profile to new hardware",
		Long: "Move a host's profile to new hardware. A node is first taken out of its cluster, as by `bootd remove`. NEW takes over\n" +
			"its name and address, and has its disks judged as any new host's. The profile loses what was the old machine's, such\n" +
			"as its BMC's address. The old machine's disks stay as they are, so keep it off the network.",
		Example: "  bootd replace worker-3 52:54:00:aa:bb:09",
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	force := cmd.Flags().Bool("force", false, forceUsage)
	wait := cmd.Flags().Bool("wait", false, waitUsage)
	show := report(cmd, printState)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		old, request := args[0], admin.Replacement{By: args[1], Force: *force}
		plan, err := a.client().PreviewReplacement(cmd.Context(), old, request.By, *force)
		if err == nil {
			err = presentProposal(cmd, plan.Proposal)
		}
		if err != nil {
			return err
		}
		if warning := replacementWarning(plan); warning != "" && !*yes && isTerminal(cmd.InOrStdin()) {
			if plan.Confirm {
				request.Plan = plan.ID
				printEndangered(cmd.ErrOrStderr(), plan)
			}
			if !ask(cmd, warning) {
				return errNotSaved
			}
		}
		d, err := a.client().Replace(cmd.Context(), old, request)
		if err != nil {
			return cmp.Or(interrupted(cmd), err)
		}
		return show(a.followNode(cmd, d, *wait))
	}
	return cmd
}

// replacementWarning is "" if there is nothing to ask about.
func replacementWarning(plan admin.Plan) string {
	switch {
	case plan.Confirm:
		return destroysWithoutOrder
	case plan.Proposal.Disrupts:
		return "The old node leaves its cluster for good."
	}
	return ""
}
