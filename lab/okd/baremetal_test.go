//go:build real

package okd_test

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/lab/okd"
)

var apiAddress, ingressAddress = netip.MustParseAddr("198.18.0.5"), netip.MustParseAddr("198.18.0.6")

// useBareMetal restarts bootd for that platform, beside a gateway with no record of the cluster.
func (r *rig) useBareMetal() *okd.Gateway {
	gateway, err := r.rack.AddGateway()
	r.must(err)
	r.rack.Bootd.Kill()
	settings, err := os.ReadFile(filepath.Join(r.rack.Bootd.Dir, "bootd.yaml"))
	r.must(err)
	r.must(r.rack.Bootd.Write("bootd.yaml", strings.NewReplacer(
		"gateway: 198.18.0.254", "gateway: 198.18.0.254, dns: 198.18.0.254, ntp: 198.18.0.254",
		"cluster:\n", fmt.Sprintf("cluster:\n  platform: baremetal\n  api_address: %s\n  ingress_address: %s\n", apiAddress, ingressAddress),
	).Replace(string(settings))))
	r.must(r.rack.Bootd.Serve(r.ctx))
	return gateway
}

// holder waits until just one of the machines has an address.
func (r *rig) holder(address netip.Addr, machines []*okd.Machine) *okd.Machine {
	r.Helper()
	var holders []*okd.Machine
	r.eventually("one holder of "+address.String(), func() bool {
		holders = slices.DeleteFunc(slices.Clone(machines), func(m *okd.Machine) bool {
			holds, err := m.Holds(address)
			r.must(err)
			return !holds
		})
		return len(holders) == 1
	})
	return holders[0]
}

// TestBareMetalOutlivesTheBox installs with bootd killed in each phase, and then does without it.
func TestBareMetalOutlivesTheBox(t *testing.T) {
	r := newRig(t)
	gateway := r.useBareMetal()
	r.rack.Hold(okd.StartAPI, okd.CompleteBootstrap, okd.JoinWorkers, okd.SettleOperators)
	a, b, c, spare := r.machine(""), r.machine(""), r.machine(""), r.machine("")
	all := []*okd.Machine{a, b, c, spare}
	for _, m := range all {
		m.PowerOn()
	}
	r.await("discovered", all...)
	r.run(fmt.Sprint("assign ", a.MAC, " ", b.MAC, " ", c.MAC, " control-plane"))
	r.must(r.rack.Assign(spare, "{role: bootstrap, hostname: spare, ip: 198.18.0.10, then: worker}"))
	r.run("check")
	r.killIn("inventory")

	r.run("cluster prepare --no-images")
	wait := r.wait("install-complete")
	r.eventually("a first write", func() bool { return a.Writes()+b.Writes()+spare.Writes() > 0 })
	r.killIn("bootstrap")
	r.rack.Release(okd.StartAPI)
	r.killIn("control-plane")
	r.await("joined", a, b)
	equal(r, "the holder of the API's address during bootstrap", r.holder(apiAddress, all).MAC.String(), spare.MAC.String())
	r.rack.Release(okd.CompleteBootstrap)
	r.eventually("the second write", func() bool { return spare.Writes() == 2 })
	r.killIn("workers")
	r.rack.Release(okd.JoinWorkers)
	r.killIn("sanity")
	r.rack.Release(okd.SettleOperators)
	r.ends(wait)
	r.killIn("report")
	r.await("joined", all...)
	matches(r, "the nodes", r.cleanReport()+"\n", `^(control-plane-aabb0[123] joined \[control-plane master worker\] \[198.18.0.1\d\d\]\n){3}spare joined \[worker\]`)
	matches(r, "the report", r.run("cluster report"), `independence +warning +without this box, clients would not find the cluster by name`)
	gateway.AddRecord("api.okd.example.com", apiAddress)
	gateway.AddRecord("*.apps.okd.example.com", ingressAddress)
	matches(r, "the report", r.run("cluster report"), `independence +passed`)

	r.step("stopping bootd, and resetting the holder of the API's address")
	r.must(r.rack.Bootd.Stop(r.ctx))
	first := r.holder(apiAddress, all)
	others := slices.DeleteFunc(slices.Clone(all), func(m *okd.Machine) bool { return m == first })
	first.Reset()
	r.holder(apiAddress, others)
	r.holder(ingressAddress, others)
	visit := func() bool {
		page, err := gateway.Visit(r.ctx)
		r.step(fmt.Sprintf("the console gives %q, %v", page, err))
		return strings.Contains(page, "OKD")
	}
	r.eventually("the API and a route answer", visit)
	r.eventually("the node is back, with no DHCP, DNS or time from the box", func() bool { return first.Starts() == 2 })
	r.eventually("the API and a route answer again", visit)
	equal(r, "the writes", fmt.Sprint(a.Writes(), b.Writes(), spare.Writes()), "1 1 2")
}
