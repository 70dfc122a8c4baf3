//go:build real

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/image"
)

func secureBoot(t *testing.T) {
	r := newRig(t, serverMode+gateway, lab.Hardware{Firmware: lab.SecureBoot, Disks: []lab.Disk{targetDisk}})

	r.Log("The firmware refuses iPXE, and bootd says so")
	r.must(r.machine.PowerOn())
	r.console("Access Denied")
	r.stuck("fetched the loader and went silent")

	r.Log("The cure that it names leads to discovery")
	r.importSigned()
	r.must(r.bootd.Write(profile+".yaml", "role: discovery\nsecure_boot: true\n"))
	r.must(r.machine.PowerOn())
	r.discoveredSecurely()

	r.Log("It is held, as the real SCOS of this build does not start under Secure Boot")
	r.run("assets", "import", "scos", images.SCOS)
	r.must(r.bootd.Write(profile+".yaml", workerProfile+"secure_boot: true\n"))
	r.console("this host is held: secure-boot: ")

	r.Log("The lab's kernel is signed, so with the check waived GRUB starts a guarded install")
	r.must(r.bootd.Write(profile+".yaml", workerProfile+"secure_boot: true\nwaive: [secure-boot]\n"))
	r.console("(?i)secure boot (is )?enabled")
	r.write("/dev/vda")
	r.await("installed")
	r.checkInstalled()
}

func secureBootAsProxy(t *testing.T) {
	r := newRig(t, "secure_boot: true", lab.Hardware{Firmware: lab.SecureBoot})
	r.importSigned()
	r.dnsmasq("dhcp-boot=,,198.18.0.1")
	r.must(r.machine.PowerOn())
	r.discoveredSecurely()
}

func (r *rig) discoveredSecurely() {
	r.Helper()
	on := r.discovered("fetched shimx64.efi by TFTP", "fetched grubx64.efi by TFTP").Inventory.Firmware.SecureBoot
	equal(r, "Secure Boot, as the guest sees it", on != nil && *on, true)
}

func (r *rig) importSigned() {
	signed, err := image.SecureBoot(ctx)
	r.must(err)
	r.run("assets", "import", "secure-boot", signed)
}

func httpBootOnASlowLink(t *testing.T) {
	r := newRig(t, serverMode, lab.Hardware{Firmware: lab.UEFI, HTTPBoot: true})
	r.must(r.host.Throttle(10_000_000))
	r.bootsByHTTP("ipxe.efi")
}

func httpBootAsProxy(t *testing.T) {
	r := newRig(t, proxyMode, lab.Hardware{Firmware: lab.UEFI, HTTPBoot: true})
	r.dnsmasq()
	r.bootsByHTTP("ipxe.efi")
}

func (r *rig) bootsByHTTP(loader string) {
	r.Helper()
	r.must(r.host.Firewall(dropTFTP))
	r.must(r.machine.PowerOn())
	r.console("Start HTTP Boot")
	r.discovered("fetched /ipxe/" + loader)
}

func arm64(t *testing.T) {
	r := newARM64Rig(t, serverMode, lab.Hardware{Firmware: lab.ARM64, TPM: true, Disks: []lab.Disk{targetDisk}})
	r.must(r.machine.PowerOn())
	equal(r, "the architecture", r.discovered("fetched snp.efi by TFTP").Inventory.CPU.Architecture, "aarch64")
	r.checkDiscovery()
}

func arm64AsProxy(t *testing.T) {
	r := newARM64Rig(t, proxyMode, lab.Hardware{Firmware: lab.ARM64})
	r.dnsmasq()
	r.must(r.machine.PowerOn())
	r.discovered("fetched snp.efi by TFTP")
}

func arm64HTTPBoot(t *testing.T) {
	newARM64Rig(t, serverMode, lab.Hardware{Firmware: lab.ARM64, HTTPBoot: true}).bootsByHTTP("snp.efi")
}

func arm64HTTPBootAsProxy(t *testing.T) {
	r := newARM64Rig(t, proxyMode, lab.Hardware{Firmware: lab.ARM64, HTTPBoot: true})
	r.dnsmasq()
	r.bootsByHTTP("snp.efi")
}

func newARM64Rig(t *testing.T, settings string, hardware lab.Hardware) *rig {
	kernel, modules, err := image.ARM64(ctx)
	if err != nil {
		t.Fatal(err)
	}
	r := newNetwork(t, image.Set{Kernel: kernel, Modules: modules})
	r.serve(settings)
	r.addMachine(hardware)
	return r
}

// discovered waits for the machine's inventory. It must be the only host, have
// nothing against it, and have come by way of the steps on its timeline.
func (r *rig) discovered(steps ...string) lab.Details {
	r.Helper()
	details := r.await("discovered")
	var timeline strings.Builder
	for _, event := range details.Timeline {
		fmt.Fprintln(&timeline, event.Time.Format("15:04:05"), event.Text)
	}
	r.Log("\n" + timeline.String())
	for _, step := range steps {
		if !strings.Contains(timeline.String(), step) {
			r.Fatalf("the timeline lacks %q", step)
		}
	}
	equal(r, "the serial number", details.Inventory.System.Serial, r.hardware.Serial)
	equal(r, "the reason", details.Reason, "")
	hosts, err := r.bootd.Hosts(ctx)
	r.must(err)
	equal(r, "hosts", len(hosts), 1)
	return details
}

// stuck cuts the power and lends the core to another test, until bootd has
// waited long enough to name the step.
func (r *rig) stuck(step string) {
	r.Helper()
	r.machine.PowerOff()
	<-cores
	defer func() { cores <- struct{}{} }()
	r.must(r.bootd.AwaitReason(ctx, mac, "stuck: "+step+": "))
}
