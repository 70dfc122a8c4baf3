package admin

import (
	"fmt"
	"maps"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/failover"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/timeline"
)

func (a *API) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{a}, a.Answers.Requests, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}

// collector reads all at the time of a scrape, so it costs nothing in between.
type collector struct{ *API }

// Describe says nothing, as the settings decide which metrics there are.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	m := samples(out)
	m.gauge("build_info", 1, prometheus.Labels{"version": c.Version}, "Always 1; the label has bootd's version.")
	m.gauge("problems", len(c.problems()), nil, "Problems that /api/v1/status lists.")
	m.gauge("event_listeners", c.hub.count(), nil, "Open event streams.")
	c.collectHosts(m)

	m.gauge("store_up", oneIf(c.Store.Fault() == nil), nil, "1 while state can be stored, else 0. On a standby, 1 while it can be read.")
	if c.Group != nil {
		group := c.groupStatus()
		m.gauge("failover_active", oneIf(group.Role == failover.Active), nil, "1 on the active box, else 0.")
		m.gauge("failover_fit", oneIf(group.Unfit == ""), nil, "1 while this box is fit to hold the address, else 0.")
		m.gauge("failover_boxes", len(group.Boxes), nil, "Boxes on which bootd runs, as far as this one knows.")
		m.gauge("failover_differing_files", len(group.DifferingFiles), nil, "Files in which this box differs from the last active one.")
	}
	for _, pool := range c.IPAM.Usage() {
		m.gauge("leases", pool.Leases, prometheus.Labels{"subnet": pool.CIDR.String()}, "DHCP leases that run, reservations too.")
		m.gauge("pool_addresses", pool.Size, prometheus.Labels{"subnet": pool.CIDR.String()}, "Addresses in a subnet's range.")
		m.gauge("pool_addresses_used", pool.Used, prometheus.Labels{"subnet": pool.CIDR.String()}, "Addresses of the range that are leased or set aside.")
	}
	entries := c.Timelines.Counts()
	for kind, n := range entries {
		m.counter("timeline_entries_total", n, prometheus.Labels{"kind": string(kind)}, "Entries added to the hosts' timelines, repeats too.")
	}
	ignored, _ := c.Fleet.Ignored()
	m.counter("unknown_requests_total", ignored, nil, "Requests that `discovery.unknown: ignore` has turned away.")
	m.counter("install_attempts_total", c.Fleet.GoAheads(), nil, "Go-aheads to write a disk.")
	m.counter("installs_total", entries[timeline.KindInstalled], nil, "Installs that were completed or found on a disk.")

	open := map[ops.State]int{}
	for _, op := range c.Ops.Open() {
		open[op.State]++
	}
	for _, state := range []ops.State{ops.Running, ops.Stuck} {
		m.gauge("operations", open[state], prometheus.Labels{"state": string(state)}, "Open operations in each state.")
	}
	for _, view := range c.Fleet.Site().Views() {
		c.collectCluster(m, view)
	}
}

// collectCluster labels a cluster only among several.
func (c collector) collectCluster(m samples, view *site.Snapshot) {
	status, labels := c.Watchers.Of(view).Status(), prometheus.Labels{}
	if view.Config.Several() {
		labels["cluster"] = view.Config.ClusterName()
	}
	m.gauge("cluster_install_complete", oneIf(status.InstallComplete), labels, "1 once the cluster is installed, else 0.")
	for _, phase := range status.Phases {
		m.gauge("cluster_phase", oneIf(phase.State == cluster.PhaseActive), with(labels, "phase", phase.Name), "1 for the phase that the cluster is in, else 0.")
	}

	m.gauge("cluster_healthy", oneIf(status.Healthy), labels, "1 if a recent run of the checks has passed, else 0.")
	for _, verdict := range cluster.Verdicts {
		m.gauge("cluster_verdict", oneIf(verdict == status.Verdict), with(labels, "verdict", verdict), "1 for the cluster's verdict, else 0.")
	}
	if !status.CheckedAt.IsZero() {
		m.gauge("cluster_checked_timestamp_seconds", int(status.CheckedAt.Unix()), labels, "When the last run of the checks began.")
	}
	for _, check := range status.Checks {
		for _, state := range []cluster.CheckState{cluster.CheckPassed, cluster.CheckFailed, cluster.CheckSkipped, cluster.CheckWarning} {
			m.gauge("cluster_check", oneIf(state == check.State), with(with(labels, "check", check.Name), "state", state), "1 for each check's last outcome, else 0.")
		}
	}
	if !status.PendingCSRsUnreadable {
		m.gauge("cluster_pending_csrs", len(status.PendingCSRs), labels, "Certificate requests that bootd has left pending. Absent while they cannot be read.")
	}
	for port, pool := range c.Answers.Pools(view.Dir()) {
		up, down := pool.Count()
		for state, n := range map[string]int{"up": up, "down": down} {
			m.gauge("balancer_backends", n, with(with(labels, "port", fmt.Sprint(port)), "state", state), "The balancer's backends on each port that are up, and down.")
		}
	}
}

// with gives a copy of labels that has one more.
func with[S ~string](labels prometheus.Labels, name string, value S) prometheus.Labels {
	labels = maps.Clone(labels)
	labels[name] = string(value)
	return labels
}

func (c collector) collectHosts(m samples) {
	inState := map[boot.State]int{}
	var stuck, orders, downloads int
	for _, v := range c.Fleet.Hosts() {
		inState[v.State]++
		stuck += oneIf(v.Stuck != nil)
		orders += oneIf(v.Host.Ordered())
		downloads += oneIf(v.Download != Download{})
	}
	for _, state := range host.States {
		m.gauge("hosts", inState[state], prometheus.Labels{"state": string(state)}, "Hosts in each state.")
	}
	m.gauge("hosts_stuck", stuck, nil, "Hosts that have stopped short in a boot.")
	m.gauge("orders", orders, nil, "Open orders to reinstall.")
	m.gauge("downloads", downloads, nil, "Hosts to which an image is on its way.")
}

// samples takes the metrics of one scrape. No label may name a host: anyone on
// the VLAN can make more of those.
type samples chan<- prometheus.Metric

func (s samples) gauge(name string, value int, labels prometheus.Labels, help string) {
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc("bootd_"+name, help, nil, labels), prometheus.GaugeValue, float64(value))
}

func (s samples) counter(name string, value uint64, labels prometheus.Labels, help string) {
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc("bootd_"+name, help, nil, labels), prometheus.CounterValue, float64(value))
}

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
