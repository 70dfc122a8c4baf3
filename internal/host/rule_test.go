package host

import (
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
)

// This file is the property test's own account of what the operator was shown
// and has allowed. Every write is checked against it, and never against the store.

// reading is what a machine's disks really held in one boot, by kernel name.
type reading struct {
	machine *simMachine
	disks   map[string]sight
}

type sight struct {
	label string
	load
}

// simOrder is what the operator saw when giving an order.
type simOrder struct {
	placed time.Time
	// boot is the one whose inventory was shown, and lost its disks that the plan named.
	boot    string
	machine *simMachine
	lost    []sight
	// blind is true if no disks were shown. own then has the host's installs.
	blind    bool
	own      []string
	hostname string
	erases   bool
}

// leave is what stood when a write was allowed.
type leave struct {
	boot    string
	order   *simOrder
	profile profiles.Profile
	// formats is the device that the host's config formats, if any.
	formats string
	// rebuilt is true if the machine was worked on since discovery last saw it.
	rebuilt bool
	// before is the serial of the disk that the host was last written to, if bootd can know.
	before string
}

func (s *simulation) leaveNow(h *simHost, bootID string) leave {
	l := leave{boot: bootID, formats: h.formats, rebuilt: h.rebuilt, before: h.stored.Target.Serial}
	if h.profile != nil {
		l.profile = *h.profile
	}
	if h.order != nil && s.now.Sub(h.order.placed) < OrderLifetime {
		l.order = h.order
	}
	return l
}

// writer is what writes a disk.
type writer string

const (
	byInstaller writer = "the installer"
	byGuard     writer = "the guard"
	byIgnition  writer = "Ignition"
	byErase     writer = "an erase"
	byScript    writer = "a script"
)

// destroy holds bootd to its rule: no disk is changed that the operator was not
// shown, and consent names a machine and its disks.
func (s *simulation) destroy(m *simMachine, d *simDisk, l leave, by writer) {
	s.tell("%s of %s (%s %s) is written by %s", m.label(d), m.name, d.contents, d.id, by)
	switch {
	case by == byInstaller && l.profile.Disk.Serial != "" && l.profile.Disk.Serial != d.serial:
		s.fail("a write to another disk than the profile names")
	case (by == byErase) != (l.order != nil && l.order.erases):
		s.fail("%s wrote a disk under the wrong kind of order, or none", by)
	case d.contents == inventory.Empty:
		s.reached["write to an empty disk"]++
	case l.order != nil:
		s.checkOrder(m, d, l.order, by)
	case by == byScript:
		s.checkScript(d, l)
	default:
		s.checkOverwrite(m, d, l, by)
	}
	d.load = nothing
}

func (s *simulation) checkOrder(m *simMachine, d *simDisk, o *simOrder, by writer) {
	shown := slices.ContainsFunc(o.lost, func(seen sight) bool {
		// A plan also shows what the host's own last install has made of a disk.
		made := d.madeIn == o.boot
		return seen.label == m.label(d) && (seen.id == d.id || made || seen.contents == inventory.Unknown && d.stamp == nil)
	})
	own := o.blind && d.stamp != nil &&
		(slices.Contains(o.own, d.stamp.InstallID) || len(o.own) == 0 && d.stamp.Hostname == o.hostname)
	switch {
	case o.machine != nil && o.machine != m && o.machine.serial != placeholder && m.serial != placeholder:
		s.fail("%s destroyed a disk of another machine than the order was for", by)
	case !shown && !own:
		s.fail("%s destroyed %s that the order did not show", by, d.contents)
	case own:
		s.reached["order with no inventory"]++
	default:
		s.reached["ordered write by "+string(by)]++
	}
}

// checkScript allows for the one thing that bootd cannot see: `boot: always` skips
// discovery, so an install that is carried into such a machine is not noticed.
func (s *simulation) checkScript(d *simDisk, l leave) {
	switch {
	case !l.profile.BootAlways:
		s.fail("a script destroyed %s without an order", d.contents)
	case d.isInstall() && !l.rebuilt:
		s.fail("a script with boot: always destroyed an install without an order")
	}
	s.reached["script at every boot"]++
}

func (s *simulation) checkOverwrite(m *simMachine, d *simDisk, l leave, by writer) {
	diedBefore := l.before != "" && !slices.ContainsFunc(m.disks, func(d *simDisk) bool { return d.serial == l.before })
	named := l.profile.Disk.Serial != "" || strings.HasPrefix(l.profile.Disk.Path, "/dev/disk/")
	switch {
	case d.contents != inventory.Data:
		s.fail("%s destroyed an install without an order", by)
	case !l.profile.Overwrite:
		s.fail("%s destroyed data without an order or overwrite", by)
	case by == byInstaller && diedBefore && !named:
		s.fail("the install disk died, and overwrite reached the data disk that was left")
	case by == byInstaller && l.profile.Disk.Path == "/dev/sda" && len(s.readings[l.boot].disks) > 1:
		s.fail("overwrite went by a name that any of several disks may have")
	case by == byIgnition && strings.HasPrefix(l.formats, "/dev/sd") && s.readings[l.boot].disks[l.formats[len("/dev/"):]].label != m.label(d):
		s.fail("overwrite reached a disk that took another's name")
	}
	s.reached["overwrite by "+string(by)]++
}
