package host

import (
	"cmp"
	"fmt"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
)

// storeInventory keeps an inventory. It must be from a later boot than the last
// go-ahead, and so it ends a write or an erase that is under way.
func (s *stepper) storeInventory(inv *inventory.Inventory, fromGuard bool) {
	if s.writing() {
		s.endWrite("the machine started again before it reported a result")
	}
	if s.Erasing() {
		s.interruptErase("the machine started again before it had finished")
	}
	var skew time.Duration
	if !inv.Time.IsZero() {
		skew = inv.Time.Sub(s.w.Now).Round(time.Second)
	}
	before := s.Inventory
	if fromGuard {
		inv = withNeighbours(*inv, before)
	}
	if before != nil && s.FromGuard == fromGuard && sameButTime(*before, *inv) && (skew-s.ClockSkew).Abs() < time.Minute {
		return
	}
	s.Inventory, s.FromGuard, s.ClockSkew = inv, fromGuard, skew
	s.record(timeline.KindInventory, "%s, %s of memory, disks: %s",
		countThreads(inv.CPU.Threads), inventory.MemorySize(inv.MemoryBytes), oneLine(listDisks(inv.Disks)))
	if before == nil {
		return
	}
	if changes := hardwareChanges(before, inv); changes != "" {
		s.note(timeline.KindHardware, "hardware changed: %s", changes)
	}
}

// withNeighbours keeps the switch ports that discovery saw, as the guard does not
// wait for LLDP.
func withNeighbours(inv inventory.Inventory, before *inventory.Inventory) *inventory.Inventory {
	known := map[boot.MAC]inventory.Neighbour{}
	if before != nil {
		for _, nic := range slices.Backward(before.Interfaces) {
			if mac := macOf(nic); mac.IsUnicast() {
				known[mac] = nic.LLDP
			}
		}
	}
	inv.Interfaces = slices.Clone(inv.Interfaces)
	for i, nic := range inv.Interfaces {
		inv.Interfaces[i].LLDP = cmp.Or(nic.LLDP, known[macOf(nic)])
	}
	return &inv
}

func sameButTime(a, b inventory.Inventory) bool {
	a.Time = b.Time
	return reflect.DeepEqual(a, b)
}

func (s *stepper) endWrite(why string) {
	write := *s.Write
	write.Ended, write.Error, write.Config = true, why, nil
	s.Write = &write
	s.record(timeline.KindResult, "attempt %d of %d failed: %s", len(s.Attempts), MaxAttempts, why)
}

// reconcile makes the changes that need no event: it drops an order that no longer
// holds, and where the disks and the store disagree, it believes the disks.
func (s *stepper) reconcile() {
	if s.Unguarded && !s.alwaysRunsScript(s.w) {
		s.Unguarded, s.out.Changed = false, true
	}
	if s.KeepEmpty && !s.w.installs() && !s.w.custom() {
		s.KeepEmpty, s.out.Changed = false, true
	}
	installs := s.protectedInstalls(s.w)
	found := stamps(installs)
	switch {
	case s.Order == nil:
	case s.Order.lapsed(s.w.Now):
		s.endOrder(fmt.Sprintf("lapsed unspent after %.0f hours", OrderLifetime.Hours()))
	case s.Order.Bare && !s.w.custom():
		s.endOrder("dropped: it was for a script that is gone")
	case s.Order.Bare && s.Order.Unconfirmed:
		s.endOrder("dropped: discovery must find its disks empty again")
	case slices.ContainsFunc(found, s.Order.precedes):
		// A store that was rolled back can hold an order that has been carried out.
		s.endOrder("dropped: a disk holds an install that was made after it")
	}
	switch {
	case len(found) > 0:
		s.recognise(found)
	case s.Installed == nil && !s.Ordered() && len(installs) > 0:
		s.adopt()
	}
	s.reconcileReuse()
}

// adopt keeps the system on the disk, if the profile says so. That install is
// never Custom, which a later `boot: always` could write over without an order.
func (s *stepper) adopt() {
	install := Install{Identity: s.w.fixedIdentity(), Adopted: true}
	switch {
	case s.w.installs() && s.w.Profile.Adopt:
		install.ClusterID = s.w.ClusterID
	case s.w.custom() && s.w.Profile.Adopt:
		// It is another system, so it belongs to no cluster.
	default:
		return
	}
	s.found(install)
	s.record(timeline.KindInstalled, "adopted the system that is on its disk")
}

func (s *stepper) recognise(found []inventory.Stamp) {
	if s.Installed != nil && slices.ContainsFunc(found, func(st inventory.Stamp) bool { return st.InstallID == s.Installed.ID }) {
		return
	}
	own := slices.IndexFunc(found, func(st inventory.Stamp) bool { return st.ClusterID == s.w.ClusterID })
	if own < 0 {
		own = slices.IndexFunc(found, func(st inventory.Stamp) bool { return s.w.Clusters[st.ClusterID] != "" })
	}
	stamp := found[max(own, 0)]
	id, fallback := stampedIdentity(stamp), s.w.fixedIdentity()
	// Another cluster's names and addresses mean nothing on this network, and
	// before there is a cluster here, every stamp may be another's.
	if own < 0 || id.Hostname == "" {
		id.Hostname = fallback.Hostname
	}
	if own < 0 || !id.IP.IsValid() {
		id.IP = fallback.IP
	}
	install := Install{Identity: id, ID: stamp.InstallID, ClusterID: stamp.ClusterID}
	if stamp.Issued.Before(s.w.Now) {
		install.Since = stamp.Issued
	}
	if s.Write != nil && stamp.InstallID != s.Write.GoAhead.Stamp.InstallID && stamp.Issued.Before(s.Write.GoAhead.Stamp.Issued) {
		install.Survived = s.Write.Error
	}
	s.found(install)
	s.record(timeline.KindInstalled, "found the stamp of install %q on its disk", stamp.InstallID)
}

// found records an install that was seen on a disk and never reported, and makes
// its ticket invalid.
func (s *stepper) found(install Install) {
	if s.Write == nil && s.Installed == nil && !s.Ordered() {
		s.Number++
	}
	s.finish(install)
}

func (s *stepper) finish(install Install) {
	install.Since = cmp.Or(install.Since, s.w.Now)
	s.Pins.SSH = s.sshPinFor(install)
	s.Installed, s.Write, s.Attempts, s.Rejection = &install, nil, nil, nil
	s.Unguarded, s.GivenUp, s.Confirmed = false, nil, nil
	s.locateInstall()
}

// locateInstall sets Target to the disk that has the install. If several disks
// have it, Target and Mirror stay as they are.
func (s *stepper) locateInstall() {
	all := distinctDisks(disksOf(s.Inventory), s.hasInstall)
	own := filter(all, s.hasInstall)
	if len(own) == 1 && !s.Target.is(own[0]) && !s.Mirror.is(own[0]) {
		s.Target, s.Mirror = countNames(all).identify(own[0]), DiskID{}
	}
}

var safeHostname = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{0,252}$`)

// stampedIdentity leaves out whatever is malformed: a stamp is a machine's word.
func stampedIdentity(stamp inventory.Stamp) Identity {
	var id Identity
	if role, err := boot.ParseRole(stamp.Role); err == nil && role.Installs() {
		id.Role = role
	}
	if safeHostname.MatchString(stamp.Hostname) {
		id.Hostname = stamp.Hostname
	}
	if ip, err := netip.ParseAddr(stamp.IP); err == nil && ip.Is4() {
		id.IP = ip
	}
	return id
}

func stamps(disks []inventory.Disk) []inventory.Stamp {
	var found []inventory.Stamp
	for _, disk := range disks {
		if disk.Stamp != nil {
			found = append(found, *disk.Stamp)
		}
	}
	return found
}

// possibleInstalls gives the disks that hold CoreOS or could not be read.
func possibleInstalls(inv *inventory.Inventory) []inventory.Disk {
	readable := func(d inventory.Disk) bool { return d.Contents != inventory.Unknown }
	// A card reader or virtual drive that cannot be read is no reason to hold a host.
	return filter(distinctDisks(disksOf(inv), readable), func(d inventory.Disk) bool {
		return mayHoldInstall(d) && (readable(d) || !d.Removable)
	})
}

func disksOf(inv *inventory.Inventory) []inventory.Disk {
	if inv == nil {
		return nil
	}
	return inv.Disks
}

// summarizeDisks leaves out device names, which change from boot to boot.
func summarizeDisks(inv *inventory.Inventory) string {
	lines := mapped(inv.Disks, func(d inventory.Disk) string { return fmt.Sprintf("%q %d %q", d.Serial, d.SizeBytes, d.Contents) })
	slices.Sort(lines)
	return strings.Join(lines, ", ")
}
