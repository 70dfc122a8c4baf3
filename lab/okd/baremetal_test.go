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

func TestBareMetalOnThreeMachines(t *testing.T) {
	r := newRig(t)
	gateway := r.useBareMetal()
	all := r.discoverForControlPlane()
	r.installBareMetal(all, okd.JoinLentHost)
	matches(r, "the nodes", r.cleanReport()+"\n", `^`+threeMasters+`$`)
	r.doWithoutTheBox(gateway, all)
	equal(r, "the writes", fmt.Sprint(all[0].Writes(), all[1].Writes(), all[2].Writes()), "1 1 2")
}

func TestBareMetalWithASpare(t *testing.T) {
	r := newRig(t)
	gateway := r.useBareMetal()
	spare := r.machine("{role: bootstrap, hostname: spare, ip: 198.18.0.10, then: worker}")
	all := append(r.discoverForControlPlane(), spare)
	spare.PowerOn()
	r.installBareMetal(all, okd.JoinWorkers)
	matches(r, "the nodes", r.cleanReport(), `^`+threeMasters+`spare joined \[worker\]`)
	r.doWithoutTheBox(gateway, all)
}

// threeMasters have kept the addresses of their leases.
const threeMasters = `(control-plane-aabb0\d joined \[control-plane master worker\] \[198.18.0.1\d\d\]\n){3}`

// discoverForControlPlane gives three machines that role, and no address.
func (r *rig) discoverForControlPlane() []*okd.Machine {
	all := []*okd.Machine{r.machine(""), r.machine(""), r.machine("")}
	for _, m := range all {
		m.PowerOn()
	}
	r.await("discovered", all...)
	r.run(fmt.Sprint("assign ", all[0].MAC, " ", all[1].MAC, " ", all[2].MAC, " control-plane"))
	return all
}

// installBareMetal kills bootd in each phase. The last machine bootstraps, and then joins with the step rejoin.
func (r *rig) installBareMetal(all []*okd.Machine, rejoin okd.Step) {
	bootstrap := all[len(all)-1]
	r.rack.Hold(okd.StartAPI, okd.CompleteBootstrap, rejoin, okd.SettleOperators)
	r.run("check")
	r.killIn("inventory")
	matches(r, "prepare", r.run("cluster prepare --no-images"), `(?s)198\.18\.0\.5\b.*198\.18\.0\.6\b`)
	wait := r.wait("install-complete")
	r.eventually("a first write", func() bool { return bootstrap.Writes() > 0 })
	r.killIn("bootstrap")
	r.rack.Release(okd.StartAPI)
	r.killIn("control-plane")
	r.await("joined", all[:len(all)-1]...)
	equal(r, "the holder of the API's address during bootstrap", r.holder(apiAddress, all).MAC.String(), bootstrap.MAC.String())
	r.rack.Release(okd.CompleteBootstrap)
	r.eventually("the second write", func() bool { return bootstrap.Writes() == 2 })
	r.killIn("workers")
	r.rack.Release(rejoin)
	r.killIn("sanity")
	r.rack.Release(okd.SettleOperators)
	r.ends(wait)
	r.killIn("report")
	r.await("joined", all...)
}

// doWithoutTheBox follows the report's cure, stops bootd, and resets the node that holds the API's address.
func (r *rig) doWithoutTheBox(gateway *okd.Gateway, all []*okd.Machine) {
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
}
