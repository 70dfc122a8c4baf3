package host

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
)

const (
	gigabyte = 1_000_000_000
	// minDisk is OKD's minimum for every role.
	minDisk = 100 * gigabyte
	// maxSkew is small beside the hours of a clock that is set to local time.
	maxSkew = 5 * time.Minute
)

// Fault is a check that a host fails.
type Fault struct {
	Check       profiles.Check
	Cause, Cure string
}

// String gives "cause: cure", or "" for the zero fault.
func (f Fault) String() string {
	if f.Cause == "" {
		return ""
	}
	return f.Cause + ": " + f.Cure
}

// checker gathers the results of the host checks.
type checker struct {
	World
	holds, warnings []string
	// results is nil unless the operator asks for them.
	results *[]Result
}

func (c *checker) waived(check profiles.Check) bool { return slices.Contains(c.Profile.Waived, check) }

func (c *checker) fail(f Fault) {
	size := f.Check == profiles.CheckCPU || f.Check == profiles.CheckMemory || f.Check == profiles.CheckDisk
	if c.waived(f.Check) || size && c.WarnOnly {
		c.record(Result{f.Check, Waived, f.Cause, f.Cure})
		c.warnings = append(c.warnings, fmt.Sprintf("%s: %s (waived)", f.Check, f.Cause))
		return
	}
	c.record(Result{f.Check, Failed, f.Cause, f.Cure})
	c.holds = append(c.holds, fmt.Sprintf("%s: %s: %s", f.Check, f.Cause, f.Cure))
}

func (c *checker) warn(check profiles.Check, text string) {
	c.record(Result{Name: check, Status: Warned, Cause: text})
	c.warnings = append(c.warnings, fmt.Sprintf("%s: %s", check, text))
}

// judge warns when the check's input is missing.
func (c *checker) judge(known, passes bool, f Fault) {
	switch {
	case !known:
		c.warn(f.Check, "not reported, so not checked")
	case passes:
		c.pass(f.Check)
	default:
		c.fail(f)
	}
}

// hold gives every failed check at once, so that one visit mends them all.
func (c *checker) hold() string {
	if len(c.holds) == 0 {
		return ""
	}
	return strings.Join(c.holds, "; ") + " (`waive: [NAME]` in " + c.Profile.File + " skips a check)"
}

// settings checks what needs no inventory. It judges the installed system's
// network, not the installer's.
func (c *checker) settings() {
	c.pass(profiles.CheckHostname)
	c.pass(profiles.CheckAddress)
	for _, f := range c.Clashes {
		c.fail(f)
	}
	if !c.Network.Address.IsValid() {
		return
	}
	c.pass(profiles.CheckGateway)
	c.pass(profiles.CheckDNS)
	if !c.Network.Gateway.IsValid() && !c.Offline {
		c.fail(Fault{profiles.CheckGateway, "its static address has no gateway, so it could pull no images", "set the network's `gateway` in bootd.yaml"})
	}
	if len(c.Network.DNS) == 0 {
		c.fail(Fault{profiles.CheckDNS, "its static address comes with no DNS server, so it could not find the cluster", "set `network.dns` in bootd.yaml"})
	}
}

// minimum gives OKD's least threads and gigabytes of memory for a role.
func minimum(role boot.Role) (threads int, memoryGB uint64) {
	if role == boot.RoleWorker {
		return 2, 8
	}
	return 4, 16
}

func countThreads(n int) string {
	if n == 1 {
		return "1 thread"
	}
	return fmt.Sprintf("%d threads", n)
}

func largeEnough(d inventory.Disk) bool { return d.SizeBytes >= minDisk }

func (c *checker) hardware(inv *inventory.Inventory, skew time.Duration) {
	role, cpu := c.Profile.Role, inv.CPU
	threads, memoryGB := minimum(role)
	c.judge(cpu.Threads > 0, cpu.Threads >= threads, Fault{profiles.CheckCPU,
		fmt.Sprintf("has %s, and role %s needs %d", countThreads(cpu.Threads), role, threads), "give it more, or another role"})
	// Firmware and the kernel keep some of the memory that is fitted.
	c.judge(inv.MemoryBytes > 0, inv.MemoryBytes >= memoryGB*gigabyte/100*95, Fault{profiles.CheckMemory,
		fmt.Sprintf("has %s, and role %s needs %d GB", inventory.MemorySize(inv.MemoryBytes), role, memoryGB), "add memory"})

	arch, _ := boot.ParseArch(cpu.Architecture)
	c.judge(cpu.Architecture != "", arch == c.Image.Arch, Fault{profiles.CheckArchitecture,
		fmt.Sprintf("is %q, and the image is for %s", oneLine(cpu.Architecture), c.Image.Arch.Linux()), "use a machine that SCOS runs on"})
	if level := c.Image.CPULevel; level > 0 {
		c.judge(cpu.Level > 0, cpu.Level >= level, Fault{profiles.CheckCPULevel,
			fmt.Sprintf("is x86-64-v%d, and the image needs v%d", cpu.Level, level), "use a newer CPU; in a VM, pass the host's CPU through"})
	}

	direction := "ahead of"
	if skew < 0 {
		direction = "behind"
	}
	c.judge(!inv.Time.IsZero(), skew.Abs() <= maxSkew, Fault{profiles.CheckClock,
		fmt.Sprintf("is %s %s bootd's, so certificates would not be valid", skew.Abs(), direction), "set the hardware clock to UTC in the firmware"})
}

func (c *checker) disk(d inventory.Disk) {
	c.judge(d.SizeBytes > 0, largeEnough(d), Fault{profiles.CheckDisk,
		fmt.Sprintf("is %s, and needs %s", describeDisk(d), inventory.DiskSize(minDisk)), "name or fit a larger one"})
}

// plan checks the disks that the system goes on, and passes on the plan's warnings.
func (c *checker) plan(p planned) {
	for _, d := range p.chosen {
		c.disk(d)
	}
	for _, warning := range p.Warnings {
		c.warn(profiles.CheckDisk, warning)
	}
	if kept := filter(p.disksFor(""), holdsCoreOS); len(kept) > 0 && c.waived(profiles.CheckOldInstall) {
		c.warn(profiles.CheckOldInstall, "CoreOS stays on "+listDisks(kept)+", and may stop the first boot (waived)")
	}
}

// image finds what the SCOS build would fail at only after the disk is written.
// inv may be nil.
func (c *checker) image(inv *inventory.Inventory) {
	if most := c.Image.MaxIgnitionMinor; most > 0 {
		c.judge(true, c.IgnitionMinor <= most, Fault{profiles.CheckIgnitionSpec,
			fmt.Sprintf("the host's config has Ignition spec 3.%d, and the SCOS build reads none after 3.%d", c.IgnitionMinor, most),
			"lower the `version` of its Butane or Ignition file, or use a newer build"})
	}
	secure := c.SecureBoot
	if inv != nil && inv.Firmware.SecureBoot != nil {
		secure = *inv.Firmware.SecureBoot
	}
	if secure {
		c.judge(true, !c.Image.FailsSecureBoot, Fault{profiles.CheckSecureBoot,
			"the machine uses Secure Boot, under which this SCOS build is known not to start", "turn Secure Boot off in the firmware, or use another build"})
	}
}
