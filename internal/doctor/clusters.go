package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/assets"
)

// eachCluster runs a check with the settings, the files and the hosts of each
// cluster in turn, and joins the outcomes.
func (e *exam) eachCluster(check func(context.Context, *Check)) func(context.Context, *Check) {
	return func(ctx context.Context, c *Check) {
		cfg, snapshot, waiting := e.cfg, e.snapshot, e.waiting
		if !cfg.Several() {
			check(ctx, c)
			return
		}
		defer func() { e.cfg, e.snapshot, e.waiting = cfg, snapshot, waiting }()
		var details []string
		c.State = Skipped
		for _, view := range snapshot.Views() {
			e.cfg, e.snapshot = view.Config, view
			e.waiting = slices.DeleteFunc(slices.Clone(waiting), func(v fleet.View) bool { return v.Site.Of(v.Profile.Cluster) == nil || v.Site.Dir() != view.Dir() })
			own, name := Check{State: Passed}, view.Config.ClusterName()
			check(ctx, &own)
			if own.State != Skipped && c.State == Skipped {
				c.State = Passed
			}
			for _, finding := range own.Findings {
				c.add(finding.State, name+": "+finding.Cause, finding.Cure)
			}
			if own.Detail != "" {
				details = append(details, name+": "+own.Detail)
			}
		}
		c.Detail = strings.Join(details, "; ")
	}
}

// unusedByAll is UnusedBuilds for one architecture of a site with several clusters.
func unusedByAll(snap *site.Snapshot, added assets.Catalog, arch boot.Arch) []string {
	set, isNew := added.Pick(assets.SCOS, arch, "")
	uses := func(view *site.Snapshot) bool {
		used, _ := view.Image(arch)
		return slices.ContainsFunc(added, func(s assets.Set) bool { return s.Dir == used.Dir })
	}
	if !isNew || slices.ContainsFunc(snap.Views(), uses) {
		return nil
	}
	return []string{fmt.Sprintf("No cluster's %s hosts install %s: each cluster has the build of its release in its `build` file.", arch.Linux(), set.Build)}
}
