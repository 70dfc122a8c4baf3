package probe

import (
	"errors"
	"net/netip"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/bootd/bootd/boot"
)

// Neighbour gives the MAC at which the kernel reaches an address on an interface.
// It finds none for an address behind a router. It asks for the one entry, as a
// list of them all would cost each request the size of the network.
func Neighbour(ifindex int, address netip.Addr) (mac boot.MAC, found bool, err error) {
	request := nl.NewNetlinkRequest(unix.RTM_GETNEIGH, 0)
	request.AddData(&netlink.Ndmsg{Family: unix.AF_INET, Index: uint32(ifindex)})
	request.AddData(nl.NewRtAttr(unix.NDA_DST, address.AsSlice()))
	answers, err := request.Execute(unix.NETLINK_ROUTE, unix.RTM_NEWNEIGH)
	if errors.Is(err, unix.ENOENT) {
		return mac, false, nil
	}
	if err != nil {
		return mac, false, err
	}
	entry, err := netlink.NeighDeserialize(answers[0])
	if err != nil {
		return mac, false, err
	}
	copy(mac[:], entry.HardwareAddr)
	return mac, mac.IsUnicast(), nil
}
