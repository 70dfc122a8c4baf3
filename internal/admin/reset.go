package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/fleet"
)

// Reset is what `cluster reset` would do, or has done.
type Reset struct {
	// Cluster names the cluster, so that a confirmation cannot reach the next.
	Cluster string `json:"cluster"`
	// Hosts get an order to reinstall.
	Hosts []Host `json:"hosts"`
	// Plans say what each host's order covers. A request that leaves them out
	// agrees to them as they stand.
	Plans []Plan `json:"plans,omitempty"`
	// Archive is where the cluster directory went, from the site directory.
	Archive string `json:"archive,omitempty"`
}

func (a *API) planReset(*http.Request) (Reset, error) {
	files := a.Site.Refresh().Cluster
	if entries, _ := os.ReadDir(filepath.Join(a.Dir, "cluster")); len(entries) == 0 {
		return Reset{}, refuse("cluster/ is empty, so there is nothing to reset: run `bootd cluster prepare`; `bootd reinstall` orders single hosts")
	}
	plan := Reset{Cluster: files.Key(), Hosts: []Host{}}
	for _, v := range a.Fleet.Hosts() {
		if !belongs(v, files.ID) {
			continue
		}
		disks, err := a.planOf(v)
		if err != nil {
			return Reset{}, err
		}
		plan.Hosts, plan.Plans = append(plan.Hosts, summary(v)), append(plan.Plans, disks)
	}
	return plan, nil
}

// belongs gives no benefit of the doubt, as the host is about to be wiped.
func belongs(v fleet.View, clusterID string) bool {
	if v.Profile == nil || !v.Profile.Role.Installs() || v.Profile.Script != "" {
		return false
	}
	if install := v.Host.Installed; install != nil {
		return install.ClusterID == clusterID && !install.Custom && !install.Replaced
	}
	return v.Host.Write != nil && v.Host.Write.GoAhead.Stamp.ClusterID == clusterID
}

// reset archives first. With no Ignition files the hosts are held, so none is
// reinstalled into the old cluster.
func (a *API) reset(r *http.Request) (Reset, error) {
	confirmed, err := decode[Reset](r)
	if err != nil {
		return Reset{}, err
	}
	a.editing.Lock()
	defer a.editing.Unlock()
	plan, err := a.planReset(r)
	if err = cmp.Or(err, a.Fleet.Down()); err != nil {
		return Reset{}, err
	}
	sameHosts := slices.EqualFunc(plan.Hosts, confirmed.Hosts, func(a, b Host) bool { return a.MAC == b.MAC })
	samePlans := confirmed.Plans == nil || slices.EqualFunc(plan.Plans, confirmed.Plans, func(a, b Plan) bool { return a.ID == b.ID })
	if plan.Cluster != confirmed.Cluster || !sameHosts || !samePlans {
		return Reset{}, refuse("the cluster, its hosts or their disks changed meanwhile, so nothing was done: run it again")
	}
	if plan.Archive, err = a.archive(); err != nil {
		return Reset{}, fmt.Errorf("cannot archive cluster/, so nothing was ordered: %w", err)
	}
	if len(a.Site.Refresh().Cluster.Ignition) > 0 {
		return Reset{}, fmt.Errorf("cluster/ went to %s and has Ignition files again, so nothing was ordered: use `bootd reinstall`", plan.Archive)
	}
	for _, h := range plan.Plans {
		if err := a.Fleet.Reinstall(context.WithoutCancel(r.Context()), h.MAC, h.Plan); err != nil {
			return Reset{}, fmt.Errorf("cluster/ went to %s, but %s and the hosts after it got no order (%w): use `bootd reinstall`", plan.Archive, h.MAC, err)
		}
	}
	return plan, nil
}

func (a *API) archive() (string, error) {
	current, archives := filepath.Join(a.Dir, "cluster"), filepath.Join(a.Dir, "cluster-archive")
	if err := os.MkdirAll(archives, 0o700); err != nil {
		return "", err
	}
	name := time.Now().UTC().Format("20060102-150405.000")
	if err := os.Rename(current, filepath.Join(archives, name)); err != nil {
		return "", err
	}
	return filepath.Join(filepath.Base(archives), name), errors.Join(os.Mkdir(current, 0o755), atomicfile.SyncDir(archives), atomicfile.SyncDir(a.Dir))
}
