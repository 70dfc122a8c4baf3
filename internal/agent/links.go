package agent

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
)

// linkTime, with the wait for disks before it, lets 10GBASE-T negotiate.
const linkTime = 5 * time.Second

// raiseNICs brings up the NICs that are down, since those show no carrier and
// hear no LLDP. It tries each once, and names those that it raised.
func (a *agent) raiseNICs() []string {
	var raised []string
	// The inventory reports a list that cannot be read.
	nics, _ := a.machine.Interfaces()
	for _, nic := range nics {
		if a.raised[nic.Name] || !a.machine.IsDown(nic.Name) {
			continue
		}
		a.raised[nic.Name] = true
		if err := a.raise(nic.Name); err != nil {
			a.say("cannot bring up %s: %v", nic.Name, err)
			continue
		}
		raised = append(raised, nic.Name)
	}
	return raised
}

// raise brings a NIC up and keeps it silent. Left alone, Linux would give it
// IPv6 addresses, and answer ARP on it for the address of the NIC that booted.
func raise(nic string) error {
	for _, setting := range []string{"ipv6/conf/" + nic + "/disable_ipv6", "ipv4/conf/" + nic + "/arp_ignore"} {
		// A kernel may have no IPv6.
		if err := os.WriteFile("/proc/sys/net/"+setting, []byte("1"), 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	link, err := netlink.LinkByName(nic)
	if err != nil {
		return err
	}
	return netlink.LinkSetUp(link)
}

// awaitLinks gives up after linkTime, as a NIC may have no cable.
func (a *agent) awaitLinks(nics []string) {
	const step = 250 * time.Millisecond
	for range linkTime / step {
		if nics = slices.DeleteFunc(nics, a.machine.HasLink); len(nics) == 0 {
			break
		}
		a.sleep(step)
	}
}

// linkedNICs says of each NIC whether it has a link.
func (a *agent) linkedNICs() map[string]bool {
	linked := map[string]bool{}
	nics, _ := a.machine.Interfaces()
	for _, nic := range nics {
		linked[nic.Name] = a.machine.HasLink(nic.Name)
	}
	return linked
}
