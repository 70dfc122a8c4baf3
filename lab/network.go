package lab

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"strings"
	"sync/atomic"

	"github.com/vishvananda/netlink"
)

// A Network is an Ethernet switch that leads nowhere else.
type Network struct {
	// MuteIPv6 leaves router solicitations unanswered, as a network with no IPv6 router does.
	MuteIPv6 atomic.Bool

	ns     *namespace
	bridge *netlink.Bridge
	ports  int
}

// A Host is a box for servers: a namespace with its own addresses and ports.
type Host struct {
	lab *Lab
	ns  *namespace
	// ports has the switch's end of each NIC.
	ports []port
	// address is that of eth0.
	address netip.Addr
}

type port struct {
	network *Network
	link    netlink.Link
}

// Network adds a switch.
func (l *Lab) Network() (*Network, error) {
	ns, err := l.newNamespace()
	if err != nil {
		return nil, err
	}
	n := &Network{ns: ns, bridge: &netlink.Bridge{LinkAttrs: netlink.NewLinkAttrs()}}
	n.bridge.Name, n.bridge.Flags = "switch", net.FlagUp
	if err := ns.do(func() error { return netlink.LinkAdd(n.bridge) }); err != nil {
		return nil, fmt.Errorf("make a bridge: %w", err)
	}
	return n, ns.do(func() error {
		stop, err := n.denyIPv6()
		if err == nil {
			l.cleanups = append(l.cleanups, stop)
		}
		return err
	})
}

// plug makes a link, under the name of the switch's next port, and connects it.
func (n *Network) plug(link netlink.Link) error {
	n.ports++
	link.Attrs().Name = fmt.Sprintf("port%d", n.ports)
	return n.ns.do(func() error {
		if err := netlink.LinkAdd(link); err != nil {
			return fmt.Errorf("make a %s link: %w", link.Type(), err)
		}
		if err := netlink.LinkSetMaster(link, n.bridge); err != nil {
			return err
		}
		return netlink.LinkSetUp(link)
	})
}

// Host adds a host whose eth0 is on a network.
func (l *Lab) Host(n *Network, address netip.Prefix) (*Host, error) {
	ns, err := l.newNamespace()
	if err != nil {
		return nil, err
	}
	h := &Host{lab: l, ns: ns, address: address.Addr()}
	if err := h.configure("lo", netip.MustParsePrefix("127.0.0.1/8")); err != nil {
		return nil, err
	}
	return h, h.Connect(n, address)
}

// Connect gives the host its next NIC: eth0, eth1 and so on.
func (h *Host) Connect(n *Network, address netip.Prefix) error {
	veth := netlink.NewVeth(netlink.NewLinkAttrs())
	veth.PeerName, veth.PeerNamespace = fmt.Sprintf("eth%d", len(h.ports)), netlink.NsFd(h.ns.handle)
	h.ports = append(h.ports, port{n, veth})
	if err := n.plug(veth); err != nil {
		return err
	}
	return h.configure(veth.PeerName, address)
}

// Cut has the switch lose every frame of a NIC, or pass them again. The link stays up, as
// after a slip in a switch's settings.
func (h *Host) Cut(nic int, cut bool) error {
	p := h.ports[nic]
	return p.network.ns.do(func() error {
		if cut {
			return netlink.LinkSetNoMaster(p.link)
		}
		return netlink.LinkSetMaster(p.link, p.network.bridge)
	})
}

func (h *Host) configure(nic string, address netip.Prefix) error {
	return h.ns.do(func() error {
		link, err := netlink.LinkByName(nic)
		if err != nil {
			return err
		}
		addr, err := netlink.ParseAddr(address.String())
		if err != nil {
			return err
		}
		if err := netlink.AddrAdd(link, addr); err != nil {
			return fmt.Errorf("give %s the address %s: %w", nic, address, err)
		}
		return netlink.LinkSetUp(link)
	})
}

// Dnsmasq starts a DHCP server on the host's eth0 until ctx ends. It knows
// nothing of booting but what options say, which are lines of its config file.
func (h *Host) Dnsmasq(ctx context.Context, first, last netip.Addr, options ...string) (*Log, error) {
	log := h.lab.newLog("dnsmasq")
	cmd := exec.CommandContext(ctx, "dnsmasq", "--no-daemon", "--conf-file=-", "--port=0",
		"--interface=eth0", "--leasefile-ro", "--no-ping", fmt.Sprintf("--dhcp-range=%s,%s,1h", first, last))
	cmd.Stdin = strings.NewReader(strings.Join(options, "\n") + "\n")
	if _, err := h.lab.start(h.ns, log, cmd); err != nil {
		return nil, err
	}
	_, err := log.Expect(ctx, "DHCP, IP range")
	return log, err
}
