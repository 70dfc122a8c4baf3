package cluster

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/bootd/bootd/internal/services/dns"
	"github.com/bootd/bootd/internal/site/config"
)

// serveZone gives the port of a DNS server on loopback, and a way to stop it.
func serveZone(t *testing.T, records *zone) (port uint16, stop func()) {
	udp, err := net.ListenPacket("udp", loopback+":0")
	must(t, err)
	tcp := listen(t)
	stop = background(t, func(ctx context.Context) error {
		return (&dns.Server{Records: records, Zones: []string{"okd.bootd.invalid"}}).Serve(ctx, udp, tcp)
	})
	return udp.LocalAddr().(*net.UDPAddr).AddrPort().Port(), stop
}

func TestTheReportWarnsOfWhatNeedsTheBox(t *testing.T) {
	r, _ := healthyRig(t)
	r.Config.HTTPPort, r.Config.DHCP.Mode, r.Config.Network.Gateway = 8080, config.ModeServer, netip.MustParseAddr(apiAddress)
	must(t, r.Config.Resolve([]netip.Prefix{netip.MustParsePrefix(apiAddress + "/24")}))
	report := r.report()
	check := report.Checks[len(report.Checks)-1]
	want := []string{"the API would stop", "cp0, w0 would have no address", "no DNS server", "clocks would drift", "no other network"}
	if !report.OK || check.State != CheckWarning || len(check.Problems) != len(want) {
		t.Fatalf("ok is %t with %+v", report.OK, check)
	}
	for i, problem := range check.Problems {
		if !strings.Contains(problem, want[i]) {
			t.Errorf("got %q, want %q", problem, want[i])
		}
	}
}

func TestOnBareMetalOnlyClientsNeedRecords(t *testing.T) {
	var records zone
	r, _ := healthyRig(t)
	port, stop := serveZone(t, &records)
	r.dnsPort, r.Config.Cluster.BareMetal, r.Config.Network.DNS = port, true, []netip.Addr{netip.MustParseAddr(loopback)}
	e := &External{Directory: r.fleet.Directory, dnsPort: port, dial: new(testNetwork).dial}
	if fault := e.Check(t.Context(), r.fleet.Site()); fault.Cause != "" {
		t.Errorf("bootstrap is held: %v", fault)
	}
	records.Store("api", apiAddress)
	if got := verdict(r.report()); !strings.Contains(got, "independence warning: ") || !strings.Contains(got, loopback+" lacks A *.apps.okd.bootd.invalid = 198.18.0.6: ") {
		t.Errorf("got %q", got)
	}
	records.Store("*", ingressAddress)
	if got := verdict(r.report()); got != "" {
		t.Errorf("got %q", got)
	}
	stop()
	if fault := e.Check(t.Context(), r.fleet.Site()); !strings.Contains(fault.Cause, "does not answer") {
		t.Errorf("without the server: %v", fault)
	}
}
