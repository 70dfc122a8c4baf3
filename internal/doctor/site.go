package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/core"
	"github.com/bootd/bootd/internal/site"
)

func (e *exam) loadSite() {
	e.core = core.ReadOnly(e.Dir, e.cfg, e.Agent, e.Now)
	e.snapshot = e.core.Fleet.Site()
	for _, v := range e.core.Fleet.Hosts() {
		// A running bootd also knows of orders, and what each machine has said.
		if i := slices.IndexFunc(e.hosts, func(h admin.Host) bool { return h.MAC == v.MAC() }); i >= 0 {
			v.State, v.Reasons = e.hosts[i].State, e.hosts[i].Reasons
		}
		if p := v.Profile; p != nil && p.InstallsSCOS() && !v.State.Installed() {
			e.waiting = append(e.waiting, v)
		}
	}
}

func (e *exam) bootstrapped() bool { return e.core.Fleet.Facts(e.snapshot).Bootstrapped }

func inCluster(p site.Problem) bool {
	return strings.HasPrefix(p.File, "cluster/") || strings.HasPrefix(p.File, "clusters/")
}

func (e *exam) checkProfiles(_ context.Context, c *Check) {
	problems := slices.DeleteFunc(slices.Clone(e.snapshot.Problems), inCluster)
	for _, v := range e.waiting {
		problems = append(problems, ignitionProblems(v.Profile)...)
	}
	for _, view := range e.snapshot.Views() {
		if !e.core.Fleet.Facts(view).Bootstrapped {
			problems = append(problems, roleProblems(view)...)
		}
	}
	c.addProblems(problems)
	c.describe("%d in force", len(e.snapshot.Profiles))
}

// addProblems keeps a fault of every profile from burying the other checks.
func (c *Check) addProblems(problems []site.Problem) {
	const most = 5
	for _, warnings := range []bool{false, true} {
		state, count := map[bool]State{false: Failed, true: Warning}[warnings], 0
		for _, p := range problems {
			if p.Warning != warnings {
				continue
			}
			count++
			if count <= most {
				c.add(state, p.String(), "mend "+p.File)
			}
		}
		if count > most {
			c.add(state, fmt.Sprintf("there are %d more like these", count-most), "run `bootd check`, which lists them all")
		}
	}
}

func (e *exam) checkIgnition(_ context.Context, c *Check) {
	prepare, dir := e.snapshot.PrepareCure()+" in the site", e.snapshot.Dir()+"/"
	c.addProblems(slices.DeleteFunc(slices.Clone(e.snapshot.Problems), func(p site.Problem) bool { return !inCluster(p) }))
	if c.State == Failed {
		return
	}
	cluster := e.snapshot.Cluster
	var lacking []string
	expiry := Warning
	for _, v := range e.waiting {
		if !cluster.HasConfig(v.Profile.Role) {
			lacking = append(lacking, v.Profile.Hostname)
		}
		if e.snapshot.Bootstraps(v.Profile) {
			expiry = Failed
		}
	}
	if lacking != nil {
		c.add(Failed, dir+" has no Ignition config for the role of "+some(lacking), prepare)
	} else if len(cluster.Ignition) == 0 {
		c.add(Next, "there is nothing in "+dir+" yet; discovery works without it", "before the first install, "+prepare)
	}

	again := "run " + e.cfg.Command("reset") + ", and prepare the cluster again"
	end := cluster.Expires.UTC().Format(time.DateTime + " MST")
	switch left := cluster.Expires.Sub(e.Now()); {
	case len(cluster.Ignition) == 0:
	case e.bootstrapped():
		c.describe("bootstrap is complete")
	case cluster.Expires.IsZero():
		c.describe("%d configs in %s", len(cluster.Ignition), dir)
	case left < 0:
		c.add(expiry, "certificates in "+e.snapshot.BootstrapFile()+" expired at "+end, again)
	case left < site.MinCertificateLife:
		c.add(Warning, "certificates in "+e.snapshot.BootstrapFile()+" expire at "+end, "unless bootstrap is under way, "+again)
	default:
		c.describe("good until %s", end)
	}
}
