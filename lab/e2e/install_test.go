//go:build real

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/lab"
)

var (
	dataDisk   = lab.Disk{Serial: "DATA-7Q2X", SizeBytes: 192 * mib, Random: true}
	targetDisk = lab.Disk{Serial: "TARGET-4K9M", SizeBytes: 512 * mib, Boot: true}
)

// writing is the installer's own line; the agent quotes it after a failure.
const writing = `lab-guest\[\d+\]: lab: writing: disk=(\S+) write=(\S+)`

const workerProfile = `role: worker
hostname: w0
ip: 192.0.2.11
disk: {serial: TARGET-4K9M}
`

const butane = `variant: fcos
version: 1.4.0
storage:
  files:
    - path: /etc/motd.d/20-rack
      contents: {inline: %s}
`

func lifeAsDHCPServer(t *testing.T) {
	live(newRig(t, serverMode+gateway, lab.Hardware{Firmware: lab.UEFI, Disks: []lab.Disk{dataDisk, targetDisk}}))
}

func lifeAsProxyBesideDnsmasq(t *testing.T) {
	r := newRig(t, gateway, lab.Hardware{Firmware: lab.BIOS, Disks: []lab.Disk{dataDisk, targetDisk}})
	dnsmasq := r.dnsmasq()
	live(r)
	if dnsmasq.Count("DHCPACK") == 0 {
		t.Error("dnsmasq leased no address")
	}
}

// live takes one machine through its whole life, as each boot is slow.
func live(r *rig) {
	data, empty := r.diskSum(dataDisk.Serial), r.diskSum(targetDisk.Serial)
	r.run("assets", "import", "scos", images.SCOS)

	r.Log("Discovery reports true values and writes to no disk")
	r.must(r.machine.PowerOn())
	r.checkDiscovery()
	equal(r, "the data disk after discovery", r.diskSum(dataDisk.Serial), data)
	equal(r, "the empty disk after discovery", r.diskSum(targetDisk.Serial), empty)

	r.Log("A dropped profile restarts the machine and installs it")
	r.must(r.bootd.Write(profile+".bu", fmt.Sprintf(butane, "rack 7")))
	r.must(r.bootd.Write(profile+".yaml", workerProfile))
	equal(r, "the live system's address", r.console(`live system: address=(\S+)`)[0], "192.0.2.11/24")
	first := r.write("/dev/vdb")

	r.Log("kill -9 in mid-install loses neither the go-ahead nor the result")
	r.must(r.machine.Freeze(func() {
		r.bootd.Kill()
		r.must(r.bootd.Serve(ctx))
		host := r.show()
		equal(r, "the state after kill -9", host.State, "installing")
		equal(r, "the attempts after kill -9", host.Attempts, 1)
		r.bootd.Kill()
	}))
	r.console("install complete")
	r.must(r.bootd.Serve(ctx))
	r.await("installed")

	r.Log("The next two boots come from the disk")
	equal(r, "the first boot's address", r.console(`first boot: address=(\S+)`)[0], "192.0.2.11/24")
	r.bootsFromDisk(first, "rack 7")
	r.must(r.machine.PowerOn())
	r.bootsFromDisk(first, "rack 7")
	equal(r, "boots of the live system", r.machine.Console.Count("live system:"), 1)
	r.checkInstalled()

	r.Log("Deleting state/ wipes nothing")
	r.machine.PowerOff()
	r.must(r.bootd.Stop(ctx))
	r.must(os.RemoveAll(filepath.Join(r.bootd.Dir, "state")))
	installed := r.diskSum(targetDisk.Serial)
	r.must(r.bootd.Serve(ctx))
	r.must(r.machine.PowerOn())
	r.await("installed")
	r.must(r.machine.Freeze(func() {
		equal(r, "the installed disk after state/ was lost", r.diskSum(targetDisk.Serial), installed)
	}))
	r.bootsFromDisk(first, "rack 7")
	equal(r, "writes", r.machine.Console.Count(writing), 1)
	r.checkInstalled()

	r.Log("reinstall installs exactly once more")
	r.must(r.bootd.Write(profile+".bu", fmt.Sprintf(butane, "rack 8")))
	r.run("reinstall", "w0", "--yes")
	r.must(r.machine.PowerOn())
	r.bootsFromDisk(r.write("/dev/vdb"), "rack 8")
	equal(r, "writes", r.machine.Console.Count(writing), 2)
	r.checkInstalled()
	equal(r, "the data disk at the end", r.diskSum(dataDisk.Serial), data)
}

func failedWriteIsTriedAgain(t *testing.T) {
	disk := targetDisk
	disk.BadOnce = true
	r := newRig(t, serverMode+gateway, lab.Hardware{Firmware: lab.BIOS, Disks: []lab.Disk{disk}})
	r.run("assets", "import", "scos", images.SCOS)
	r.must(r.bootd.Write(profile+".bu", fmt.Sprintf(butane, "rack 7")))
	r.must(r.bootd.Write(profile+".yaml", workerProfile))
	r.must(r.machine.PowerOn())

	r.write("/dev/vda")
	r.console("install failed: .*input/output error")
	r.bootsFromDisk(r.write("/dev/vda"), "rack 7")
	equal(r, "writes", r.machine.Console.Count(writing), 2)
	r.checkInstalled()
	var steps []string
	for _, event := range r.show().Timeline {
		switch {
		case event.Kind == "go-ahead", event.Kind == "installed":
			steps = append(steps, event.Kind)
		case event.Kind == "result" && strings.Contains(event.Text, "input/output error"):
			steps = append(steps, "I/O error")
		}
	}
	equal(r, "the timeline", strings.Join(steps, ", "), "go-ahead, I/O error, go-ahead, installed")
}

// write waits for the installer to start on a device, and gives the write's ID.
func (r *rig) write(device string) string {
	r.Helper()
	got := r.console(writing)
	equal(r, "the disk written", got[0], device)
	return got[1]
}

// bootsFromDisk waits for the installed system, which shows the write that
// made it and what Ignition applied from cluster/ and from the Butane file.
func (r *rig) bootsFromDisk(write, rack string) {
	r.Helper()
	want := fmt.Sprintf(`hostname=w0 write=%s motd="from worker.ign; %s"`, write, rack)
	equal(r, "the installed system", r.console(`booted from disk: (.*)`)[0], want)
}

func (r *rig) checkInstalled() {
	r.Helper()
	hosts, err := r.bootd.Hosts(ctx)
	r.must(err)
	want := []lab.Status{{MAC: mac, State: "installed", Role: "worker", Hostname: "w0", IP: "192.0.2.11"}}
	if !slices.Equal(hosts, want) {
		r.Fatalf("bootd hosts: got %+v, want %+v", hosts, want)
	}
}
