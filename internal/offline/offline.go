// Package offline answers from a site's files while no bootd serves it.
package offline

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/internal/appliance"
	"github.com/bootd/bootd/internal/backup"
	"github.com/bootd/bootd/internal/convert/export"
	"github.com/bootd/bootd/internal/core"
	"github.com/bootd/bootd/internal/ipam/probe"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/internal/store/etcd"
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
	snapshot, err := capture(dir, images)
	if err := errors.Join(err, lock.Close()); err != nil {
		return err
	}
	return snapshot.Write(w)
}

func capture(dir string, images bool) (*backup.Snapshot, error) {
	source := backup.Source{Dir: dir, Images: images}
	inEtcd, err := findEtcd(dir)
	if err != nil {
		return nil, err
	}
	if inEtcd != nil {
		// It comes first, as it brings the keys that are then listed.
		database, err := inEtcd.Database()
		if err != nil {
			return nil, err
		}
		source.Database = func() ([]byte, error) { return database, nil }
	}
	return source.Capture(time.Now())
}

// Etcd gives the store of the site in dir, whose settings name etcd.
func Etcd(dir string, cfg *config.Config) etcd.Site {
	return etcd.Site{Settings: cfg.Etcd, Dir: filepath.Join(dir, "state")}
}

// findEtcd gives nil unless the site's store is in etcd. A database on the box counts
// first, and needs no settings.
func findEtcd(dir string) (*etcd.Site, error) {
	exists := func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, "state", name))
		return err == nil
	}
	cfg, err := config.Load(dir)
	switch {
	case exists(store.DatabaseFile):
		return nil, nil
	case err == nil && cfg.Etcd != nil:
		return new(Etcd(dir, cfg)), nil
	case exists(store.InEtcdFile):
		return nil, cmp.Or(err, errors.New("the store is in etcd, which the settings no longer name: put `store.etcd` back in bootd.yaml"))
	}
	return nil, nil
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
	result, err := export.Write(format, export.Collect(core.ReadOnly(dir, cfg, noAgent, time.Now), dir), options)
	result.Notes = append(result.Notes, "bootd is not running, so this is from the site's files: it has the profiles and the installed hosts, and no leases or hardware")
	return result, err
}
