package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/internal/appliance"
	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/backup"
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
		Args:    takes(0, 1),
	}
	noImages := cmd.Flags().Bool("no-images", false, "leave out what can be fetched again: SCOS, CentOS and the installer")
	show := report(cmd, func(w io.Writer, b backedUp) {
		say(w, "Wrote %s, with %s of files. It holds the site's secrets: keep it private.", b.File, megabytes(b.SizeBytes))
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		b := backedUp{File: append(args, time.Now().UTC().Format("bootd-backup-20060102-150405.tar.gz"))[0]}
		fill := func(w io.Writer) (err error) {
			defer newMeter(cmd.ErrOrStderr()).spin(cmd.Context(), "writing the backup")()
			b.Manifest, err = a.verifiedBackup(cmd.Context(), w, !*noImages)
			return err
		}
		switch {
		case b.File != "-":
			err = a.createOutsideSite(b.File, fill)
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

func (a *app) createOutsideSite(file string, fill func(io.Writer) error) error {
	if _, err := os.Lstat(file); err == nil {
		return fmt.Errorf("%s exists: name a new file", file)
	}
	dir, err := filepath.Abs(filepath.Dir(file))
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w: name a file in a directory that exists", file, err)
	}
	site, _ := os.Stat(a.dir)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && os.SameFile(info, site) {
			return fmt.Errorf("%s is inside the site, and would be lost with it: name a file elsewhere", file)
		}
	}
	opened := false
	err = atomicfile.Create(file, 0o600, func(w io.Writer) error {
		opened = true
		return fill(w)
	})
	if err != nil && !opened {
		return fmt.Errorf("cannot write %s: %w: name a file in another directory", file, errors.Unwrap(err))
	}
	return err
}

// verifiedBackup reads the archive back as it passes.
func (a *app) verifiedBackup(ctx context.Context, w io.Writer, images bool) (backup.Manifest, error) {
	passing, pipe := io.Pipe()
	var writer errgroup.Group
	writer.Go(func() error {
		defer pipe.Close()
		return a.writeBackup(ctx, io.MultiWriter(w, pipe), images)
	})
	manifest, err := backup.Verify(ctx, passing)
	passing.CloseWithError(err)
	if cause := writer.Wait(); cause != nil {
		return backup.Manifest{}, cause
	}
	return manifest, err
}

func (a *app) writeBackup(ctx context.Context, w io.Writer, images bool) error {
	notRunning := a.client().Backup(ctx, w, images)
	if !errors.Is(notRunning, client.ErrNotRunning) {
		return notRunning
	}
	if entries, _ := os.ReadDir(a.dir); len(entries) == 0 {
		return fmt.Errorf("there is no site in %s, or this user may not read it: name one with --dir", a.dir)
	}
	lock, err := appliance.Lock(a.dir)
	if err != nil {
		return fmt.Errorf("bootd holds %s and does not answer on its socket: try again, or stop it first", a.dir)
	}
	snapshot, err := backup.Source{Dir: a.dir, Images: images}.Capture(time.Now())
	if err := errors.Join(err, lock.Close()); err != nil {
		return err
	}
	return snapshot.Write(w)
}
