package okd

import (
	"errors"
	"net"
	"net/netip"
	"regexp"
	"strings"

	"github.com/vishvananda/netlink"
)

// connect does what NetworkManager does with ip= and nameserver= in an initramfs.
func (b *boot) connect(args kargs) error {
	if args.get("ip") == "dhcp" {
		return b.dhcp()
	}
	fields := strings.Split(args.get("ip"), ":")
	if len(fields) != 7 || fields[5] != "" || fields[6] != "none" {
		return faultf("the simulation does not know ip=%s", args.get("ip"))
	}
	address, err := netip.ParseAddr(fields[0])
	if err != nil {
		return fault{err}
	}
	var servers []string
	for _, arg := range args {
		if server, ok := strings.CutPrefix(arg, "nameserver="); ok {
			servers = append(servers, server)
		}
	}
	bits, _ := net.IPMask(net.ParseIP(fields[3]).To4()).Size()
	return b.setStatic(netip.PrefixFrom(address, bits), fields[2], servers)
}

const keyfilePath = "/etc/NetworkManager/system-connections/bootd.nmconnection"

var (
	keyfileAddress = regexp.MustCompile(`(?m)^address1=([^,\n]+),?(.*)$`)
	keyfileServers = regexp.MustCompile(`(?m)^dns=(.*);$`)
)

// connectInstalled follows the installed system's keyfile, and without an address there asks DHCP.
func (b *boot) connectInstalled() error {
	keyfile := string(b.system.files[keyfilePath])
	static := keyfileAddress.FindStringSubmatch(keyfile)
	if static == nil {
		return b.dhcp()
	}
	address, err := netip.ParsePrefix(static[1])
	if err != nil {
		return faultf("%s: %w", keyfilePath, err)
	}
	var servers []string
	if match := keyfileServers.FindStringSubmatch(keyfile); match != nil {
		servers = strings.Split(match[1], ";")
	}
	return b.setStatic(address, static[2], servers)
}

func (b *boot) setStatic(address netip.Prefix, gateway string, servers []string) error {
	b.lease = lease{address: address.Addr(), network: address.Masked(), routed: gateway != ""}
	for _, server := range servers {
		b.lease.dns = append(b.lease.dns, net.ParseIP(server))
	}
	err := b.onNIC(func(link netlink.Link) error {
		own := &net.IPNet{IP: address.Addr().AsSlice(), Mask: net.CIDRMask(address.Bits(), 32)}
		return errors.Join(flush(link), netlink.AddrAdd(link, &netlink.Addr{IPNet: own}))
	})
	if err != nil {
		return fault{err}
	}
	return nil
}

// flush takes a NIC's IPv4 addresses away.
func flush(link netlink.Link) error {
	old, err := netlink.AddrList(link, netlink.FAMILY_V4)
	for _, address := range old {
		err = errors.Join(err, netlink.AddrDel(link, &address))
	}
	return err
}
