package main

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// startNetwork gets a lease for Anaconda's initramfs on the NIC that BOOTIF=
// names, and gives the address. It refuses the arguments that it does not know.
func startNetwork(args kargs) (string, error) {
	for _, name := range []string{"bond", "vlan", "bridge", "team", "ifname", "nameserver"} {
		if args.has(name) {
			return "", fmt.Errorf("the stand-in does not know %s=", name)
		}
	}
	if !slices.Equal(args.all("ip"), []string{"dhcp"}) {
		return "", fmt.Errorf("the stand-in knows only ip=dhcp, not %q", args.all("ip"))
	}
	nic, err := bootNIC(args.get("BOOTIF"))
	if err != nil {
		return "", err
	}
	if err := shell(`ip link set lo up; ip link set "$1" up`, nic.Name); err != nil {
		return "", err
	}
	err = run(busybox, "udhcpc", "-i", nic.Name, "-s", "/etc/udhcpc.script", "-f", "-q", "-n", "-t", "90", "-T", "1")
	if err != nil {
		return "", err
	}
	addresses, err := nic.Addrs()
	if err != nil {
		return "", err
	}
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().Is4() {
			return prefix.String(), nil
		}
	}
	return "", fmt.Errorf("%s got no address", nic.Name)
}

func bootNIC(bootif string) (net.Interface, error) {
	nics, err := net.Interfaces()
	if err != nil {
		return net.Interface{}, err
	}
	for _, nic := range nics {
		if strings.EqualFold(bootif, "01-"+strings.ReplaceAll(nic.HardwareAddr.String(), ":", "-")) {
			return nic, nil
		}
	}
	return net.Interface{}, fmt.Errorf("BOOTIF=%s names no NIC", bootif)
}
