package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster/prepare"
	"github.com/bootd/bootd/internal/site/config"
)

func (a *app) prepareCommand() *cobra.Command {
	var job prepare.Job
	cmd := &cobra.Command{
		Use:   "prepare",
		Short: "Make the cluster's Ignition files, and get its boot images",
		Long: "Make the cluster's Ignition files with openshift-install, and get its boot images.\n" +
			"Give the hosts their roles first: it says what it will build, and refuses if a role lacks a host.\n" +
			"If no host has the role bootstrap, it lends one of the control plane, and writes that in its profile.\n" +
			"It needs no running bootd.",
		Example: "  bootd cluster prepare\n  bootd cluster prepare --mirror https://mirror.example.com/okd",
	}
	cmd.Flags().StringVar(&job.Fetcher.Mirror, "mirror", "", "a URL that replaces upstream's scheme and host, for the installer and the images")
	cmd.Flags().BoolVar(&job.NoImages, "no-images", false, "leave the boot images to bootd assets")
	show := report(cmd, printPrepared)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if job.Config, err = config.Load(a.dir); err != nil {
			return err
		}
		if job.Config, err = job.Config.Choose(a.cluster); err != nil {
			return err
		}
		meter := newMeter(cmd.ErrOrStderr())
		job.Dir, job.Fetcher.Progress, job.Say = a.dir, meter.update, meter.step
		job.Seen = func(macs []boot.MAC) (map[boot.MAC]bool, error) { return a.seen(cmd.Context(), macs) }
		stop := func() {}
		job.Announce = func(domain string, plan prepare.Plan) {
			out := cmd.OutOrStdout()
			if wantsJSON(cmd) {
				out = cmd.ErrOrStderr()
			}
			printClusterPlan(out, domain, plan)
			stop = meter.spin(cmd.Context(), "preparing")
		}
		result, err := job.Run(cmd.Context())
		stop()
		if err == nil {
			a.writeGitignore(cmd.ErrOrStderr())
		}
		return show(result, err)
	}
	return cmd
}

func printPrepared(w io.Writer, r prepare.Result) {
	say(w, "Prepared %s in %s/: release %s, SCOS build %s.", r.Domain, r.Dir, r.Release, r.Build)
	if r.Workers == 0 {
		say(w, "The cluster starts with no workers, so the control plane runs workloads.")
	}
	printChoice(w, r.Plan)
	say(w, "Start the hosts within 12 hours: bootstrap's certificates last 24.")
}
