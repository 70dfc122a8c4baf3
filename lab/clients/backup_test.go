//go:build real

package clients

import (
	"path/filepath"
	"testing"
)

// The machine's link is down while the new box starts, so that only the
// restored lease, and no probe, can keep its address from another.
func TestLeasesMoveToAnotherBox(t *testing.T) {
	const only = "198.18.0.100"
	r := newRig(t, network+"dhcp: {mode: server, range: "+only+"-"+only+"}\n")
	r.serve()
	machine := r.machine(r.network, macNumber(1))
	matches(r, "the lease", r.run(machine, r.udhcpcCommand("-n -q -t 30")...), "lease bound "+only)
	before, err := r.bootd.Run(r.ctx, "hosts", "--json")
	r.must(err)
	file := filepath.Join(t.TempDir(), "site.tar.gz")
	_, err = r.bootd.Run(r.ctx, "backup", file)
	r.must(err)
	r.bootd.Kill()
	r.ip(r.box, "link set eth0 down")
	r.ip(machine, "link set eth0 down")

	r.bootd, err = r.host(r.network, server+"/24").Bootd("")
	r.must(err)
	_, err = r.bootd.Run(r.ctx, "restore", "--replace", file)
	r.must(err)
	r.serve()
	after, err := r.bootd.Run(r.ctx, "hosts", "--json")
	r.must(err)
	equal(r, "the hosts", after, before)
	r.start(r.machine(r.network, macNumber(2)), r.udhcpcCommand("-n -q -t 30")...)
	r.expect(r.bootd.Log, "is exhausted.*"+macNumber(2))
	r.ip(machine, "link set eth0 up")
	matches(r, "the lease on the new box", r.run(machine, r.udhcpcCommand("-n -q -t 30")...), "lease bound "+only)
}
