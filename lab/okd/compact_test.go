//go:build real

package okd_test

import (
	"strings"
	"testing"

	"github.com/bootd/bootd/lab/okd"
)

const compactNodes = `cp0 joined [control-plane master worker] [198.18.0.11]
cp1 joined [control-plane master worker] [198.18.0.12]
cp2 joined [control-plane master worker] [198.18.0.13]`

// founders gives bootstrap and the control plane, with profiles and no power.
func (r *rig) founders() []*okd.Machine {
	return []*okd.Machine{
		r.machine("{role: bootstrap, hostname: bootstrap, ip: 198.18.0.10}"),
		r.machine(controlPlane(0)), r.machine(controlPlane(1)), r.machine(controlPlane(2)),
	}
}

func TestCompact(t *testing.T) {
	r := newRig(t)
	machines := r.founders()
	r.run("cluster prepare --no-images")
	for _, m := range machines {
		m.PowerOn()
	}
	r.run("cluster wait install-complete")
	equal(r, "the nodes", r.cleanReport(), compactNodes)
	equal(r, "writes to the bootstrap host", machines[0].Writes(), 1)

	r.step("adding a worker")
	worker := r.machine("")
	worker.PowerOn()
	r.await("discovered", worker)
	r.must(r.rack.Assign(worker, "{role: worker, hostname: worker0, ip: 198.18.0.21}"))
	r.await("joined", worker)
	equal(r, "the nodes", r.cleanReport(), compactNodes+"\nworker0 joined [worker] [198.18.0.21]")

	r.changeHostKey(machines[3])

	t.Run("VirtualMachine", func(t *testing.T) {
		sub := *r
		sub.T = t
		sub.addVirtualWorker()
	})
}

// changeHostKey has cp2 pass the check with the key from its config, and fail it with another.
func (r *rig) changeHostKey(cp2 *okd.Machine) {
	r.step("changing a host key")
	matches(r, "cp2 before any login", r.run("show cp2"), `SSH host key +SHA256:`)
	if out := r.run("cluster gather"); strings.Contains(out, "Missing") {
		r.Fatal(out)
	}
	cp2.LoseHostKey()
	matches(r, "the restart", r.run("reboot cp2 --force"), "restarted by SSH")
	r.eventually("gathering meets the new key", func() bool {
		return strings.Contains(r.run("cluster gather"), "does not show the pinned key")
	})
	matches(r, "cp2", r.run("show cp2 --json"), "ssh-key-changed")
	matches(r, "the restart", r.fail("reboot cp2 --force"), "does not log in there.*bootd trust")
	r.run("trust cp2 --yes")
	matches(r, "the restart", r.run("reboot cp2 --force"), "restarted by SSH")
}
