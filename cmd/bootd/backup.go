package main

import (
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/internal/backup"
	"github.com/bootd/bootd/internal/offline"
)

type backedUp struct {
	File string `json:"file"`
	backup.Manifest
}

func (a *app) backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup [FILE]",
		Short: "Write the whole site into one archive",
		Long: "Write the whole site into one archive, whether or not bootd is serving. The archive holds the cluster's\n" +
			"credentials. With - as FILE it goes to standard output.",
		Example: "  bootd backup /mnt/safe/site.tar.gz\n  bootd backup --no-images",
	}
	noImages := cmd.Flags().Bool("no-images", false, "leave out what can be fetched again: SCOS, CentOS and the installer")
	show := report(cmd, func(w io.Writer, b backedUp) {
		say(w, "Wrote %s, with %s of files. It holds the site's secrets: keep it private.", b.File, megabytes(b.SizeBytes))
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		b := backedUp{File: append(args, time.Now().UTC().Format("bootd-backup-20060102-150405.tar.gz"))[0]}
		fill := func(w io.Writer) (err error) {
			defer newMeter(cmd.ErrOrStderr()).spin(cmd.Context(), "writing the backup")()
			b.Manifest, err = backup.WriteVerified(cmd.Context(), w, func(w io.Writer) error {
				err := a.client().Backup(cmd.Context(), w, !*noImages)
				if errors.Is(err, client.ErrNotRunning) {
					return offline.Backup(a.dir, w, !*noImages)
				}
				return err
			})
			return err
		}
		switch {
		case b.File != "-":
			err = backup.CreateFile(b.File, a.dir, fill)
		case isTerminal(cmd.OutOrStdout()):
			err = errors.New("an archive is no text: send standard output to a file or a program")
		default:
			err = fill(cmd.OutOrStdout())
			cmd.SetOut(cmd.ErrOrStderr())
		}
		for _, link := range b.Skipped {
			say(cmd.ErrOrStderr(), "Left out the link %s.", link)
		}
		return show(b, err)
	}
	return cmd
}
