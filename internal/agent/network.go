package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/nclient4"
	"github.com/vishvananda/netlink"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
)

// keepOnline takes a lease on the network that booted, and renews it until it is lost.
func (a *agent) keepOnline() error {
	// The DHCP library only polls for randomness, which an idle machine with no
	// hardware source never has. A read that blocks makes the kernel gather it.
	rand.Read(make([]byte, 1))
	link, err := a.bootLink()
	if err != nil {
		return err
	}
	if id := a.machine.KernelArg(boot.VLANArg); id != "" {
		if link, err = tagged(link, id); err != nil {
			return fmt.Errorf("cannot make VLAN %s (%w): this image's kernel needs the module 8021q, so set discovery.kernel to one that has it", id, err)
		}
	}
	name := link.Attrs().Name
	// Short tries, since a port starts to forward at a moment of its own.
	client, err := nclient4.New(name, nclient4.WithTimeout(time.Second), nclient4.WithRetry(3))
	if err != nil {
		return fmt.Errorf("DHCP on %s: %w", name, err)
	}
	defer client.Close()
	ctx := context.Background()
	routes := dhcpv4.WithRequestedOptions(dhcpv4.OptionClasslessStaticRoute)
	// The client ID is the one that iPXE and CoreOS send, so that a server
	// which goes by it gives all three the same address.
	identity := dhcpv4.WithOption(dhcpv4.OptClientIdentifier(append([]byte{1}, link.Attrs().HardwareAddr...)))
	lease, err := client.Request(ctx, identity, routes)
	if err != nil {
		return fmt.Errorf("waiting for DHCP on %s: %w", name, err)
	}

	say := a.sayChanges()
	for {
		if err := setAddress(link, lease.ACK); err != nil {
			return fmt.Errorf("cannot set up %s: %w", name, err)
		}
		status := fmt.Sprintf("%s (%s) has the address %s", name, link.Attrs().HardwareAddr, lease.ACK.YourIPAddr)
		// bootd may well be in reach without the routes.
		if err := addRoutes(link, lease.ACK); err != nil {
			status += fmt.Sprintf(", but the lease has a bad route: %v", err)
		}
		say("%s", status)
		lease, err = a.renew(lease, func() (*nclient4.Lease, error) { return client.Renew(ctx, lease, identity, routes) })
		if err != nil {
			// The address is no longer this machine's to use (RFC 2131, 4.4.5).
			return errors.Join(fmt.Errorf("%s lost its lease: %w", name, err), dropAddresses(link, nil))
		}
	}
}

// bootLink waits for the NIC in BOOTIF to have a driver, and brings it up.
func (a *agent) bootLink() (netlink.Link, error) {
	mac, err := a.machine.BootMAC()
	if err != nil {
		return nil, err
	}
	for range 120 {
		interfaces, err := a.machine.Interfaces()
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(interfaces, func(nic inventory.Interface) bool { return nic.MAC == mac.String() }); i >= 0 {
			link, err := netlink.LinkByName(interfaces[i].Name)
			if err == nil {
				err = netlink.LinkSetUp(link)
			}
			if err != nil {
				return nil, fmt.Errorf("cannot bring up %s (%w): if it needs firmware, install that on bootd's box", interfaces[i].Name, err)
			}
			return link, nil
		}
		a.sleep(250 * time.Millisecond)
	}
	return nil, fmt.Errorf("no NIC has the address %s: this image may lack its driver or firmware, so try discovery.image: kickstart", mac)
}

// tagged brings up a VLAN on a NIC, whose MAC it shares. An earlier try may have made it.
func tagged(nic netlink.Link, id string) (netlink.Link, error) {
	vlan := &netlink.Vlan{LinkAttrs: netlink.NewLinkAttrs()}
	vlan.Name, vlan.ParentIndex, vlan.Flags = "vlan"+id, nic.Attrs().Index, net.FlagUp
	var err error
	if vlan.VlanId, err = strconv.Atoi(id); err != nil {
		return nil, err
	}
	if link, err := netlink.LinkByName(vlan.Name); err == nil {
		return link, nil
	}
	if err := modprobe("8021q"); err != nil {
		return nil, err
	}
	if err := netlink.LinkAdd(vlan); err != nil {
		return nil, err
	}
	return netlink.LinkByName(vlan.Name)
}

// renew waits for half of the lease, and then asks until it is refused or over.
func (a *agent) renew(lease *nclient4.Lease, ask func() (*nclient4.Lease, error)) (*nclient4.Lease, error) {
	left := lease.ACK.IPAddressLeaseTime(time.Hour)
	for {
		wait := max(left/2, time.Second)
		a.sleep(wait)
		start := time.Now()
		renewed, err := ask()
		left -= wait + time.Since(start)
		if _, nak := errors.AsType[*nclient4.ErrNak](err); err == nil || nak || left <= 0 {
			return renewed, err
		}
	}
}

func setAddress(link netlink.Link, ack *dhcpv4.DHCPv4) error {
	address := &net.IPNet{IP: ack.YourIPAddr, Mask: ack.SubnetMask()}
	if address.Mask == nil {
		address.Mask = address.IP.DefaultMask()
	}
	if err := dropAddresses(link, address); err != nil {
		return err
	}
	return netlink.AddrReplace(link, &netlink.Addr{IPNet: address})
}

func addRoutes(link netlink.Link, ack *dhcpv4.DHCPv4) error {
	// RFC 3442: classless routes replace the router option.
	routes := ack.ClasslessStaticRoute()
	if routers := ack.Router(); len(routes) == 0 && len(routers) > 0 {
		routes = []*dhcpv4.Route{{Dest: &net.IPNet{IP: net.IPv4zero.To4(), Mask: net.CIDRMask(0, 32)}, Router: routers[0]}}
	}
	var errs []error
	for _, r := range routes {
		route := &netlink.Route{LinkIndex: link.Attrs().Index, Dst: r.Dest, Scope: netlink.SCOPE_LINK}
		if !r.Router.IsUnspecified() {
			route.Gw, route.Scope, route.Flags = r.Router, netlink.SCOPE_UNIVERSE, int(netlink.FLAG_ONLINK)
		}
		errs = append(errs, netlink.RouteReplace(route))
	}
	return errors.Join(errs...)
}

// dropAddresses removes the link's IPv4 addresses, other than keep.
func dropAddresses(link netlink.Link, keep *net.IPNet) error {
	addresses, err := netlink.AddrList(link, netlink.FAMILY_V4)
	for _, address := range addresses {
		if address.IPNet.String() != keep.String() {
			err = errors.Join(err, netlink.AddrDel(link, &address))
		}
	}
	return err
}
