package cluster

import (
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/profiles"
)

// zone maps the first label of a name to its address, and an address to its name.
type zone struct{ sync.Map }

func (z *zone) Exists(string) bool { return false }

func (z *zone) Lookup(name string) ([]netip.Addr, bool) {
	label, _, _ := strings.Cut(name, ".")
	if strings.Contains(name, ".apps.") {
		label = "*"
	}
	if address, known := z.Load(label); known {
		return []netip.Addr{netip.MustParseAddr(address.(string))}, true
	}
	return nil, true
}

func (z *zone) Reverse(address netip.Addr) []string {
	if name, known := z.Load(address.String()); known {
		return []string{name.(string)}
	}
	return nil
}

func listen(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", loopback+":0")
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func TestTheSitesOwnServicesAreCheckedUntilBootstrapIsComplete(t *testing.T) {
	var records zone
	port, stopDNS := serveZone(t, &records)

	cfg := &config.Config{Cluster: clusterSettings()}
	f := newFakeFleet(t, cfg)
	f.addresses = map[string]netip.Addr{"cp0": netip.MustParseAddr("198.18.0.10")}
	f.site.ControlPlane = []*site.Profile{
		{Profile: profiles.Profile{Role: boot.RoleBootstrap, Hostname: "b", IP: netip.MustParseAddr("198.18.0.9")}},
		{Profile: profiles.Profile{Role: boot.RoleControlPlane, Hostname: "cp0"}},
		{Profile: profiles.Profile{Role: boot.RoleControlPlane, Hostname: "no-address-yet"}},
	}
	cfg.Network.DNS = []netip.Addr{netip.MustParseAddr(loopback)}
	var network testNetwork
	e := &External{Fleet: f, Directory: f.Directory, Registry: f.registry, interval: testInterval, dial: network.dial, dnsPort: port}
	background(t, e.Run)

	lastFault := func() string {
		fault := f.facts().ServicesFault(cfg)
		return fmt.Sprintf("%s: %s", fault.Code, fault.Cause)
	}
	add := func(m *sync.Map, pairs ...string) {
		for i := 0; i < len(pairs); i += 2 {
			m.Store(pairs[i], pairs[i+1])
		}
	}
	const dnsFault, balancerFault = string(condition.DNS) + ": the DNS server " + loopback + " ", string(condition.Balancer) + ": nothing answers at "
	add(&records.Map, "api", apiAddress, "api-int", "198.18.0.99", "b", "198.18.0.9", "198.18.0.10", "cp0.okd.bootd.invalid")
	await(t, lastFault, equal, dnsFault+"lacks A api-int.okd.bootd.invalid = 198.18.0.5, lacks A *.apps.okd.bootd.invalid = 198.18.0.6, "+
		"lacks PTR 198.18.0.9 = b.okd.bootd.invalid, lacks A cp0.okd.bootd.invalid = 198.18.0.10")
	add(&records.Map, "api-int", apiAddress, "*", ingressAddress, "198.18.0.9", "b.okd.bootd.invalid", "cp0", "198.18.0.10")
	await(t, lastFault, equal, balancerFault+"198.18.0.5:6443, 198.18.0.5:22623, 198.18.0.6:80, 198.18.0.6:443")
	balancer := listen(t).Addr().String()
	add(&network.Map, "198.18.0.5:6443", balancer, "198.18.0.6:80", balancer, "198.18.0.6:443", balancer)
	await(t, lastFault, equal, balancerFault+"198.18.0.5:22623")
	add(&network.Map, "198.18.0.5:22623", resets)
	await(t, lastFault, equal, ": ")
	stopDNS()
	await(t, lastFault, strings.HasPrefix, dnsFault+"does not answer")

	awaitRounds := func() (lookups int) {
		_, before := f.counts()
		eventually(t, "it has looked again", func() bool {
			var reads int
			lookups, reads = f.counts()
			return reads > before+5
		})
		return lookups
	}
	f.store(BootstrapComplete)
	if before := awaitRounds(); awaitRounds() != before {
		t.Error("it checks on after bootstrap")
	}
}

func TestBootdDoesNotCheckItsOwnServices(t *testing.T) {
	cfg := &config.Config{Interface: "lo", HTTPPort: 8080, Cluster: &config.Cluster{Name: "okd", BaseDomain: "bootd.invalid"}}
	cfg.DHCP.Mode = config.ModeOff
	cfg.Network.Gateway = netip.MustParseAddr("127.0.0.254")
	must(t, cfg.Resolve([]netip.Prefix{netip.MustParsePrefix(loopback + "/8")}))
	f := newFakeFleet(t, cfg)
	e := &External{Fleet: f, Directory: f.Directory, Registry: f.registry, dial: new(testNetwork).dial}
	e.interval = testInterval
	background(t, e.Run)
	eventually(t, "it has had a few turns", func() bool {
		_, reads := f.counts()
		return reads > 5
	})
	if f.facts().ServicesChecked {
		t.Error("Run checked")
	}
	if fault := e.Check(t.Context(), f.Site()); fault.Cause != "" {
		t.Errorf("Check found %v", fault)
	}
}

func TestABootstrappedClusterIsNotBeingCheckedAfterARestart(t *testing.T) {
	cfg := &config.Config{Cluster: clusterSettings()}
	f := newFakeFleet(t, cfg)
	if fault := f.facts().ServicesFault(cfg); !strings.Contains(fault.Cause, "being checked") {
		t.Errorf("before the first check: %v", fault)
	}
	f.store(BootstrapComplete)

	records := store.New(store.Options{Dir: t.TempDir(), Backend: &f.disk, RuntimeDirs: []string{}, Now: time.Now})
	restarted := NewRegistry(records, time.Now)
	must(t, records.Open())
	defer records.Close()
	if fault := restarted.Of(f.Site().Cluster).ServicesFault(cfg); fault.Cause != "" {
		t.Errorf("after a restart: %v", fault)
	}
	if restarted.Of(site.Cluster{ID: "another"}).Bootstrapped {
		t.Error("another cluster has this one's milestone")
	}
}
