// Package agent is the program that runs in booted machines. In discovery it
// describes the hardware; around an install it is the guard and the reporter.
// It also erases disks.
package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sys/unix"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/agent/hardware"
	"github.com/bootd/bootd/internal/agent/lldp"
	"github.com/bootd/bootd/internal/tpm"
	"github.com/bootd/bootd/inventory"
)

const usage = `usage: inventory-agent MODE

  inventory  print this machine's hardware as JSON

bootd starts the other modes in the machines that it boots:

  discover   serve the inventory, and reboot when bootd says so; in a boot that
             bootd has started for an erase, ask for leave and do that first
  bootstrap  ask bootd for leave to bootstrap a single node, and do so in memory
  guard      ask bootd for leave to install, and clear the disks it names
  unseal     give the installer a config that is sealed to the TPM
  merge      give the installer a single node's config, with the host's own in it
  result     stamp the disk and report how the install went
`

// agent is one run of the program, with all that it can do to its machine.
type agent struct {
	machine *hardware.Machine
	console io.Writer
	reboot  func() error
	// raise brings a NIC up.
	raise func(nic string) error
	// raised holds the NICs that raise was tried on.
	raised map[string]bool
	// neighbours stays empty outside discovery.
	neighbours lldp.Table
	sleep      func(time.Duration)
	// after is time.After.
	after func(time.Duration) <-chan time.Time
	// installerLog gives the end of what coreos-installer printed.
	installerLog func() string
	// run runs a command, and gives what it printed.
	run func(command ...string) (string, error)
	// installURL, which is that of an install or an erase, is a secret, which say and redact hide.
	installURL string
	// tpmSecret is nil unless the TPM has read bootd's challenge in this boot.
	tpmSecret tpm.Secret
}

// Main runs the agent and gives its exit status. args is os.Args.
func Main(args []string) int {
	machine := &hardware.Machine{Root: "/"}
	a := &agent{
		machine: machine, console: consoles{machine, os.Stderr},
		reboot: reboot, raise: raise, raised: map[string]bool{}, sleep: time.Sleep, after: time.After,
		installerLog: installerJournal, run: runCommand,
	}
	args = args[min(1, len(args)):]
	// ghw would warn on every scrape of each SMBIOS value that a board lacks.
	_ = os.Setenv("GHW_DISABLE_WARNINGS", "1")

	// The kernel hands init the arguments it does not know, so they mean
	// nothing. Process 1 of a container has a mode, and is no init.
	if os.Getpid() == 1 && inBuiltinImage() {
		a.init()
	}
	var err error
	switch {
	case slices.Equal(args, []string{"inventory"}):
		a.console = os.Stderr // A person has started it, on any machine.
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(a.inventory(context.Background(), scrapePatience))
	case slices.Equal(args, []string{"discover"}):
		a.installURL = a.machine.KernelArg(boot.EraseArg)
		a.eraseIfOrdered()
		err = a.listenAndDiscover()
	case slices.Equal(args, []string{"guard"}):
		err = a.guard()
	case slices.Equal(args, []string{"unseal"}):
		err = a.unseal()
	case slices.Equal(args, []string{"bootstrap"}):
		err = a.bootstrap()
	case slices.Equal(args, []string{"merge"}):
		err = a.serveMerged()
	case slices.Equal(args, []string{"result"}):
		err = a.result(os.Getenv("SERVICE_RESULT"), os.Getenv("EXIT_STATUS"))
	case len(args) == 3 && args[0] == "-q" && args[1] == "--":
		err = modprobe(args[2])
	default:
		fmt.Fprint(os.Stderr, usage)
		return 2
	}
	if err != nil {
		a.say("%v", err)
		return 1
	}
	return 0
}

// How long a disk or a TPM may take to answer. The guard allows for a disk that spins up.
const (
	scrapePatience = 8 * time.Second
	guardPatience  = time.Minute
)

func (a *agent) inventory(ctx context.Context, patience time.Duration) inventory.Inventory {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	inv := a.machine.Inventory(ctx)
	now := time.Now()
	for i, nic := range inv.Interfaces {
		inv.Interfaces[i].LLDP = a.neighbours.Neighbour(nic.Name, now)
	}
	if err := a.neighbours.Err(); err != nil {
		inv.Errors = append(inv.Errors, "lldp: "+err.Error())
	}
	booted, _ := a.machine.BootMAC() // Without one, no NIC is preferred.
	inv.Trim(booted.String())
	// Last, since bootd compares it with its own clock and a disk may be slow.
	inv.Time = now.UTC()
	return inv
}

// settle brings the NICs up, and waits for them and for the disks.
func (a *agent) settle() {
	raised := a.raiseNICs()
	a.settleDisks()
	a.awaitLinks(raised)
}

// settleDisks waits until the list of disks has stood still for longer than USB
// storage and SATA links take to appear, or for a minute.
func (a *agent) settleDisks() {
	const step, quietSteps, maxSteps = 500 * time.Millisecond, 6, 120
	var last []string
	for quiet, steps := 0, 0; quiet < quietSteps && steps < maxSteps; quiet, steps = quiet+1, steps+1 {
		a.sleep(step)
		// The inventory reports a list that cannot be read.
		if names, _ := a.machine.DiskNames(); !slices.Equal(names, last) {
			last, quiet = names, 0
		}
	}
}

// say prints one line, whatever a server or a device put into it.
func (a *agent) say(format string, args ...any) {
	fmt.Fprintln(a.console, "bootd agent: "+strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, a.redact(fmt.Sprintf(format, args...))))
}

// sayChanges gives a say for loops, which keeps quiet while nothing changes.
func (a *agent) sayChanges() func(format string, args ...any) {
	last := ""
	return func(format string, args ...any) {
		if line := fmt.Sprintf(format, args...); line != last {
			last = line
			a.say("%s", line)
		}
	}
}

// reboot goes straight to the kernel. The system is in RAM and every write was
// synced, and systemd refuses a reboot once an install has failed.
func reboot() error {
	if err := unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART); err != nil {
		return fmt.Errorf("cannot reboot (%w): restart the machine by hand", err)
	}
	return nil
}
