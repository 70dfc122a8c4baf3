//go:build real

package okd_test

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootd/bootd/lab/okd"
)

// The routers of this shape stay on the control plane, which runs no other
// workload. Each machine's default route leads away from the cluster's network.
func TestOneControlPlaneAndAWorkerWithTwoNICs(t *testing.T) {
	r := newRig(t)
	r.addClusterSetting("control_planes: 1")
	machines := []*okd.Machine{
		r.machine("{role: bootstrap, hostname: bootstrap, ip: 198.18.0.10}"),
		r.machine(controlPlane(0)), r.machine("{role: worker, hostname: worker0, ip: 198.18.0.21}"),
	}
	r.run("cluster prepare --no-images")
	for i, m := range machines {
		m.AddUplink(netip.AddrFrom4([4]byte{203, 0, 113, byte(10 + i)}))
		m.PowerOn()
	}
	r.run("cluster wait install-complete")
	equal(r, "the nodes", r.cleanReport(), "cp0 joined [control-plane master] [198.18.0.11]\nworker0 joined [worker] [198.18.0.21]")
}

// addClusterSetting restarts bootd with one more line in its cluster section.
func (r *rig) addClusterSetting(line string) {
	r.Helper()
	settings, err := os.ReadFile(filepath.Join(r.rack.Bootd.Dir, "bootd.yaml"))
	r.must(err)
	r.rack.Bootd.Kill()
	r.must(r.rack.Bootd.Write("bootd.yaml", strings.Replace(string(settings), "\ncluster:\n", "\ncluster:\n  "+line+"\n", 1)))
	r.must(r.rack.Bootd.Serve(r.ctx))
}
