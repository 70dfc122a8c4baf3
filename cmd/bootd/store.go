package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/appliance"
	"github.com/bootd/bootd/internal/failover"
	"github.com/bootd/bootd/internal/offline"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/internal/store/etcd"
)

func (a *app) storeCommand() *cobra.Command {
	return group("store", "Move the store between this box and etcd", group("move", "Move the store, while bootd is stopped on every box", a.moveToEtcdCommand(), a.moveToBoltCommand()))
}

func (a *app) moveToEtcdCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "etcd",
		Short:   "Move state/bootd.db and the keys to the etcd that bootd.yaml names",
		Example: "  bootd store move etcd\n  bootd store move etcd --new\n  bootd store move etcd --replace",
	}
	isNew := cmd.Flags().Bool("new", false, "start an empty store, for a site that no box has served yet")
	replace := cmd.Flags().Bool("replace", false, "take the place of a store that etcd has, as after a restore")
	show := report(cmd, func(w io.Writer, m etcd.Moved) {
		say(w, "The store is in etcd (%s). Give every box these files, and start bootd.", m)
		say(w, "What was there before is in %s, which bootd no longer reads.", strings.Join(m.Kept, " and "))
	})
	cmd.RunE = func(*cobra.Command, []string) error {
		return show(a.moveStore(func(cfg *config.Config) (etcd.Moved, error) {
			target := offline.Etcd(a.dir, cfg)
			if *isNew {
				if err := target.EnsureDatabase(); err != nil {
					return etcd.Moved{}, err
				}
			}
			return target.MoveIn(failover.RecordsOf(site.Load(a.dir, cfg)), *replace, time.Now())
		}))
	}
	return cmd
}

func (a *app) moveToBoltCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "bbolt",
		Short:   "Move the store and the keys from etcd to state/bootd.db on this box",
		Example: "  bootd store move bbolt",
	}
	force := cmd.Flags().Bool("force", false, "go on with this box's files, though they differ from the last active box's")
	show := report(cmd, func(w io.Writer, m etcd.Moved) {
		say(w, "The store is in state/bootd.db (%s), and no box will use the one in etcd.", m)
		say(w, "Remove `store` and `failover` from bootd.yaml. If there was a group, disable keepalived on every box and bootd on the others, and make the group's address this box's only one on the machines' network. Then start bootd.")
	})
	cmd.RunE = func(*cobra.Command, []string) error {
		return show(a.moveStore(func(cfg *config.Config) (etcd.Moved, error) {
			return offline.Etcd(a.dir, cfg).MoveOut(func(records store.Records) error {
				if err := failover.CheckFiles(site.Load(a.dir, cfg), records); err != nil && !*force {
					return fmt.Errorf("nothing was moved, as %w: make them the same; or, if this box has the right ones, pass --force", err)
				}
				return nil
			})
		}))
	}
	return cmd
}

func (a *app) moveStore(move func(*config.Config) (etcd.Moved, error)) (etcd.Moved, error) {
	cfg, err := config.Load(a.dir)
	if err != nil {
		return etcd.Moved{}, err
	}
	if cfg.Etcd == nil {
		return etcd.Moved{}, fmt.Errorf("%s in %s has no `store.etcd`: a move in either direction needs it, to find etcd", config.FileName, a.dir)
	}
	lock, err := appliance.Lock(a.dir)
	if err != nil {
		return etcd.Moved{}, err
	}
	defer lock.Close()
	return move(cfg)
}
