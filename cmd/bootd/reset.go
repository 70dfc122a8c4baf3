package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/admin"
)

func (a *app) resetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reset",
		Short: "Archive the cluster's files, and order all of its hosts reinstalled",
		Long: "Archive the cluster's files, and order all of its hosts reinstalled. They keep running until there are\n" +
			"new files, from `bootd cluster prepare`. Orders that are not spent lapse after 24 hours.",
		Example: "  bootd cluster reset\n  bootd cluster reset --yes",
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	show := report(cmd, func(w io.Writer, done admin.Reset) {
		if *yes {
			printResetPlans(w, done.Plans)
		}
		next := "bootd cluster prepare"
		if a.cluster != "" {
			next += " --cluster " + a.cluster
		}
		say(w, "The old files are in %s. Reinstalls ordered: %d. Next, run `%s`.", done.Archive, len(done.Hosts), next)
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		plan, err := a.client().PlanReset(cmd.Context())
		if err != nil {
			return err
		}
		if !*yes {
			printResetPlans(cmd.ErrOrStderr(), plan.Plans)
			if !ask(cmd, "A reset ends this cluster, and gives up what is on these disks.") {
				return errNotOrdered
			}
		}
		return show(a.client().Reset(cmd.Context(), plan))
	}
	return cmd
}

func printResetPlans(w io.Writer, plans []admin.Plan) {
	for _, plan := range plans {
		say(w, "%s:", planTitle(plan))
		printChanges(w, plan.Plan)
	}
}
