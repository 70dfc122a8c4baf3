package promises

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/dhcp"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/core"
	"github.com/bootd/bootd/internal/store"
)

var (
	metricType = regexp.MustCompile(`(?m)^# TYPE (bootd_.*)$`)
	sample     = regexp.MustCompile(`(?m)^(bootd_\w+\{.*\}) `)
	labelValue = regexp.MustCompile(`="[^"]*"`)
)

// secondCluster gives the metrics of clusters their label.
const secondCluster = "clusters: [{name: lab, base_domain: example.com, api_address: 127.213.0.4, ingress_address: 127.213.0.4}]\n"

// scrapeFrozenSite also scrapes it with its cluster installed, and without its state.
// Some metrics show only after a check, or before the cluster's API has answered.
func scrapeFrozenSite(t *testing.T, moreSettings string) string {
	f := frozen(formatDir(store.FormatVersion))
	r := f.record(t)
	s := newServer(t, t.TempDir(), r.Time)
	f.copy(s)
	s.must(os.WriteFile(filepath.Join(s.dir, "bootd.yaml"), []byte(readFile(t, s.dir, "bootd.yaml")+moreSettings), 0o600))
	s.start()
	s.boot(r.Machines["new"]) // a counter with labels shows once it has counted
	text := s.ask("/metrics")

	s.behindTheWire(func(state *core.Core, _ dhcp.Leases) {
		files := state.Fleet.Site().Views()[0].Cluster
		s.must(state.Clusters.Record(t.Context(), files, "install-complete"))
		s.must(state.Clusters.ChangeDowntime(t.Context(), files, func(d *cluster.Downtime) { d.Shutdown = nil }))
	})
	s.start()
	// A report from before the cluster's controller runs is not kept.
	checked := ""
	for start := time.Now(); !strings.Contains(checked, "bootd_cluster_check{") && time.Since(start) < time.Minute; {
		s.ask("/api/v1/cluster/report?cluster=okd")
		checked = s.ask("/metrics")
	}
	text += checked

	s.stop()
	s.must(os.RemoveAll(filepath.Join(s.dir, "state")))
	s.start()
	return text + s.ask("/metrics")
}

// scrapeWithoutEtcd has a group's metrics. Its store stays down, as the frozen one was never moved.
func scrapeWithoutEtcd(t *testing.T) string {
	f := frozen(formatDir(store.FormatVersion))
	s := newServer(t, t.TempDir(), f.record(t).Time)
	f.copy(s)
	settings := readFile(t, s.dir, "bootd.yaml") + "store: {etcd: {endpoints: [127.213.0.1]}}\n"
	s.must(os.WriteFile(filepath.Join(s.dir, "bootd.yaml"), []byte(settings), 0o600))
	s.start()
	return s.ask("/metrics")
}

func TestPromisedMetrics(t *testing.T) {
	text := scrapeFrozenSite(t, "") + scrapeFrozenSite(t, secondCluster) + scrapeWithoutEtcd(t)
	var lines []string
	for _, match := range metricType.FindAllStringSubmatch(text, -1) {
		lines = append(lines, match[1])
	}
	for _, match := range sample.FindAllStringSubmatch(text, -1) {
		lines = append(lines, strings.Replace(labelValue.ReplaceAllString(match[1], ""), "{", " {", 1))
	}
	Hold(t, "metrics", lines)
}
