package admin

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/timeline"
)

// No label names a host: anyone on the VLAN can make more of those.
var (
	buildMetric     = describe("build_info", "Always 1; the label has bootd's version.", "version")
	hostsMetric     = describe("hosts", "Hosts in each state.", "state")
	stuckMetric     = describe("hosts_stuck", "Hosts that have stopped short in a boot.")
	ordersMetric    = describe("orders", "Open orders to reinstall.")
	downloadsMetric = describe("downloads", "Hosts to which an image is on its way.")
	leasesMetric    = describe("leases", "DHCP leases that run, reservations too.", "subnet")
	poolMetric      = describe("pool_addresses", "Addresses in a subnet's range.", "subnet")
	poolUsedMetric  = describe("pool_addresses_used", "Addresses of the range that are leased or set aside.", "subnet")
	stepsMetric     = describe("timeline_entries_total", "Entries added to the hosts' timelines, repeats too.", "kind")
	attemptsMetric  = describe("install_attempts_total", "Go-aheads to write a disk.")
	installsMetric  = describe("installs_total", "Installs that were completed or found on a disk.")
	storeMetric     = describe("store_up", "1 while state can be stored, else 0.")
	problemsMetric  = describe("problems", "Problems that /api/v1/status lists.")
	listenersMetric = describe("event_listeners", "Open event streams.")
	phaseMetric     = describe("cluster_phase", "1 for the phase that the cluster is in, else 0.", "phase")
	completeMetric  = describe("cluster_install_complete", "1 once the cluster is installed, else 0.")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("bootd_"+name, help, labels, nil)
}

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
	m.gauge(buildMetric, 1, c.Version)
	m.gauge(problemsMetric, len(c.problems()))
	m.gauge(listenersMetric, c.hub.count())
	c.collectHosts(m)

	m.gauge(storeMetric, oneIf(c.Store.Down() == nil))
	for _, pool := range c.IPAM.Usage() {
		m.gauge(leasesMetric, pool.Leases, pool.CIDR.String())
		m.gauge(poolMetric, pool.Size, pool.CIDR.String())
		m.gauge(poolUsedMetric, pool.Used, pool.CIDR.String())
	}
	entries := c.Timelines.Counts()
	for kind, n := range entries {
		m.counter(stepsMetric, n, string(kind))
	}
	m.counter(attemptsMetric, c.Fleet.GoAheads())
	m.counter(installsMetric, entries[timeline.KindInstalled])

	status := c.Cluster.Status()
	for _, phase := range status.Phases {
		m.gauge(phaseMetric, oneIf(phase.State == cluster.PhaseActive), string(phase.Name))
	}
	m.gauge(completeMetric, oneIf(status.InstallComplete))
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
		m.gauge(hostsMetric, inState[state], string(state))
	}
	m.gauge(stuckMetric, stuck)
	m.gauge(ordersMetric, orders)
	m.gauge(downloadsMetric, downloads)
}

type samples chan<- prometheus.Metric

func (s samples) gauge(desc *prometheus.Desc, value int, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
}

func (s samples) counter(desc *prometheus.Desc, value uint64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
}

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
