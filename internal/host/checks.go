package host

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
)

const (
	gigabyte = 1_000_000_000
	// minDisk is OKD's minimum for every host but a single node.
	minDisk = 100 * gigabyte
	// maxSkew is small beside the hours of a clock that is set to local time.
	maxSkew = 5 * time.Minute
)

// GatewayCure is for a host that would have no default route.
const GatewayCure = "set the network's `gateway` in bootd.yaml; without a router, name an address there that is no node's"

// checkSettings checks what needs no inventory. It judges the installed system's
// network, not the installer's.
func (v *verdict) checkSettings() {
	v.pass(profiles.CheckHostname)
	v.pass(profiles.CheckAddress)
	for _, clash := range v.world.Clashes {
		v.fail(profiles.Check(clash.Code), clash.Cause, clash.Cure)
	}
	network := v.world.Network
	if !network.Address.IsValid() {
		return
	}
	v.require(profiles.CheckGateway, true, network.Gateway.IsValid(),
		"its static address has no gateway, and a node needs a default route", GatewayCure)
	v.require(profiles.CheckDNS, true, len(network.DNS) > 0,
		"its static address comes with no DNS server, so it could not find the cluster", "set `network.dns` in bootd.yaml")
}

// sizes are the least that OKD asks of a host, and of names what asks for them.
type sizes struct {
	of                  string
	threads             int
	memoryGB, diskBytes uint64
}

func (w World) minimum() sizes {
	role := "role " + string(w.Profile.Role)
	switch {
	case w.InPlace:
		// From openshift-docs, modules/install-sno-requirements-for-installing-on-a-single-node.adoc.
		return sizes{"a single node", 8, 16, 120 * gigabyte}
	case w.Profile.Role == boot.RoleWorker:
		return sizes{role, 2, 8, minDisk}
	}
	return sizes{role, 4, 16, minDisk}
}

func countThreads(n int) string {
	if n == 1 {
		return "1 thread"
	}
	return fmt.Sprintf("%d threads", n)
}

func (w World) largeEnough(d inventory.Disk) bool { return d.SizeBytes >= w.minimum().diskBytes }

func (v *verdict) checkHardware(inv *inventory.Inventory, skew time.Duration) {
	least, image, cpu := v.world.minimum(), v.world.Image, inv.CPU
	v.require(profiles.CheckCPU, cpu.Threads > 0, cpu.Threads >= least.threads,
		fmt.Sprintf("has %s, and %s needs %d", countThreads(cpu.Threads), least.of, least.threads), "give it more, or another role")
	// Firmware and the kernel keep some of the memory that is fitted.
	v.require(profiles.CheckMemory, inv.MemoryBytes > 0, inv.MemoryBytes >= least.memoryGB*gigabyte/100*95,
		fmt.Sprintf("has %s, and %s needs %d GB", inventory.MemorySize(inv.MemoryBytes), least.of, least.memoryGB), "add memory")

	arch, _ := boot.ParseArch(cpu.Architecture)
	v.require(profiles.CheckArchitecture, cpu.Architecture != "", arch == image.Arch,
		fmt.Sprintf("is %q, and the image is for %s", oneLine(cpu.Architecture), image.Arch.Linux()), "use a machine that SCOS runs on")
	if image.CPULevel > 0 {
		v.require(profiles.CheckCPULevel, cpu.Level > 0, cpu.Level >= image.CPULevel,
			fmt.Sprintf("is x86-64-v%d, and the image needs v%d", cpu.Level, image.CPULevel), "use a newer CPU; in a VM, pass the host's CPU through")
	}

	direction := "ahead of"
	if skew < 0 {
		direction = "behind"
	}
	v.require(profiles.CheckClock, !inv.Time.IsZero(), skew.Abs() <= maxSkew,
		fmt.Sprintf("is %s %s bootd's, so certificates would not be valid", skew.Abs(), direction), "set the hardware clock to UTC in the firmware")
}

// checkImage finds what the SCOS build would fail at only after the disk is
// written. inv may be nil.
func (v *verdict) checkImage(inv *inventory.Inventory) {
	w := &v.world
	if newest := w.Image.MaxIgnitionMinor; newest > 0 {
		v.require(profiles.CheckIgnitionSpec, true, w.IgnitionMinor <= newest,
			fmt.Sprintf("the host's config has Ignition spec 3.%d, and the SCOS build reads none after 3.%d", w.IgnitionMinor, newest),
			"lower the `version` of its Butane or Ignition file, or use a newer build")
	}
	secure := w.SecureBoot
	if inv != nil && inv.Firmware.SecureBoot != nil {
		secure = *inv.Firmware.SecureBoot
	}
	if secure {
		v.require(profiles.CheckSecureBoot, true, !w.Image.FailsSecureBoot,
			"the machine uses Secure Boot, under which this SCOS build is known not to start", "turn Secure Boot off in the firmware, or use another build")
	}
}

func (v *verdict) checkSize(d inventory.Disk) {
	v.require(profiles.CheckDisk, d.SizeBytes > 0, v.world.largeEnough(d),
		fmt.Sprintf("is %s, and needs %s", describeDisk(d), inventory.DiskSize(v.world.minimum().diskBytes)), "name or fit a larger one")
}

// checkOldInstalls holds the host for each disk that may hold an install. Under
// an order it finds none, as the order's plan decides about each disk.
func (v *verdict) checkOldInstalls(h Host) {
	if v.plan.Blind {
		return
	}
	old := possibleInstalls(h.freshInventory())
	switch {
	case len(old) == 0 || h.orderInForce(v.world):
		v.pass(profiles.CheckOldInstall)
	case v.world.waives(profiles.CheckOldInstall):
		v.record(Result{profiles.CheckOldInstall, Waived, "an old install may be on " + listDisks(old), ""})
	default:
		for _, d := range old {
			// No order wipes a removable disk, so the plan's own problem is the one to cure.
			if !d.Removable || !v.plan.hasProblem(condition.RemovableInstall) {
				v.hold(profiles.CheckOldInstall, h.oldInstall(d, v.world))
			}
		}
	}
}

// checkPlan checks that the plan can be carried out, and that it destroys
// nothing without consent.
func (v *verdict) checkPlan(h Host) {
	p := v.plan
	for _, d := range p.chosen {
		v.Disk = cmp.Or(v.Disk, d.Name)
		v.checkSize(d)
	}
	if len(p.candidates) > 0 && !slices.ContainsFunc(p.candidates, v.world.largeEnough) {
		v.fail(profiles.CheckDisk, fmt.Sprintf("none of %s has the %s that it needs", listDisks(p.candidates), inventory.DiskSize(v.world.minimum().diskBytes)), "fit a larger one")
	}
	for _, warning := range p.Warnings {
		v.warn(profiles.CheckDisk, warning)
	}
	kept := filter(p.disksFor(""), holdsCoreOS)
	if len(kept) > 0 && v.world.waives(profiles.CheckOldInstall) {
		v.warn(profiles.CheckOldInstall, "CoreOS stays on "+listDisks(kept)+", and may stop the first boot (waived)")
	}
	v.hold(profiles.CheckDisk, p.problems...)
	v.hold(profiles.CheckDisk, h.missingConsent(p, v.world)...)
}
