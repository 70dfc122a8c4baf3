package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/cluster/prepare"
	"github.com/bootd/bootd/internal/site/config"
)

func (a *app) prepareCommand() *cobra.Command {
	var job prepare.Job
	cmd := &cobra.Command{
		Use:   "prepare",
		Short: "Make the cluster's Ignition files, and get its boot images",
		Long: "Make the cluster's Ignition files with openshift-install, and get its boot images.\n" +
			"Write the profiles first: with no worker among them, the cluster is compact.\n" +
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
		stop := meter.spin(cmd.Context(), "preparing")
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
	say(w, "Control-plane hosts: %d. Workers: %d.", r.ControlPlanes, r.Workers)
	if r.Workers == 0 {
		say(w, "With no workers, the control plane runs workloads.")
	}
	say(w, "Start the hosts within 12 hours: bootstrap's certificates last 24.")
}
