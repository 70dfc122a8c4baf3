package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/appliance"
	"github.com/bootd/bootd/internal/backup"
	"github.com/bootd/bootd/internal/site/config"
)

func (a *app) restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a site from a backup",
		Long: "Make a site from a backup, while bootd is stopped. No order that has been cancelled or spent since comes\n" +
			"back into force. With - as FILE the archive comes from standard input.",
		Example: "  bootd restore site.tar.gz\n  bootd restore site.tar.gz --replace",
	}
	replace := cmd.Flags().Bool("replace", false, "move a site that is there into before-restore/")
	show := report(cmd, a.printRestored)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		archive := cmd.InOrStdin()
		if args[0] != "-" {
			f, err := os.Open(args[0])
			if err != nil {
				return fmt.Errorf("%w: name a file that `bootd backup` wrote", err)
			}
			defer f.Close()
			archive = f
		}
		lock, err := appliance.Lock(a.dir)
		if err != nil {
			return err
		}
		defer lock.Close()
		stop := newMeter(cmd.ErrOrStderr()).spin(cmd.Context(), "unpacking the backup")
		restored, err := backup.Target{Dir: a.dir, Replace: *replace}.Restore(cmd.Context(), archive, time.Now())
		stop()
		if errors.Is(err, backup.ErrOccupied) {
			err = fmt.Errorf("nothing was restored to %s, as %w: pass --replace to move that site aside, or name another directory with --dir", a.dir, err)
		}
		if err == nil {
			a.writeGitignore(cmd.ErrOrStderr())
		}
		return show(restored, err)
	}
	return cmd
}

func (a *app) printRestored(w io.Writer, r backup.Restored) {
	say(w, "Restored the site as it was at %s. An order from then waits to be confirmed, unless it is still open on this box.", localTime(r.Created))
	if r.Replaced != "" {
		say(w, "What was there is in %s.", r.Replaced)
	}
	if !r.Images {
		say(w, "The backup has no boot images. `bootd assets fetch` gets those that `bootd assets list` lacks.")
	}
	if cfg, err := config.Load(a.dir); err == nil && cfg.Etcd != nil {
		say(w, "This site keeps its store in etcd. With bootd stopped on every box, run `bootd store move etcd --replace`. Then start bootd.")
		return
	}
	say(w, "On another box, give it the old one's address and check `interface` in bootd.yaml. Then run `bootd doctor`, and start bootd.")
}
