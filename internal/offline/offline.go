// Package offline answers from a site's files while no bootd serves it.
package offline

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/internal/appliance"
	"github.com/bootd/bootd/internal/backup"
	"github.com/bootd/bootd/internal/convert/export"
	"github.com/bootd/bootd/internal/core"
	"github.com/bootd/bootd/internal/ipam/probe"
	"github.com/bootd/bootd/internal/site/config"
)

// Backup writes an archive of the site in dir.
func Backup(dir string, w io.Writer, images bool) error {
	if entries, _ := os.ReadDir(dir); len(entries) == 0 {
		return fmt.Errorf("there is no site in %s, or this user may not read it: name one with --dir", dir)
	}
	lock, err := appliance.Lock(dir)
	if err != nil {
		return fmt.Errorf("bootd holds %s and does not answer on its socket: try again, or stop it first", dir)
	}
	snapshot, err := backup.Source{Dir: dir, Images: images}.Capture(time.Now())
	if err := errors.Join(err, lock.Close()); err != nil {
		return err
	}
	return snapshot.Write(w)
}

// Export gives the site in dir as another program's configuration.
func Export(dir, format string, options export.Options) (export.Result, error) {
	cfg, err := config.Load(dir)
	if err != nil {
		return export.Result{}, err
	}
	link, err := probe.FindLink(cfg.Interface)
	if err == nil {
		err = cfg.Resolve(link.Addresses)
	}
	if err != nil {
		return export.Result{}, fmt.Errorf("%w, and the files do not tell its address: %w", client.ErrNotRunning, err)
	}
	noAgent := func(boot.Arch) ([]byte, error) { return nil, nil }
	result, err := export.Write(format, export.Collect(core.ReadOnly(dir, cfg, noAgent, time.Now)), options)
	result.Notes = append(result.Notes, "bootd is not running, so this is from the site's files: it has the profiles and the installed hosts, and no leases or hardware")
	return result, err
}
