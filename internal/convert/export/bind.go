package export

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/miekg/dns"

	"github.com/bootd/bootd/internal/site/config"
)

var errNoCluster = fmt.Errorf("the site has no cluster: add one to %s, such as `cluster: {name: okd, base_domain: example.com}`", config.FileName)

func (e *exporter) bind() error {
	if e.Config.Cluster == nil {
		return errNoCluster
	}
	if strings.ContainsAny(e.ZoneDir, `"\`) || strings.ContainsFunc(e.ZoneDir, unicode.IsControl) {
		return fmt.Errorf("BIND cannot name the directory %q: choose one without quotes or backslashes", e.ZoneDir)
	}
	if slices.Contains(e.Config.Network.DNS, e.Config.Address) {
		e.note("nodes still ask bootd: name the BIND server in `network.dns` in %s", config.FileName)
	}
	zones := map[string]*text{}
	e.forwardZones(zones)
	for _, address := range slices.SortedFunc(maps.Keys(e.Pointers), netip.Addr.Compare) {
		b := address.As4()
		zone := e.zone(zones, fmt.Sprintf("%d.%d.%d.in-addr.arpa", b[2], b[1], b[0]))
		for _, name := range e.Pointers[address] {
			zone.line("%-24d IN PTR %s.", b[3], name)
		}
	}
	conf := newText("//", "bind")
	for _, origin := range slices.Sorted(maps.Keys(zones)) {
		conf.line(`zone "%s" { type primary; file "%s"; };`, origin, path.Join(e.ZoneDir, "db."+origin))
		e.file("db."+origin, zones[origin])
	}
	e.file("named.conf.bootd", conf)
	return nil
}

// forwardZones gives a name outside the cluster's domain the smallest zone that
// holds it, so that the rest of its domain still resolves as before.
func (e *exporter) forwardZones(zones map[string]*text) {
	var origins []string
	for _, c := range e.Config.Clusters() {
		origins = append(origins, c.Domain())
	}
	// One cluster's domain may lie within another's.
	slices.SortStableFunc(origins, func(a, b string) int { return len(b) - len(a) })
	for name := range e.Addresses {
		origins = append(origins, strings.TrimPrefix(name, "*."))
	}
	slices.SortFunc(origins[len(e.Config.Clusters()):], func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	for _, name := range slices.Sorted(maps.Keys(e.Addresses)) {
		origin := origins[slices.IndexFunc(origins, func(origin string) bool { return dns.IsSubDomain(origin+".", name+".") })]
		owner := cmp.Or(strings.TrimSuffix(strings.TrimSuffix(name, origin), "."), "@")
		e.zone(zones, origin).line("%-24s IN A   %s", owner, e.Addresses[name])
	}
}

func (e *exporter) zone(zones map[string]*text, origin string) *text {
	if zones[origin] == nil {
		t := newText(";", "bind")
		t.line("$ORIGIN %s.\n$TTL 60", origin)
		t.line("%-24s IN SOA localhost. nobody.invalid. %d 3600 600 604800 60", "@", max(e.Serial, 1))
		t.line("%-24s IN NS  localhost.", "@")
		zones[origin] = t
	}
	return zones[origin]
}
