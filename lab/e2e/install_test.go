//go:build real

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/bootd/bootd/lab"
)

var (
	dataDisk   = lab.Disk{Serial: "DATA-7Q2X", SizeBytes: 192 * mib, Random: true}
	xfsDisk    = lab.Disk{Serial: "DATA-2H6D", SizeBytes: 32 << 30, XFS: true}
	targetDisk = lab.Disk{Serial: "TARGET-4K9M", SizeBytes: 32 << 30, Boot: true}
)

// writing is the installer's own line; the agent quotes it after a failure.
const writing = `lab-guest\[\d+\]: lab: writing: disk=(\S+) write=(\S+)`

const workerProfile = `role: worker
hostname: w0
ip: 198.18.0.11
disk: {serial: TARGET-4K9M}
`

const butane = `variant: fcos
version: 1.4.0
storage:
  files:
    - path: /etc/motd.d/20-rack
      contents: {inline: %s}
`

// separateVar continues [butane] with OpenShift's recipe. It does not ask
// Ignition to wipe the filesystem, so Ignition keeps one that it finds there.
const separateVar = `  disks:
    - device: /dev/disk/by-id/coreos-boot-disk
      partitions:
        - {label: var, number: 5, start_mib: 25000, size_mib: 0}
  filesystems:
    - device: /dev/disk/by-partlabel/var
      path: /var
      format: xfs
      mount_options: [defaults, prjquota]
      with_mount_unit: true
`

const mirroredBootDisk = `variant: fcos
version: 1.4.0
boot_device:
  layout: x86_64
  mirror: {devices: [/dev/vda, /dev/vdb]}
`

const earlyBond = `network:
  bond: {members: ["` + mac + `", "` + secondMAC + `"], mode: active-backup, early: true}
`

func lifeAsDHCPServer(t *testing.T) {
	r := newRig(t, serverMode+gateway, lab.Hardware{Firmware: lab.UEFI, Disks: []lab.Disk{dataDisk, targetDisk}})
	live(r, func(write string) {
		r.Log("After two boots from its disk it still asks the network first")
		r.powerOnToNetwork()
		r.hasOwnVar(write)
		r.bootsFromDisk(write, plantedSecret)
		r.loseState()
	})
}

func lifeAsProxyBesideDnsmasq(t *testing.T) {
	r := newRig(t, gateway, lab.Hardware{Firmware: lab.BIOS, TPM: true, Disks: []lab.Disk{dataDisk, targetDisk}})
	dnsmasq := r.dnsmasq()
	live(r, func(write string) {
		r.loseState()
		r.hasOwnVar(write)
		r.bootsFromDisk(write, plantedSecret)
	})
	if dnsmasq.Count("DHCPACK") == 0 {
		t.Error("dnsmasq leased no address")
	}
}

// loseState starts an installed machine against a bootd that has forgotten it.
func (r *rig) loseState() {
	r.Log("Deleting state/ wipes nothing")
	equal(r, "boots of the live system", r.machine.Console.Count("live system:"), 1)
	r.checkInstalled()
	r.machine.PowerOff()
	r.must(r.bootd.Stop(ctx))
	r.must(os.RemoveAll(filepath.Join(r.bootd.Dir, "state")))
	installed := r.diskSum(targetDisk.Serial)
	r.must(r.bootd.Serve(ctx))
	r.powerOnToNetwork()
	r.await("installed")
	r.must(r.machine.Freeze(func() {
		equal(r, "the installed disk after state/ was lost", r.diskSum(targetDisk.Serial), installed)
	}))
}

// live takes one machine through its whole life, as each boot is slow.
// inService runs between the first boot and the reinstall, with the first write's ID.
func live(r *rig, inService func(write string)) {
	data, empty := r.diskSum(dataDisk.Serial), r.diskSum(targetDisk.Serial)
	r.run("assets", "import", "scos", images.SCOS)

	recording, err := r.network.Record()
	r.must(err)

	r.Log("Discovery reports true values and writes to no disk")
	r.must(r.machine.PowerOn())
	r.checkDiscovery()
	equal(r, "the data disk after discovery", r.diskSum(dataDisk.Serial), data)
	equal(r, "the empty disk after discovery", r.diskSum(targetDisk.Serial), empty)

	r.Log("A dropped profile restarts the machine and installs it")
	if r.hardware.TPM {
		r.machine.PowerOff()
	}
	r.must(r.bootd.Write(profile+".bu", butaneFor(strconv.Quote(plantedSecret))+separateVar))
	r.must(r.bootd.Write(profile+".yaml", workerProfile))
	if r.hardware.TPM {
		r.await("pending")
		r.refuseAnotherTPM()
		r.must(r.machine.PowerOn())
	}
	equal(r, "the live system's address", r.console(`live system: address=(\S+)`)[0], "198.18.0.11/24")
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

	r.Log("The next boot comes from the disk")
	equal(r, "the first boot's address", r.console(`first boot: address=(\S+)`)[0], "198.18.0.11/24")
	r.hasOwnVar(first)
	r.bootsFromDisk(first, plantedSecret)
	r.checkRecording(recording)

	inService(first)
	equal(r, "writes", r.machine.Console.Count(writing), 1)
	r.checkInstalled()

	r.Log("reinstall installs exactly once more, and brings back nothing of the old /var")
	r.must(r.bootd.Write(profile+".bu", butaneFor("rack 8")+separateVar))
	// The stand-in system has no SSH server, so the restart fails and the order stands.
	if _, err := r.bootd.Run(ctx, "reinstall", "w0", "--yes"); err == nil || !strings.Contains(err.Error(), "The order stands") {
		r.Fatalf("reinstall gave %v", err)
	}
	r.powerOnToNetwork()
	second := r.write("/dev/vdb")
	r.hasOwnVar(second)
	r.bootsFromDisk(second, "rack 8")
	equal(r, "writes", r.machine.Console.Count(writing), 2)
	r.checkInstalled()
	equal(r, "the data disk at the end", r.diskSum(dataDisk.Serial), data)
}

// installAgainstTheOdds takes one machine through three setbacks, as each boot is slow.
// Its initramfs reaches bootd through a bond.
func installAgainstTheOdds(t *testing.T) {
	disk := targetDisk
	disk.BadOnce = true
	r := newNetwork(t, images)
	r.serve(serverMode + gateway)
	r.addMachine(lab.Hardware{Firmware: lab.BIOS, Disks: []lab.Disk{disk, xfsDisk}, NICs: []lab.NIC{
		{MAC: mac, Network: r.network},
		{MAC: secondMAC, Network: r.network, NoBoot: true},
	}})
	empty, data := r.diskSum(disk.Serial), r.diskSum(xfsDisk.Serial)
	r.run("assets", "import", "scos", images.SCOS)
	r.must(r.bootd.Write(profile+".bu", mirroredBootDisk))
	r.must(r.bootd.Write(profile+".yaml", workerProfile+earlyBond))

	r.Log("bootd is killed in the middle of the rootfs download, and the machine starts again by itself")
	r.must(r.host.Firewall(r.stallRootfs()))
	r.must(r.machine.PowerOn())
	equal(r, "the live system's address", r.console(`live system: address=(.*)`)[0], "198.18.0.11/24 on bond0")
	r.console("the rootfs is arriving")
	r.bootd.Kill()
	r.must(r.host.Firewall())
	r.must(r.bootd.Serve(ctx))
	r.console("the initramfs failed in coreos-live-rootfs.service")
	equal(r, "what follows the failure", r.console(`Entering emergency mode|(SeaBIOS)`)[0], "SeaBIOS")

	r.Log("The guard refuses a mirror onto a disk that has data")
	r.console("the rootfs is arriving")
	reason := fmt.Sprint(r.await("held").Reasons)
	r.Log(reason)
	if !strings.Contains(reason, xfsDisk.Serial) || !strings.Contains(strings.ToUpper(reason), "XFS") {
		r.Fatalf("the reason does not name the second disk and what it holds: %s", reason)
	}
	r.must(r.machine.Freeze(func() {
		equal(r, "the data disk after the refusal", r.diskSum(xfsDisk.Serial), data)
		equal(r, "the empty disk after the refusal", r.diskSum(disk.Serial), empty)
	}))

	r.Log("Without the mirror it installs, and a write that fails is tried again")
	r.must(r.bootd.Write(profile+".bu", butaneFor("rack 7")))
	r.write("/dev/vda")
	r.console("install failed: .*input/output error")
	second := r.write("/dev/vda")
	equal(r, "the first boot's address", r.console(`first boot: address=(.*)`)[0], "198.18.0.11/24 on bond0")
	r.bootsFromDisk(second, "rack 7")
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
	equal(r, "the data disk at the end", r.diskSum(xfsDisk.Serial), data)
}

// stallRootfs gives a firewall rule under which the initramfs can be downloaded,
// and the larger rootfs only in part. It drops the machine's acknowledgements.
func (r *rig) stallRootfs() string {
	r.Helper()
	var total int64
	for _, part := range []string{"initramfs", "rootfs"} {
		paths, err := filepath.Glob(filepath.Join(images.SCOS, "*-"+part+".*"))
		r.must(err)
		equal(r, "files for the "+part, len(paths), 1)
		info, err := os.Stat(paths[0])
		r.must(err)
		total += info.Size()
	}
	return fmt.Sprintf("tcp dport 8080 ct reply bytes > %d drop", total/2)
}

// write waits for the installer to start on a device, and gives the write's ID.
func (r *rig) write(device string) string {
	r.Helper()
	got := r.console(writing)
	equal(r, "the disk written", got[0], device)
	return got[1]
}

// powerOnToNetwork restarts the machine, whose firmware must try the network before any disk.
func (r *rig) powerOnToNetwork() {
	r.Helper()
	r.must(r.machine.PowerOn())
	tried := r.console(`Start PXE over IPv4|` + askingTheNetwork + `|(BdsDxe: starting .*HD\(.*|Booting from Hard Disk)`)
	equal(r, "what the firmware started before the network", tried[0], "")
}

// hasOwnVar waits for the installed system, whose /var must be the separate
// partition and hold only what this write has put there.
func (r *rig) hasOwnVar(write string) {
	r.Helper()
	got := r.console(`/var is on (.*) and has the data of (.*)`)
	equal(r, "the device of /var", got[0], "/dev/vdb5")
	equal(r, "the installs whose data is in /var", got[1], write)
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
	want := []lab.Status{{MAC: mac, State: "installed", Role: "worker", Hostname: "w0", IP: "198.18.0.11"}}
	if !slices.Equal(hosts, want) {
		r.Fatalf("bootd hosts: got %+v, want %+v", hosts, want)
	}
}
