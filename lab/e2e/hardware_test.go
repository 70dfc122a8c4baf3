//go:build real

package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/bmc"
)

// The stick is empty and the smallest, so only its bus speaks against it.
var (
	sataDisk = lab.Disk{Bus: lab.SATA, Serial: "SATA-3F8D", SizeBytes: 192 * mib, Random: true}
	usbDisk  = lab.Disk{Bus: lab.USB, Serial: "USB-6T1B", SizeBytes: 256 * mib}
	nvmeDisk = lab.Disk{Bus: lab.NVMe, Serial: "NVME-9R5C", SizeBytes: 512 * mib, Boot: true, First: true}
)

const (
	bmcPassword   = "tr0ub4dor-Zq7"
	bmcKeys       = "bmc: {address: ipmi://198.18.0.9, username: operator, password_file: bmc.password}\n"
	serverProfile = "role: worker\nhostname: w0\nip: 198.18.0.11\ndisk: auto\n" + bmcKeys
)

// serverWithABMC takes one server from power-on to a reinstall, and switches it by its BMC alone.
func serverWithABMC(t *testing.T) {
	r := newRig(t, serverMode+gateway, lab.Hardware{Firmware: lab.BIOS, Disks: []lab.Disk{sataDisk, usbDisk, nvmeDisk}})
	r.enforceChecks()
	sata, usb, nvme := r.diskSum(sataDisk.Serial), r.diskSum(usbDisk.Serial), r.diskSum(nvmeDisk.Serial)
	port, err := r.machine.Announce(ctx, "tor-7")
	r.must(err)
	controller, err := r.lab.Host(r.network, netip.MustParsePrefix("198.18.0.9/24"))
	r.must(err)
	power, err := controller.IPMI(ctx, r.machine, bmc.Login{Username: "operator", Password: bmcPassword})
	r.must(err)

	var said strings.Builder
	bootd := func(args ...string) string {
		r.Helper()
		output, err := r.host.Run(ctx, r.bootd.Command(args...)...)
		r.must(err)
		said.WriteString(output)
		return strings.TrimSpace(output)
	}
	var switches []string
	switched := func(to ...string) {
		r.Helper()
		switches = append(switches, to...)
		r.must(power.AwaitSwitches(ctx, switches...))
	}
	bootd("assets", "import", "scos", images.SCOS)
	r.must(os.WriteFile(filepath.Join(r.bootd.Dir, "bmc.password"), []byte(bmcPassword+"\n"), 0o600))
	r.must(r.bootd.Write(profile+".yaml", "role: discovery\n"+bmcKeys))
	r.await("new")

	r.Log("Switched on, it reports its switch port, its BMC and its disks")
	equal(r, "the power at first", bootd("power", "status", mac), "off")
	bootd("power", "on", mac)
	switched("network")
	r.await("discovered")
	found := r.awaitNeighbour()
	equal(r, "the switch", found.Interfaces[0].LLDP.Switch, "tor-7")
	equal(r, "the port", found.Interfaces[0].LLDP.Port, port)
	equal(r, "the BMC's address, as the machine reads it", found.BMCAddress, "198.18.0.9")
	r.checkBuses(found)
	if shown := bootd("show", mac); !strings.Contains(shown, "tor-7") || !strings.Contains(shown, port) {
		r.Fatalf("bootd show lacks the switch port:\n%s", shown)
	}

	r.Log("It is undersized, and so is held")
	r.must(r.bootd.Write(profile+".bu", butaneFor("rack 7")))
	r.must(r.bootd.Write(profile+".yaml", serverProfile))
	reason := fmt.Sprint(r.await("held").Reasons)
	r.Log(reason)
	for _, want := range []string{"cpu: has 1 thread", "memory: has ", "needs 8 GB", "disk: is nvme0n1", nvmeDisk.Serial, "waive"} {
		if !strings.Contains(reason, want) {
			r.Fatalf("the reason lacks %q: %s", want, reason)
		}
	}
	r.must(r.machine.Freeze(func() { equal(r, "the NVMe disk while held", r.diskSum(nvmeDisk.Serial), nvme) }))

	r.Log("With the checks waived it installs to the NVMe disk")
	r.must(r.bootd.Write(profile+".yaml", serverProfile+"waive: [cpu, memory, disk]\n"))
	first := r.write("/dev/nvme0n1")
	r.bootsFromDisk(first, "rack 7")
	r.checkInstalled()

	r.Log("Switched off and on, it starts from its disk and does not ask the network")
	equal(r, "the power", bootd("power", "status", "w0"), "on")
	bootd("power", "off", "w0")
	switched("off")
	equal(r, "the power", bootd("power", "status", "w0"), "off")
	asked := r.machine.Console.Count(askingTheNetwork)
	if asked == 0 {
		r.Fatalf("no boot from the network showed %q", askingTheNetwork)
	}
	bootd("power", "on", "w0")
	switched("disk")
	r.bootsFromDisk(first, "rack 7")
	equal(r, "tries of the network", r.machine.Console.Count(askingTheNetwork), asked)

	r.Log("reinstall alone takes it through the installer again")
	r.must(r.bootd.Write(profile+".bu", butaneFor("rack 8")))
	bootd("reinstall", "w0", "--yes")
	switched("off", "network")
	r.bootsFromDisk(r.write("/dev/nvme0n1"), "rack 8")
	r.checkInstalled()
	bootd("power", "off", "w0")
	switched("off")
	equal(r, "writes", r.machine.Console.Count(writing), 2)
	equal(r, "the SATA disk", r.diskSum(sataDisk.Serial), sata)
	equal(r, "the USB stick", r.diskSum(usbDisk.Serial), usb)

	for _, command := range []string{"hosts", "hosts --json", "show w0", "show w0 --json", "show w0 --ignition", "check", "check --json"} {
		bootd(strings.Fields(command)...)
	}
	r.must(r.bootd.Stop(ctx))
	equal(r, "passwords in the commands' output", strings.Count(said.String(), bmcPassword), 0)
	equal(r, "passwords in the log and on the console", r.bootd.Log.Count(bmcPassword)+r.machine.Console.Count(bmcPassword), 0)
	equal(r, "files with the password", strings.Join(r.filesWith(bmcPassword), " "), "bmc.password")
}

// askingTheNetwork is what the NIC's ROM says as it starts DHCP.
const askingTheNetwork = `Configuring \(net0`

func butaneFor(rack string) string { return fmt.Sprintf(butane, rack) }

// enforceChecks restarts bootd without the lab's lenient checks.
func (r *rig) enforceChecks() {
	r.Helper()
	settings, err := os.ReadFile(filepath.Join(r.bootd.Dir, "bootd.yaml"))
	r.must(err)
	r.must(r.bootd.Stop(ctx))
	r.must(r.bootd.Write("bootd.yaml", strings.Replace(string(settings), "checks: warn", "checks: enforce", 1)))
	r.must(r.bootd.Serve(ctx))
}

func (r *rig) awaitNeighbour() inventory.Inventory {
	r.Helper()
	for deadline := time.Now().Add(6 * time.Minute); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
		if found := r.show().Inventory; len(found.Interfaces) == 1 && found.Interfaces[0].LLDP.Switch != "" {
			return found
		}
	}
	r.Fatalf("no switch port in %+v", r.show().Inventory.Interfaces)
	return inventory.Inventory{}
}

func (r *rig) checkBuses(found inventory.Inventory) {
	r.Helper()
	equal(r, "unreadable parts", strings.Join(found.Errors, "; "), "")
	equal(r, "disks", len(found.Disks), len(r.hardware.Disks))
	for _, want := range r.hardware.Disks {
		i := slices.IndexFunc(found.Disks, func(d inventory.Disk) bool { return d.Serial == want.Serial })
		if i < 0 {
			r.Fatalf("no disk %s in %+v", want.Serial, found.Disks)
		}
		got := found.Disks[i]
		equal(r, "the transport of "+want.Serial, got.Transport, string(want.Bus))
		equal(r, "the size of "+want.Serial, got.SizeBytes, uint64(want.SizeBytes))
		equal(r, want.Serial+" is removable", got.Removable, want.Bus == lab.USB)
		equal(r, want.Serial+" is empty", got.Contents == inventory.Empty, !want.Random)
	}
}

// filesWith gives the files of the site that hold a text.
func (r *rig) filesWith(text string) (names []string) {
	r.Helper()
	site := os.DirFS(r.bootd.Dir)
	r.must(fs.WalkDir(site, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := fs.ReadFile(site, name)
		if bytes.Contains(data, []byte(text)) {
			names = append(names, name)
		}
		return err
	}))
	return names
}
