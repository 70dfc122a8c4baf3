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
		Args:    takes(0, 0),
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	show := report(cmd, func(w io.Writer, done admin.Reset) {
		say(w, "The old files are in %s. Reinstalls ordered: %d. Next, run `bootd cluster prepare`.", done.Archive, len(done.Hosts))
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		plan, err := a.client().PlanReset(cmd.Context())
		if err != nil {
			return err
		}
		if !*yes {
			if len(plan.Hosts) > 0 {
				printHosts(cmd.ErrOrStderr(), plan.Hosts)
			}
			if err := ask(cmd, "A reset ends this cluster, and destroys all on the install disks of its hosts."); err != nil {
				return err
			}
		}
		return show(a.client().Reset(cmd.Context(), plan))
	}
	return cmd
}
