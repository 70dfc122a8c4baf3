package ops

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
)

const archiveDir = "cluster-archive"

// reset archives a cluster's files, and orders its hosts reinstalled.
type reset struct {
	// Cluster is the cluster's key.
	Cluster string `json:"cluster"`
	// Dir is where its files are, or "" for cluster/.
	Dir string `json:"dir,omitempty"`
	// Archive is where its files go, from the site directory.
	Archive string                 `json:"archive"`
	Plans   map[boot.MAC]host.Plan `json:"plans"`
}

// ResetPlan is what a reset would do, or has done.
type ResetPlan struct {
	// Cluster names the cluster, so that a confirmation cannot reach the next.
	Cluster string
	Plans   []Plan
	// settings are nil in a site that names no cluster.
	settings *config.Cluster
	// Archive is set once the reset is done.
	Archive string
}

// PlanReset tells what a reset of the cluster with a name would do. The name may be
// left out while there is one. A host that is to move in or out is left as it is.
func (r *Runner) PlanReset(name string) (ResetPlan, error) {
	view, err := r.opts.Files().Refresh().Choose(name)
	if err != nil {
		return ResetPlan{}, InvalidError{err}
	}
	cluster := view.Cluster
	if entries, _ := os.ReadDir(r.path(view.Dir())); len(entries) == 0 {
		return ResetPlan{}, fleet.Refuse("%s/ is empty, so there is nothing to reset: run %s; `bootd reinstall` orders single hosts", view.Dir(), view.Config.Command("prepare"))
	}
	members := func(h *host.Host, p *site.Profile) bool {
		return p != nil && p.InstallsSCOS() && view.Of(p.Cluster) == view && belongs(h, cluster.ID)
	}
	return ResetPlan{Cluster: cluster.Key(), Plans: r.plansWhere(members), settings: view.Config.Cluster}, nil
}

// belongs gives no benefit of the doubt, as the host is about to be wiped.
func belongs(h *host.Host, clusterID string) bool {
	if install := h.Installed; install != nil {
		return install.ClusterID == clusterID && !install.Custom && !install.Replaced
	}
	return h.Write != nil && h.Write.GoAhead.Stamp.ClusterID == clusterID
}

// Reset does what PlanReset tells now, if agreed says that the operator was shown that.
func (r *Runner) Reset(ctx context.Context, name string, agreed func(ResetPlan) bool) (ResetPlan, error) {
	plan, err := r.PlanReset(name)
	if err != nil {
		return ResetPlan{}, err
	}
	if !agreed(plan) {
		return ResetPlan{}, fleet.Refuse("the cluster, its hosts or their disks changed meanwhile, so nothing was done: run it again")
	}
	plan.Archive = filepath.Join(plan.settings.Within(archiveDir), time.Now().UTC().Format("20060102-150405.000"))
	work := &reset{Cluster: plan.Cluster, Dir: plan.settings.Dir(), Archive: plan.Archive, Plans: map[boot.MAC]host.Plan{}}
	for _, p := range plan.Plans {
		work.Plans[p.Host.MAC()] = p.Plan
	}
	_, err = r.start(ctx, Operation{Reset: work}, nil)
	return plan, err
}

func (work reset) subject() Subject {
	return Subject{Kind: "reset", Title: "the reset of the cluster", Dir: cmp.Or(work.Dir, config.SectionDir)}
}

func (work reset) cleanup(*Runner, Operation) step { return step{} }

// steps archive first. With no Ignition files the hosts are held, so none
// is reinstalled into the old cluster.
func (work reset) steps(r *Runner, op Operation) []step {
	work.Dir = cmp.Or(work.Dir, config.SectionDir)
	outdated := op.outdated(r.opts.Now())
	return []step{
		{name: "archive " + work.Dir + "/", edits: true, do: silently(func() error { return r.archive(work, outdated) })},
		{name: "order the hosts", edits: true, do: silently(func() error { return r.checkArchived(work) }), record: func(tx *store.Tx) error {
			for mac, plan := range work.Plans {
				// A host that has gone or lost its role meanwhile gets no order.
				_ = r.opts.Fleet.SendIn(tx, mac, host.Reinstall{OrderID: rand.Text(), Plan: plan, Unconfirmed: outdated})
			}
			return nil
		}},
	}
}

func (r *Runner) archive(work reset, outdated bool) error {
	current, archive := r.path(work.Dir), r.path(work.Archive)
	if _, err := os.Lstat(archive); err != nil {
		view := r.opts.Files().Refresh().InDir(work.Dir)
		if outdated || view == nil || view.Cluster.Key() != work.Cluster {
			return fleet.Refuse("nothing was done, as the request may be out of date: run `bootd cluster reset` again")
		}
		err = os.MkdirAll(filepath.Dir(archive), 0o700)
		if err == nil {
			err = os.Rename(current, archive)
		}
		if err != nil {
			return fleet.Refuse("cannot archive %s/, so nothing was ordered: %v", work.Dir, err)
		}
	}
	return errors.Join(os.MkdirAll(current, 0o755), atomicfile.SyncDir(filepath.Dir(archive)), atomicfile.SyncDir(filepath.Dir(current)),
		atomicfile.SyncDir(r.path(archiveDir)), atomicfile.SyncDir(r.opts.Dir))
}

func (r *Runner) checkArchived(work reset) error {
	if now := r.opts.Files().Refresh().InDir(work.Dir); now != nil && len(now.Cluster.Ignition) > 0 && now.Cluster.Key() == work.Cluster {
		return fleet.Refuse("%s/ went to %s and has that cluster's files again, so nothing was ordered: use `bootd reinstall`", work.Dir, work.Archive)
	}
	return nil
}
