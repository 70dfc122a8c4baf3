package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	checkInterval = 30 * time.Second
	// confirmInterval follows a change of the verdict, so that a blip is soon known as one.
	confirmInterval = 10 * time.Second
	// checkTimeout bounds one run of all the checks.
	checkTimeout = 45 * time.Second
	// staleAfter is more than an interval and a timeout together.
	staleAfter = 2 * time.Minute
)

// Verdict sums up a cluster's health.
type Verdict string

// The verdicts.
const (
	// VerdictInstalling holds until the install is complete.
	VerdictInstalling Verdict = "installing"
	// VerdictUnknown means that there is no recent check.
	VerdictUnknown   Verdict = "unknown"
	VerdictHealthy   Verdict = "healthy"
	VerdictUnhealthy Verdict = "unhealthy"
	// VerdictShutDown means that the cluster is off on purpose.
	VerdictShutDown Verdict = "shut-down"
)

// Verdicts has every verdict.
var Verdicts = []Verdict{VerdictInstalling, VerdictUnknown, VerdictHealthy, VerdictUnhealthy, VerdictShutDown}

// Health is what the latest run of the checks found.
type Health struct {
	Healthy bool    `json:"healthy"`
	Verdict Verdict `json:"verdict"`
	// CheckedAt is when that run began. It is zero until one has ended.
	CheckedAt time.Time `json:"checked_at,omitzero"`
	// Checks is empty if that run is too old to go by, or the cluster is shut down.
	Checks []Check `json:"checks"`
	// Version and ConsoleURL are the last that could be read.
	Version    string `json:"version,omitempty"`
	ConsoleURL string `json:"console_url,omitempty"`
}

// Failed gives the checks that are root causes.
func (h Health) Failed() []Check {
	return slices.DeleteFunc(slices.Clone(h.Checks), func(c Check) bool { return c.State != CheckFailed })
}

// FailedNames gives their names, such as "nodes, etcd".
func (h Health) FailedNames() string {
	var names []string
	for _, c := range h.Failed() {
		names = append(names, c.Name)
	}
	return strings.Join(names, ", ")
}

// summary follows "the cluster is installed, and".
func (h Health) summary() string {
	switch h.Verdict {
	case VerdictHealthy:
		return "healthy"
	case VerdictUnhealthy:
		return "NOT healthy: it fails " + h.FailedNames()
	}
	return "its health is not known, as there is no recent check"
}

// checkup is a finished run of the checks on an installed cluster.
type checkup struct {
	Health
	// blind is true if the nodes could not be read.
	blind bool
	// seen has the nodes that the run listed, which the informer may have been behind,
	// and whether that was live when the run began.
	seen readiness
	// rest is how long after CheckedAt the next run is due.
	rest time.Duration
}

// readiness is the part of the nodes whose change calls for a new check.
type readiness struct {
	live  bool
	ready map[string]bool
}

func readinessOf(nodes map[string]*corev1.Node, live bool) readiness {
	r := readiness{live: live, ready: map[string]bool{}}
	for name, node := range nodes {
		r.ready[name] = isReady(node)
	}
	return r
}

// monitor runs the checks whenever they are due, until ctx ends.
func (c *controller) monitor(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if !c.checkIsDue() {
			return
		}
		if _, err := c.report(ctx); err != nil && ctx.Err() == nil {
			c.Log.Warn().Err(err).Msg("cannot record that the cluster has passed its checks")
		}
	}, c.pollInterval())
}

func (c *controller) checkIsDue() bool {
	if !c.milestones().has(installComplete) {
		return false
	}
	last, now := c.lastCheckup.Load(), readinessOf(c.nodes.Snapshot())
	return last == nil || c.Now().Sub(last.CheckedAt).Abs() >= last.rest || now.live != last.seen.live || now.live && !maps.Equal(now.ready, last.seen.ready)
}

// keepCheckup makes a report the cluster's health, and logs a change.
func (c *controller) keepCheckup(report Report, seen readiness, blind bool) {
	last := cmp.Or(c.lastCheckup.Load(), &checkup{})
	next := &checkup{blind: blind, seen: seen, rest: checkInterval, Health: Health{
		Healthy: report.OK, Verdict: VerdictUnhealthy, CheckedAt: report.GeneratedAt, Checks: report.Checks,
		Version: cmp.Or(report.Version, last.Version), ConsoleURL: cmp.Or(report.ConsoleURL, last.ConsoleURL),
	}}
	if report.OK {
		next.Verdict = VerdictHealthy
	}
	if next.summary() != last.summary() {
		next.rest = confirmInterval
		c.Log.Info().Str("verdict", string(next.Verdict)).Str("failed", next.FailedNames()).Msg("the cluster's health has changed")
	}
	c.lastCheckup.Store(next)
}

// health is never healthy without a recent check.
func (c *controller) health(installed bool) Health {
	h := cmp.Or(c.lastCheckup.Load(), &checkup{}).Health
	switch {
	case c.Registry.Of(c.files).ShutDown:
		h.Healthy, h.Verdict, h.Checks = false, VerdictShutDown, []Check{}
	case !installed:
		h = Health{Verdict: VerdictInstalling, Checks: []Check{}}
	case c.Now().Sub(h.CheckedAt).Abs() > staleAfter:
		h.Healthy, h.Verdict, h.Checks = false, VerdictUnknown, []Check{}
	}
	return h
}
