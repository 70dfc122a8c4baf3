package hardware

import (
	"context"
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
)

// Interfaces lists the Ethernet ports, without the state of their links.
//
// bootd joins hosts by these addresses, so it leaves out those that are made up
// anew on each boot, and the USB link to a BMC, whose address is the same in
// every server of some makes.
func (m *Machine) Interfaces() ([]inventory.Interface, error) {
	const ethernet, random, locallyAdministered = "1", "1", 2
	interfaces := []inventory.Interface{}
	entries, err := os.ReadDir(m.Path("/sys/class/net"))
	booted, _ := m.BootMAC()
	for _, entry := range entries {
		dir := m.Path("/sys/class/net", entry.Name())
		if attr(dir, "type") != ethernet || !exists(dir+"/device") || exists(dir+"/phy80211") || exists(dir+"/device/physfn") {
			continue
		}
		address := attr(dir, "bonding_slave/perm_hwaddr")
		if address == "" {
			address = attr(dir, "address")
		}
		mac, err := boot.ParseMAC(address)
		if err != nil || !mac.IsUnicast() {
			continue
		}
		shared := mac[0]&locallyAdministered != 0 && subsystem(dir+"/device") == "usb"
		if mac == booted || !shared && attr(dir, "addr_assign_type") != random {
			interfaces = append(interfaces, inventory.Interface{
				Name: entry.Name(), MAC: mac.String(), Driver: linkName(dir + "/device/driver"), PCIAddress: pciAddress(dir + "/device"),
			})
		}
	}
	return interfaces, err
}

// IsDown is true for a NIC that nobody has brought up.
func (m *Machine) IsDown(nic string) bool {
	flags, err := strconv.ParseUint(attr(m.Path("/sys/class/net", nic), "flags"), 0, 32)
	return err == nil && flags&unix.IFF_UP == 0
}

// HasLink is true for a NIC that has carrier. It does not ask the driver, so
// it cannot hang.
func (m *Machine) HasLink(nic string) bool {
	// A driver that does not track its link stays at "unknown".
	state := attr(m.Path("/sys/class/net", nic), "operstate")
	return state == "up" || state == "unknown"
}

// readLink fills in a NIC's carrier and speed.
func (m *Machine) readLink(ctx context.Context, nic *inventory.Interface) error {
	if m.IsDown(nic.Name) {
		return errors.New("it is not up, so its link is unknown")
	}
	dir := m.Path("/sys/class/net", nic.Name)
	link, err := await(ctx, &m.reads, "link "+nic.Name, func() (link inventory.Interface, err error) {
		carrier, err := strconv.ParseBool(attr(dir, "carrier"))
		if err != nil {
			return link, errors.New("its driver does not say whether it has a link")
		}
		link.Carrier = &carrier
		// Drivers give -1 for an unknown speed, some of them in 16 bits.
		if speed, _ := strconv.ParseInt(attr(dir, "speed"), 10, 64); carrier && speed > 0 && speed != 1<<16-1 && speed < 1<<31 {
			link.SpeedMbps = int(speed)
		}
		return link, nil
	})
	nic.Carrier, nic.SpeedMbps = link.Carrier, link.SpeedMbps
	return err
}
