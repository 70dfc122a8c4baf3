//go:build real

package okd_test

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/leak"
	"github.com/bootd/bootd/lab/okd"
)

const (
	singleProfile = "{role: control-plane, hostname: solo, ip: 198.18.0.11}"
	singleNode    = "solo joined [control-plane master worker] [198.18.0.11]"
)

// prepareSingleNode gives the node and a worker, both with no power. It kills bootd in
// the first phase.
func (r *rig) prepareSingleNode() (node, worker *okd.Machine) {
	r.rack.Hold(okd.CompleteBootstrap, okd.JoinWorkers, okd.SettleOperators)
	settings := strings.Replace(r.siteFile("bootd.yaml"), "cluster:\n", lab.FastKernel+"cluster:\n  control_planes: 1\n", 1)
	r.must(r.rack.Bootd.Write("bootd.yaml", settings))
	node, worker = r.machine(singleProfile), r.machine("{role: worker, hostname: worker0, ip: 198.18.0.21}")
	r.must(r.rack.Bootd.Write("profiles/groups/control-plane.bu",
		"variant: fcos\nversion: 1.4.0\nstorage: {files: [{path: /etc/motd.d/20-own, contents: {inline: from Butane}}]}\n"))
	r.killIn("inventory")
	r.run("cluster prepare --no-images")
	return node, worker
}

func (r *rig) siteFile(name string) string {
	r.Helper()
	data, err := os.ReadFile(filepath.Join(r.rack.Bootd.Dir, name))
	r.must(err)
	return string(data)
}

// finishSingleNode goes on from the node's first boot, and kills bootd in each phase.
func (r *rig) finishSingleNode(node, worker *okd.Machine) {
	worker.PowerOn()
	r.await("joined", node)
	r.killIn("control-plane")
	r.await("joined", node)
	r.await("held", worker)
	equal(r, "bootstrap_complete before the cluster version says so", r.status().BootstrapComplete, false)

	r.rack.Release(okd.CompleteBootstrap)
	r.killIn("workers")
	r.rack.Release(okd.JoinWorkers)
	r.killIn("sanity")
	r.rack.Release(okd.SettleOperators)
	r.run("cluster wait install-complete")
	r.killIn("report")
	r.await("joined", node, worker)
	equal(r, "the nodes", r.cleanReport(), singleNode+"\nworker0 joined [worker] [198.18.0.21]")
}

// TestSingleNode has the API come and go, and the node resolve its names by itself.
func TestSingleNode(t *testing.T) {
	r := newRig(t)
	r.rack.Hold(okd.StartAPI, okd.EndBootkube)
	node, worker := r.prepareSingleNode()
	node.PowerOn()
	r.eventually("the pull shows", func() bool { return strings.Contains(r.run("cluster status"), "pulling the node image") })
	r.killIn("bootstrap")
	r.await("installing", node)
	r.rack.Release(okd.StartAPI)
	r.killIn("control-plane")
	equal(r, "writes while the live system's API answers", node.Writes(), 0)
	r.rack.Release(okd.EndBootkube)
	r.finishSingleNode(node, worker)
	equal(r, "writes", node.Writes(), 1)

	r.rack.Bootd.Kill()
	for _, name := range []string{"api", "api-int", "console.apps"} {
		address, err := node.Resolve(r.ctx, name+".okd.example.com")
		r.must(err)
		equal(r, name+" without bootd", address, "198.18.0.11")
	}
}

// TestVirtualSingleNode takes a QEMU machine with a TPM through both real guards. It has
// no API and no kubelet, so a simulated machine goes on from its first boot.
func TestVirtualSingleNode(t *testing.T) {
	r := newRig(t)
	twin, worker := r.prepareSingleNode()
	config := r.siteFile("cluster/bootstrap-in-place-for-live-iso.ign")
	vm, err := r.rack.Lab.Machine(lab.Hardware{
		Firmware: lab.BIOS, Serial: "LAB-0001", CPUs: 1, MemoryMiB: 2048, TPM: true,
		NICs:  []lab.NIC{{MAC: twin.MAC.String(), Network: r.rack.Network}},
		Disks: []lab.Disk{{Serial: "DISK-1", SizeBytes: 120 << 30, Boot: true}},
	})
	r.must(err)
	empty, err := vm.DiskSum("DISK-1")
	r.must(err)
	recording, err := r.rack.Network.Record()
	r.must(err)
	r.must(vm.PowerOn())
	console := func(pattern string) []string {
		r.Helper()
		match, err := vm.Console.Expect(r.ctx, pattern)
		r.must(err)
		r.step(match[0])
		return match
	}

	console("lab: pulling the node image")
	shown, phase := r.run("show solo"), r.status().Phase
	r.rack.Bootd.Kill()
	equal(r, "the phase", phase, "bootstrap")
	matches(r, "the host", shown, `(?s)installing.*pulling the node image`)
	equal(r, "the live system's name", console(`lab: bootkube on (\S+)`)[1], "solo")
	console("waiting for bootd")
	sum, err := vm.DiskSum("DISK-1")
	r.must(err)
	equal(r, "the disk before the late guard's go-ahead", sum, empty)
	r.must(r.rack.Bootd.Serve(r.ctx))

	booted := console(`booted from disk: hostname=(\S*) .* motd="(.*)"`)
	equal(r, "its name and files", booted[1]+": "+booted[2], "solo: pool master; from Butane")
	equal(r, "writes", vm.Console.Count("lab: writing: disk="), 1)
	r.await("installed", twin)
	vm.PowerOff()
	r.checkNothingReadable(recording)

	r.must(twin.SucceedInPlace([]byte(config), booted[1]))
	r.finishSingleNode(twin, worker)
}

// checkNothingReadable searches the wire for the pull secret, the admin's kubeconfig
// and the host's Butane. It must find the live config's file with the install URL,
// which is in base64, or the search does not work.
func (r *rig) checkNothingReadable(recording *lab.Recording) {
	streams, err := recording.Streams()
	r.must(err)
	var readings [][]byte
	for _, stream := range streams {
		// The images are public, and slow to search.
		if len(stream) < 1<<20 {
			readings = append(readings, leak.Readings(stream)...)
		}
	}
	onWire := func(text string) bool {
		return slices.ContainsFunc(readings, func(data []byte) bool { return bytes.Contains(data, []byte(text)) })
	}
	equal(r, "the early guard is on the wire", onWire("/bootstrap HTTP/1.1"), true)
	equal(r, "the live config's file with the URL is on the wire", slices.ContainsFunc(readings, regexp.MustCompile(`/install/[0-9a-f]+\n`).Match), true)
	for _, secret := range []string{`"auths"`, "client-key-data", "PRIVATE KEY", "from Butane"} {
		equal(r, secret+" is on the wire", onWire(secret), false)
	}
}
